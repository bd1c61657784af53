"""How many records `find` and ASReview's default read before they have 80% and 95% of the relevant ones."""

import contextlib
import tempfile

import numpy as np
import pandas as pd

from benchmarks.labels.cache import cached
from benchmarks.labels.measures import BATCH, SEEDS, geometric_mean, print_table
from benchmarks.labels.replay import label_next, project_of, service
from benchmarks.labels.tasks import Task, inputs_of
from tests.support.data import records

REVIEWS = ("review_ace_inhibitors", "review_nudging")
RECALLS = (0.8, 0.95)
TARGET = "included"


def review(name):
    rows = [row for row in records(name) if row["text"].strip()]
    labels = np.array([row["label"] for row in rows])
    return Task(name, inputs_of(rows), labels, labels, len(rows))


def first_labels(task, seed):
    """Both start from the same record of each class."""
    rng, relevant = np.random.default_rng(seed), task.truth == TARGET
    return [int(rng.choice(np.flatnonzero(among))) for among in (relevant, ~relevant)]


def screen(task, read, read_more):
    relevant = task.truth == TARGET
    wanted = np.ceil(np.multiply(RECALLS, relevant.sum()))
    while relevant[read].sum() < wanted[-1]:
        read = [*read, *read_more(read)]
    return (1 + np.searchsorted(np.cumsum(relevant[read]), wanted)).tolist()


def with_bisector(client, task, seed):
    with project_of(client, task, strategy="find", target=TARGET, seed=seed) as project:
        read = first_labels(task, seed)
        project.label({row: task.truth.item(row) for row in read})
        return screen(task, read, lambda _: label_next(project, BATCH, task.truth.item))


def with_asreview(task, seed):
    # Importing it leaves a file in the working directory.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        from asreview import ActiveLearningCycle
        from asreview.models.models import get_ai_config

    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    features = cycle.transform(pd.DataFrame({"title": "", "abstract": task.inputs}))

    def read_more(read):
        cycle.fit(features[read], (task.truth[read] == TARGET).astype(int))
        unread = np.setdiff1d(np.arange(task.pool), read)
        return unread[cycle.rank(features[unread])[:BATCH]]

    return screen(task, first_labels(task, seed), read_more)


def main():
    rows, ratios = [], []
    with service() as client:
        for task in map(review, REVIEWS):
            ours = np.mean([with_bisector(client, task, seed) for seed in SEEDS], axis=0)
            theirs = np.mean(
                cached(f"{task.name} ASReview", lambda t=task: [with_asreview(t, s) for s in SEEDS]), axis=0
            )
            for recall, found, peer in zip(RECALLS, ours, theirs, strict=True):
                ratios.append(found / peer)
                rows.append([task.name, f"{recall:.0%}", f"{found:.0f}", f"{peer:.0f}", f"{ratios[-1]:.2f}"])
    rows.append(["**mean**", "", "", "", f"**{geometric_mean(ratios):.2f}**"])
    print_table(["Review", "Recall", "`find` reads", "ASReview reads", "Ratio"], rows)


if __name__ == "__main__":
    main()
