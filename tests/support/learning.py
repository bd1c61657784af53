"""A project's loop on the core alone, with the service's share of the work done in the plainest way."""

import numpy as np
import scipy.sparse as sp

from bisector_core.budget import UNLIMITED
from bisector_core.data import Inputs, Labels, Pool, Query
from bisector_core.learner import Learner


def inputs_of(data):
    if isinstance(data, Inputs):
        return data
    if sp.issparse(data):
        return Inputs(vectors=sp.csr_array(data, dtype=np.float32))
    if isinstance(data[0], str):
        return Inputs(texts=np.array(data, object))
    return Inputs(vectors=np.ascontiguousarray(data, np.float32))


def blobs(count=200, width=5, classes=2, spread=1.0, seed=0):
    """Gaussian clusters, one a class, and each row's class number."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(count) % classes
    return 2 * rng.normal(size=(classes, width))[truth] + spread * rng.normal(size=(count, width)), truth


def topic_texts(count=200, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(count) % classes
    words = [
        [f"t{c}w{n}" for n in rng.integers(8, size=4)] + [f"c{n}" for n in rng.integers(30, size=4)] for c in truth
    ]
    return [" ".join(text) for text in words], truth


class Loop:
    """`truth` gives each row's class number, or is a mask (n, classes) in a multi-label project."""

    def __init__(self, settings, data, truth):
        self.settings, self.pool, self.learner, self.published = settings, Pool(inputs_of(data)), Learner(settings), {}
        truth = np.asarray(truth)
        self.members = truth.copy() if truth.ndim == 2 else truth[:, None] == np.arange(truth.max() + 1)
        self.classes = tuple(f"c{number}" for number in range(self.members.shape[1]))
        self.relabel([])

    def relabel(self, rows):
        """Make these rows, with their current `members`, the labels."""
        rows = np.asarray(rows, np.intp)
        self.labels = Labels(rows, self.members[rows], self.classes)
        self.available = np.ones(len(self.pool), bool)
        self.available[rows] = False
        self.learner.update(self.pool, self.labels, self.published)
        return self

    def label(self, rows):
        return self.relabel(np.concatenate([self.labels.rows, np.asarray(rows, np.intp)]))

    def suggest(self, count=1, pending=(), budget=UNLIMITED):
        self.published = self.learner.catch_up(UNLIMITED)
        pending, available = np.asarray(pending, np.intp), self.available.copy()
        available[pending] = False
        return self.learner.suggest(Query(count, available, pending), budget)

    def run(self, labels, batch=1):
        while len(self.labels) < labels:
            self.label(self.suggest(min(batch, labels - len(self.labels))).rows)
        return self

    def predict(self, data=None):
        self.published = self.learner.catch_up(UNLIMITED, suggesting=False)
        return self.learner.predict(np.arange(len(self.pool)) if data is None else inputs_of(data), UNLIMITED)

    def accuracy(self):
        return (self.predict().members == self.members).all(axis=1).mean()

    def cold(self):
        """The same project on a replica that has just started."""
        other = Loop(self.settings, self.pool.inputs, self.members)
        other.pool, other.classes, other.published = self.pool, self.classes, dict(self.published)
        return other.relabel(self.labels.rows)
