"""The labels that `auto` needs to match random sampling, with the same model, on Reuters' ten largest topics."""

import numpy as np

from benchmarks.labels.measures import CHECKPOINTS, labels_needed, macro_f1, print_table
from benchmarks.labels.replay import runs, service
from benchmarks.labels.tasks import reuters_multi_label
from bisector import Model

BUDGETS = (100, 200, 400, 800)


def curve(client, task, topics, **options):
    def answer(row):
        return [topic for topic, present in zip(topics, task.answers[row], strict=True) if present]

    def score(prediction):
        return macro_f1(task.truth[task.pool :], [np.isin(topics, found) for found in prediction.labels])

    found = runs(client, task, answer=answer, multi_label=True, classes=topics, **options)
    return np.mean([[score(prediction) for prediction in run] for run in found], axis=0)


def main():
    task, topics = reuters_multi_label()
    with service() as client:
        ours = curve(client, task, topics)
        levels = curve(client, task, topics, checkpoints=BUDGETS, strategy="random", model=Model(kernel="adaptive"))
    rows = []
    for budget, level in zip(BUDGETS, levels, strict=True):
        needed = labels_needed(ours, level)
        cells = [f"{needed:.0f}", f"{needed / budget:.2f}"] if needed else [f"over {CHECKPOINTS[-1]}", ""]
        rows.append([budget, f"{100 * level:.1f}", *cells])
    print_table(["Random labels", "Macro-F1", "`auto` needs", "Ratio"], rows)


if __name__ == "__main__":
    main()
