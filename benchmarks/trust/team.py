"""Eight annotators who take one item at a time from two replicas, beside one who takes batches of eight."""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.labels.measures import macro_f1, print_table
from benchmarks.labels.replay import predictions, project_of
from benchmarks.labels.tasks import MAIN, task_named
from bisector import Client
from tests.support.redis import RedisServer
from tests.support.service import Replica

TEAM, CHECKPOINTS, THINKING_SECONDS = 8, (48, 96, 200, 400), 0.3


def annotate(project, task, annotator, count, rng):
    rows = []
    for _ in range(count):
        rows.append(row := int(project.suggest(annotator=annotator, content=False)[0].id))
        time.sleep(rng.exponential(THINKING_SECONDS))
        project.label({row: task.truth.item(row)}, annotator=annotator)
    return rows


def with_team(clients, task, seed, checkpoints=CHECKPOINTS, **settings):
    """The predictions at each checkpoint, and how many annotators were given each item."""
    found, given, rngs = [], Counter(), np.random.default_rng(seed).spawn(TEAM)
    with project_of(clients[0], task, seed=seed, **settings) as project, ThreadPoolExecutor(TEAM) as threads:
        for step in np.diff([0, *checkpoints]):
            shifts = [
                threads.submit(annotate, clients[n % 2].project(project.name), task, f"a{n}", step // TEAM, rngs[n])
                for n in range(TEAM)
            ]
            given.update(row for shift in shifts for row in shift.result())
            found.append(project.predict(**task.content(slice(task.pool, None))))
    return found, given


def mean_score(task, found):
    return 100 * np.mean([macro_f1(task.truth[task.pool :], prediction.labels) for prediction in found])


def rows(clients, tasks, seeds):
    results = []
    for task in map(task_named, tasks):
        for seed in range(seeds):
            found, given = with_team(clients, task, seed)
            alone = predictions(clients[0], task, CHECKPOINTS, TEAM, seed=seed)
            results.append([mean_score(task, found), mean_score(task, alone), given.total() - len(given)])
        yield [task.name, *cells(results[-seeds:])]
    yield ["**all**", *cells(results)]


def cells(results):
    team, alone, twice = np.transpose(results)
    return [f"{team.mean():.1f}", f"{alone.mean():.1f}", f"{np.mean(team - alone):+.1f}", f"{twice.sum():.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=MAIN)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        clients = [
            stack.enter_context(Client(stack.enter_context(Replica("--redis", redis.url)).address)) for _ in "ab"
        ]
        header = ["Task", "Eight annotators", "One, in batches of 8", "Difference", "Items given twice"]
        print_table(header, rows(clients, options.tasks, options.seeds))
        _, given = with_team(clients, task_named("optdigits"), 0, [240], labels_per_item=3)
        print(f"\nWith three labels an item, the items by number of annotators: {dict(Counter(given.values()))}")


if __name__ == "__main__":
    main()
