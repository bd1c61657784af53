"""What sentence embeddings add to short texts."""

import argparse
from dataclasses import replace

from benchmarks.labels.measures import BUDGETS, print_table
from benchmarks.labels.replay import mean_curve, runs, service
from benchmarks.labels.tasks import task_named
from bisector.embed import Embedder


def compare(client, embed, task):
    embedded = replace(task, embeddings=embed(task.inputs))
    curves = (mean_curve(one, runs(client, one, checkpoints=BUDGETS)) for one in (embedded, task))
    return [task.name, *(f"{100 * both:.1f} / {100 * plain:.1f}" for both, plain in zip(*curves, strict=True))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["trec6", "headlines"])
    names, embed = parser.parse_args().tasks, Embedder()
    with service() as client:
        rows = (compare(client, embed, task_named(name)) for name in names)
        print_table(["Macro-F1, with / without", *(f"{count} labels" for count in BUDGETS)], rows)


if __name__ == "__main__":
    main()
