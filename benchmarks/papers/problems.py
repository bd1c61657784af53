"""The four problems of Chinaei (2007, section 5.2). Each has a pool of 50, whose first two items start labelled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from tests.support.data import records


@dataclass(frozen=True)
class Problem:
    pool: np.ndarray | sparse.csr_matrix
    truth: np.ndarray
    test: np.ndarray | sparse.csr_matrix
    test_truth: np.ndarray


def seeded(pool, truth, test, test_truth, rng):
    """Shuffled, with one item of each class in front."""
    order = rng.permutation(len(truth))
    order = list(dict.fromkeys([order[truth[order].argmin()], order[truth[order].argmax()], *order]))
    return Problem(pool[order], truth[order].astype(int), test, test_truth.astype(int))


def standardised(problem):
    """Centred on the pool and scaled to its unit spread, which changes no hyperplane's labels."""
    centre, spread = problem.pool.mean(axis=0), np.sqrt(problem.pool.var(axis=0).sum())
    return replace(problem, pool=(problem.pool - centre) / spread, test=(problem.test - centre) / spread)


def random_plane(width, rng):
    """A random direction through a random point of the box."""
    normal = rng.normal(size=width)
    return normal, -normal @ rng.uniform(-20, 20, width)


def uniform(rng, width=2, size=50):
    while True:
        normal, bias = random_plane(width, rng)
        points = rng.uniform(-20, 20, (size + 1000, width))
        truth = points @ normal + bias > 0
        if 0 < truth[:size].sum() < size:
            return seeded(points[:size], truth[:size], points[size:], truth[size:], rng)


def clusters(rng, width):
    """Ten unit boxes that the hyperplane misses, each with 5 items of the pool and 100 of the test set."""
    while True:
        normal, bias = random_plane(width, rng)
        centres = rng.uniform(-20, 20, (200, width))
        centres = centres[np.abs(centres @ normal + bias) > np.abs(normal).sum() / 2][:10]
        truth = centres @ normal + bias > 0
        if 0 < truth.sum() < 10:
            pool, test = (np.repeat(centres, n, axis=0) + rng.uniform(-0.5, 0.5, (10 * n, width)) for n in (5, 100))
            return seeded(pool, np.repeat(truth, 5), test, np.repeat(truth, 100), rng)


def digits(rng):
    """Digits 1 to 5 against the rest, in optdigits' training part."""
    rows = [row for row in records("optdigits") if row["split"] == "train"]
    points, truth = (
        np.array([row["features"] for row in rows], float),
        np.array([1 <= int(row["label"]) <= 5 for row in rows]),
    )
    pool, test = np.split(rng.permutation(len(rows)), [50])
    return seeded(points[pool], truth[pool], points[test], truth[test], rng)
