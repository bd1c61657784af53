"""How far an exported model's probabilities are from the service's, in a new process after the service has ended."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.labels.measures import print_table
from benchmarks.labels.replay import label_next, project_of, service
from benchmarks.labels.tasks import MAIN, task_named
from bisector_core.estimator import load_model


def export(client, task, path):
    with project_of(client, task) as project:
        for _ in range(4):
            label_next(project, 100, task.truth.item)
        project.export_model(path)
        return project.predict(**task.content(slice(task.pool, None))).probabilities


def offline(path, inputs):
    return load_model(path).predict_proba(inputs)


def main():
    tasks, rows = list(map(task_named, MAIN)), []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(tasks))]
        with service() as client:
            served = [export(client, task, path) for task, path in zip(tasks, paths, strict=True)]
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            for task, path, expected in zip(tasks, paths, served, strict=True):
                found = process.submit(offline, path, task.inputs[task.pool :]).result()
                rows.append([task.name, f"{np.abs(found - expected).max():.0e}", f"{path.stat().st_size / 1e6:.1f}"])
    print_table(["Task", "Largest difference", "File, MB"], rows)


if __name__ == "__main__":
    main()
