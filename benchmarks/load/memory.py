"""A replica's memory under steady load on more projects than its cache keeps: `python -m benchmarks.load.memory`.

Projects are labelled in turn, and now and then replaced, so that the work itself doesn't grow. Exits with status 1
unless the cache evicted and the last third of the run needed at most 5% more memory than the middle third.
"""

import argparse
import re
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from bisector import Client
from tests.support.redis import RedisServer
from tests.support.service import Replica

MIB = 1 << 20
ANNOTATORS, PROJECTS, ITEMS, WIDTH, BUDGET_MIB = 4, 40, 4000, 256, 64
ROUNDS_PER_VISIT, VISITS_PER_PROJECT = 5, 6
PERIODS = 6


def replace(client, name, rng):
    if name in client.projects():
        client.delete_project(name)
    project = client.create_project(name, strategy=rng.choice(["auto", "simple_margin", "random"]))
    classes = rng.integers(3, size=ITEMS)
    ids = [f"{row}:{label}" for row, label in enumerate(classes)]
    if rng.random() < 0.25:
        words = rng.integers(500, size=(ITEMS, 20)) + 200 * classes[:, None]
        project.add(ids, texts=[" ".join(f"w{word}" for word in row) for row in words])
    else:
        project.add(ids, vectors=rng.standard_normal((ITEMS, WIDTH), np.float32) + classes[:, None] / 4)


def annotate(client, names, end, pause, rng):
    """Visit projects until `end`, and return the number of labels."""
    labels = 0
    while time.monotonic() < end:
        project = client.project(rng.choice(names))
        if rng.random() < 1 / VISITS_PER_PROJECT:
            replace(client, project.name, rng)
        for _ in range(ROUNDS_PER_VISIT):
            batch = project.suggest(2)
            project.label({item.id: item.id.split(":")[1] for item in batch})
            labels += len(batch)
            time.sleep(pause)
        project.predict(ids=batch.ids)
    return labels


def metric(replica, name):
    with urllib.request.urlopen(f"http://{replica.metrics_address}/metrics") as page:
        return float(re.search(rf"^bisector_{name} (\S+)", page.read().decode(), re.M)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--pause", type=float, default=0.5, help="an annotator's seconds between rounds")
    options = parser.parse_args()
    names, rng = [f"project-{number}" for number in range(PROJECTS)], np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(folder) as redis,
        Replica("--redis", redis.url, "--memory-budget", f"{BUDGET_MIB}MiB") as replica,
        Client(replica.address, progress=False) as client,
        ThreadPoolExecutor(ANNOTATORS) as threads,
    ):
        for name in names:
            replace(client, name, rng)
        process, start, seconds = psutil.Process(replica.pid), time.monotonic(), 60 * options.minutes
        work = [
            threads.submit(annotate, client, names[first::ANNOTATORS], start + seconds, options.pause, own)
            for first, own in enumerate(rng.spawn(ANNOTATORS))
        ]
        print("| Minute | Resident MiB, median | Peak | Projects cached | Evictions |\n|---|---|---|---|---|")
        medians = []
        for period in range(1, PERIODS + 1):
            samples = []
            while time.monotonic() < start + seconds * period / PERIODS:
                samples.append(process.memory_info().rss / MIB)
                time.sleep(0.25)
            medians.append(np.median(samples))
            cached, evictions = metric(replica, "cache_projects"), metric(replica, "cache_evictions_total")
            row = [medians[-1], max(samples), cached, evictions]
            print(f"| {options.minutes * period / PERIODS:.1f} |", *(f"{value:,.0f} |" for value in row), flush=True)
        labels = sum(annotator.result() for annotator in work)
    _, middle, last = np.reshape(medians, (3, -1)).mean(axis=1)
    print(f"\n{labels:,} labels on {PROJECTS} projects. Last third over middle third: {last / middle:.3f}.")
    sys.exit(int(not evictions or last > 1.05 * middle))


if __name__ == "__main__":
    main()
