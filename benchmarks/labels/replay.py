"""Label a task through a real service, as a platform would."""

import contextlib
import tempfile
import uuid

import numpy as np

from benchmarks.labels.measures import BATCH, CHECKPOINTS, SEEDS, macro_f1
from bisector import Client
from tests.support.service import Replica


@contextlib.contextmanager
def service():
    with tempfile.TemporaryDirectory() as data, Replica("--data", data) as replica, Client(replica.address) as client:
        yield client


@contextlib.contextmanager
def project_of(client, task, **settings):
    project = client.create_project(f"labels-{uuid.uuid4().hex}", reproducible=True, **settings)
    project.add(range(task.pool), **task.content(slice(task.pool)))
    yield project
    project.delete()


def label_next(project, count, answer):
    """Label one suggested batch with `answer(row)`, and return its rows."""
    rows = [int(item.id) for item in project.suggest(count, content=False)]
    project.label({row: answer(row) for row in rows})
    return rows


def predictions(client, task, checkpoints=CHECKPOINTS, batch=BATCH, answer=None, **settings):
    """The prediction for the test split at each checkpoint, starting from no labels."""
    found, labelled = [], 0
    with project_of(client, task, **settings) as project:
        for checkpoint in checkpoints:
            while missing := checkpoint - labelled:
                labelled += len(label_next(project, min(batch, missing), answer or task.answers.item))
            found.append(project.predict(**task.content(slice(task.pool, None))))
    return found


def runs(client, task, seeds=SEEDS, **options):
    return [predictions(client, task, seed=seed, **options) for seed in seeds]


def mean_curve(task, runs):
    return np.mean([[macro_f1(task.truth[task.pool :], found.labels) for found in run] for run in runs], axis=0)
