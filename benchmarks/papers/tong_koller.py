"""Tong and Koller's text experiments, as Chalupka's slides give them: one topic against the rest, from two labels."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.papers.figures import draw, mean_and_error, standard_error
from benchmarks.papers.problems import seeded
from benchmarks.speed.stand import print_table
from bisector_core.settings import Model, Settings
from tests.support.data import records
from tests.support.learning import Loop

# The kernel u·v + 1, with λ = 0.001: all but a hard margin.
MODEL = Model(kernel="linear", c=500)
MARGINS = {"Simple": "simple_margin", "MaxMin": "maxmin_margin", "Ratio": "ratio_margin"}
# Test accuracy of Simple, MaxMin and Ratio, and the number of random labels that does as well.
SLIDES = {
    "earn": (86.39, 87.75, 90.24, "34"),
    "acq": (77.04, 77.08, 80.42, "> 100"),
    "money-fx": (93.82, 94.80, 94.83, "50"),
    "grain": (95.53, 95.29, 95.55, "13"),
    "crude": (95.26, 95.26, 95.35, "> 100"),
    "trade": (96.31, 96.64, 96.60, "> 100"),
    "interest": (96.15, 96.55, 96.43, "> 100"),
    "ship": (97.75, 97.81, 97.66, "> 100"),
    "wheat": (98.10, 98.48, 98.13, "> 100"),
    "corn": (98.31, 98.56, 98.30, "not given"),
}
RANDOM_SIZES = (10, 15, 20, 30, 40, 50, 75, 100)


def tfidf(rows):
    return TfidfVectorizer(stop_words="english", min_df=3, dtype=np.float32).fit_transform(row["text"] for row in rows)


def problem_of(vectors, truth, train, test, size, rng):
    while not truth[pool := rng.choice(train, size, replace=False)].any():
        pass
    return seeded(vectors[pool], truth[pool], vectors[test], truth[test], rng)


def curve(strategy, problem, sizes, seed):
    """Test accuracy and precision-recall breakeven (2, sizes), in percent."""
    loop = Loop(Settings(strategy, MODEL, seed=seed), problem.pool, problem.truth).label([0, 1])
    truth, results = problem.test_truth, []
    for size in sizes:
        scores = loop.run(size, size if strategy == "random" else 1).predict(problem.test).scores[:, 1]
        results.append([np.mean((scores > 0) == truth), truth[np.argsort(-scores)[: truth.sum()]].mean()])
    return 100 * np.transpose(results)


def reuters(runs, images):
    rows = records("reuters")
    vectors, training = tfidf(rows), np.array([row["split"] == "train" for row in rows])
    accuracy, breakeven, outside = [], {}, []
    for number, (topic, published) in enumerate(SLIDES.items()):
        truth = np.array([topic in row["labels"] for row in rows])
        split = np.flatnonzero(training), np.flatnonzero(~training)
        problems = [
            problem_of(vectors, truth, *split, 1000, np.random.default_rng([number, run])) for run in range(runs)
        ]
        found = {
            name: np.array([curve(strategy, problem, sizes, run) for run, problem in enumerate(problems)])
            for name, strategy, sizes in [
                *((*entry, [10]) for entry in MARGINS.items()),
                ("Random", "random", RANDOM_SIZES),
            ]
        }
        cells = []
        for name, theirs in zip(MARGINS, published, strict=False):
            ours = found[name][:, 0, 0]
            cells.append(f"{mean_and_error(ours)} ({theirs:.1f})")
            if theirs - ours.mean() > max(1, 3 * standard_error(ours)):
                outside.append(f"{topic} {name}")
        enough = np.compress(found["Random"][:, 0].mean(axis=0) >= found["Ratio"][:, 0, 0].mean(), RANDOM_SIZES)
        equivalent = f"{enough[0] if len(enough) else '> 100'} ({published[3]})"
        accuracy.append([topic, *cells, mean_and_error(found["Random"][:, 0, 0]), equivalent])
        breakeven[topic] = np.array([values[:, 1, 0] for values in found.values()])
    breakeven["mean"] = np.mean(list(breakeven.values()), axis=0)
    header = ["Topic", *MARGINS, "Random"]
    print_table("Reuters: accuracy at 10 labels (slides)", [*header, "Random labels to match Ratio"], accuracy)
    print(f"\nBelow the slides by more than 1 point and 3 standard errors: {', '.join(outside) or 'none'}")
    table = ([topic, *map(mean_and_error, values)] for topic, values in breakeven.items())
    print_table("Reuters: breakeven at 10 labels", header, table)


def newsgroups(runs, images):
    """Each run takes the next of the five groups, and a new split."""
    rows, sizes = records("newsgroups_comp"), (2, 5, 10, 20, 30, 40, 50, 60, 80, 100)
    vectors, groups = tfidf(rows), np.unique([row["label"] for row in rows], return_inverse=True)[1]
    found = {name: [] for name in (*MARGINS, "Hybrid", "Random")}
    for run in range(runs):
        rng = np.random.default_rng(run)
        test, train = np.split(rng.permutation(len(rows)), [2500])
        problem = problem_of(vectors, groups == run % 5, train, test, 500, rng)
        for name, strategy in (MARGINS | {"Hybrid": "hybrid_margin", "Random": "random"}).items():
            found[name].append(curve(strategy, problem, sizes, run))
    panels = {
        ("comp.* newsgroups", quantity): {name: np.array(values)[:, index] for name, values in found.items()}
        for index, quantity in enumerate(["test accuracy (%)", "precision-recall breakeven (%)"])
    }
    draw(images / "newsgroups.png", sizes, "labels", panels)
    shown = [sizes.index(size) for size in (10, 20, 50, 100)]
    for (_, quantity), curves in panels.items():
        table = [
            [name, *(f"{mean_and_error(values[:, step])} ({values[:, step].min():.0f})" for step in shown)]
            for name, values in curves.items()
        ]
        print_table(
            f"Newsgroups: {quantity} (worst run)", ["Strategy", *(f"{sizes[step]} labels" for step in shown)], table
        )
