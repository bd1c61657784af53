"""How long the exact strategies take through the service, beside the procedures as published.

Prints the tables of docs/strategies.md. A time is that of one SuggestQuery after a new label, through the SDK.
"""

import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.papers import problems
from benchmarks.speed import pools
from benchmarks.speed.stand import Stand, duration, median_time, print_table, ratio, timed
from tests.support import literal

COST = 50


def start(stand, vectors, truth, **settings):
    project = stand.new_project(**settings)
    project.add(range(len(truth)), vectors=vectors)
    project.label({str(row): str(truth[row]) for row in (truth.argmin(), truth.argmax())})
    return project


def play(project, truth, rounds):
    """The time of each suggestion, each of which is then labelled, and all their notes."""
    times, notes = [], set()
    for _ in range(rounds):
        began = time.perf_counter()
        batch = project.suggest()
        times.append(time.perf_counter() - began)
        notes.update(batch.notes)
        project.label({batch[0].id: str(truth[int(batch[0].id)])})
    return times, notes


def labelled_rows(project):
    return np.array([int(name) for name in project.labels()])


def margins(stand):
    vectors, digits = load_digits(return_X_y=True)
    vectors, truth = vectors[:1000] / 64, (digits[:1000] < 5).astype(int)
    large = pools.dense(100_000)
    for strategy in ("maxmin_margin", "ratio_margin"):
        small_project = start(stand, vectors, truth, strategy=strategy, model={"c": COST})
        large_project = start(stand, large.content, large.truth, strategy=strategy)
        large_times = play(large_project, large.truth, 102)[0]
        large_project.delete()
        for labels in (20, 100):
            play(small_project, truth, labels - 3 - len(small_project.labels()))
            times, notes = play(small_project, truth, 7)
            assert not notes, notes
            rows = labelled_rows(small_project)[:labels]

            def two_fits(candidate, rows=rows):
                for label in (0, 1):
                    SVC(C=COST, kernel="linear").fit(vectors[np.r_[rows, candidate]], np.r_[truth[rows], label])

            sample = np.setdiff1d(np.arange(0, 1000, 10), rows)
            theirs = (1000 - labels) * np.median([timed(lambda row=row: two_fits(row)) for row in sample])
            ours, recent = np.median(times), large_times[labels - 20 : labels]
            on_large = f"{duration(np.median(recent))} (slowest {duration(max(recent))})"
            yield f"`{strategy}`", labels, duration(ours), duration(theirs), ratio(theirs, ours), on_large


def pruning(stand):
    for width in (2, 5, 10):
        problem, labels = problems.uniform(np.random.default_rng(width), width, 1000), 2 * width
        project = start(stand, problem.pool, problem.truth, strategy="pruning")
        play(project, problem.truth, labels - 2)
        rows, undetermined = labelled_rows(project), project.progress().undetermined
        (ours,), notes = play(project, problem.truth, 1)
        assert not any("early" in note for note in notes), notes
        rng = np.random.default_rng(0)

        def one_test(problem=problem, rows=rows, rng=rng):
            signs = np.r_[2 * problem.truth[rows] - 1, rng.choice([-1, 1], 2)]
            literal.is_separable(problem.pool[np.r_[rows, rng.integers(1000, size=2)]], signs)

        tests = 2 * (1000 - labels) + 4 * undetermined * (undetermined - 1)
        theirs = tests * median_time(one_test)
        yield width, labels, undetermined, duration(ours), f"{tests:,}", f"{theirs / 60:,.0f} min", ratio(theirs, ours)


def minmax_distance(stand):
    for name, make in {
        "2-d uniform": problems.uniform,
        "10-d clusters": lambda rng: problems.clusters(rng, 10),
    }.items():
        cells = []
        for k in (1, 2):
            times = []
            for seed in range(5):
                problem = make(np.random.default_rng(seed))
                project = start(stand, problem.pool, problem.truth, strategy="minmax_distance", search={"k": k})
                (first,), notes = play(project, problem.truth, 1)
                assert not notes, notes
                times.append(first)
            cells.append(f"{duration(np.median(times))} (slowest {duration(max(times))})")
        yield name, *cells


if __name__ == "__main__":
    with threadpool_limits(1), Stand(1) as stand:
        header = ["Strategy", "Labels", "Pool of 1,000", "Two SVC fits a candidate", "Ratio", "Pool of 100,000 × 384"]
        print_table("MaxMin and Ratio", header, margins(stand))
        header = ["Dimensions", "Labels", "Undetermined", "`pruning`", "LPs as published", "Their time", "Ratio"]
        print_table("Pruning on 1,000 points", header, pruning(stand))
        print_table("MinMax Distance on 48 unlabelled items", ["Problem", "k = 1", "k = 2"], minmax_distance(stand))
