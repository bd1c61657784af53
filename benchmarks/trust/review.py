"""`ReviewLabels` beside cleanlab, on 400 random items of which 40 have a wrong label."""

import argparse
import time
import warnings

import numpy as np
from cleanlab.classification import CleanLearning
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks.labels.measures import geometric_mean, print_table
from benchmarks.labels.replay import project_of, service
from benchmarks.labels.tasks import MAIN, task_named

LABELS, FLIPPED, REPEATS = 400, 40, 3


def noisy_labels(task, seed):
    rng, (classes, truth) = np.random.default_rng(seed), np.unique(task.truth, return_inverse=True)
    rows, flipped = rng.choice(task.pool, LABELS, replace=False), rng.permutation(LABELS) < FLIPPED
    return rows, (truth[rows] + flipped * rng.integers(1, len(classes), LABELS)) % len(classes), flipped


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def with_bisector(client, task, rows, given):
    """The doubts, and the seconds for the first page: straight after an import, and after one more label."""
    labels = list(zip(rows.tolist(), given.tolist(), strict=True))
    with project_of(client, task) as project:
        project.suggest()
        project.label(labels[:-REPEATS])
        imported, times = seconds(lambda: project.review(FLIPPED)), []
        for label in labels[-REPEATS:]:
            project.label([label])
            times.append(seconds(lambda: project.review(FLIPPED)))
        doubts = {int(item.id): item.doubt for item in project.review(None)}
    return [doubts[row] for row in rows], imported, np.median(times)


def with_cleanlab(features, given, text):
    """The doubts by each of its scores, and the seconds that finding the issues takes on ready features."""
    model = LogisticRegression(C=10 if text else 1, class_weight="balanced", max_iter=200)
    probabilities = cross_val_predict(model, features, given, cv=5, method="predict_proba")
    doubts = [
        -get_label_quality_scores(given, probabilities, method=m) for m in ("self_confidence", "normalized_margin")
    ]
    finder = CleanLearning(model, find_label_issues_kwargs={"n_jobs": 1})
    return doubts, seconds(lambda: finder.find_label_issues(features, given))


def measure(client, task, seeds):
    encoder = TfidfVectorizer(sublinear_tf=True, min_df=2) if task.is_text else StandardScaler()
    features, results = encoder.fit_transform(task.inputs[: task.pool]), []
    for seed in range(seeds):
        rows, given, flipped = noisy_labels(task, seed)
        ours, *our_seconds = with_bisector(client, task, rows, given)
        theirs, their_seconds = with_cleanlab(features[rows], given, task.is_text)
        results.append(
            [*(average_precision_score(flipped, doubts) for doubts in (ours, *theirs)), *our_seconds, their_seconds]
        )
    ours, *theirs, imported, running, peer = np.mean(results, axis=0)
    return ours, max(theirs), imported, running, peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=MAIN)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    # About classes with fewer labels than folds.
    warnings.simplefilter("ignore")
    with service() as client:
        results = {name: measure(client, task_named(name), options.seeds) for name in options.tasks}
    rows = [
        [
            name,
            f"{ours:.3f}",
            f"{theirs:.3f}",
            *(f"{1000 * s:.1f}" for s in (running, peer)),
            f"{peer / running:.0f}",
            f"{1000 * imported:.0f}",
        ]
        for name, (ours, theirs, imported, running, peer) in results.items()
    ]
    ours, theirs, _, running, peer = np.array(list(results.values())).T
    rows.append(
        [
            "**mean**",
            f"**{ours.mean():.3f}**",
            f"{theirs.mean():.3f}",
            "",
            "",
            f"**{geometric_mean(peer / running):.0f}**",
            "",
        ]
    )
    print_table(["Task", "Precision", "cleanlab's", "ms", "cleanlab's ms", "Times as fast", "ms after an import"], rows)


if __name__ == "__main__":
    main()
