"""The neighbour graph of a sample of anchors, which carries the cluster assumption to any item near them."""

from typing import Any

import numba
import numpy as np
import scipy.sparse as sp

from bisector_core.data import Arrays, Floats, Matrix
from bisector_core.features.points import squared_norms
from bisector_core.features.views import unit

MOST_ANCHORS = 3000
_NEIGHBOURS = 14
_WIDTH = 128
_FROM = 0.1
# This many rows of distances stay in the processor's cache.
_BLOCK = 96


def fit_graph(coordinates: Floats, steps: int, rng: np.random.Generator) -> Arrays:
    """Let random signals on the anchors diffuse, so that anchors which short walks connect end up alike.

    Inner products of the signals estimate the graph's diffusion kernel, with no eigenvectors to find.
    """
    # Copies of one item would be each other's only neighbours.
    distinct = np.unique(coordinates @ rng.standard_normal(coordinates.shape[1]).astype(np.float32), return_index=True)
    anchors = coordinates[np.sort(rng.permutation(distinct[1])[:MOST_ANCHORS])]
    graph = {"anchors": np.ascontiguousarray(anchors.T), "halves": squared_norms(anchors) / 2}
    links = neighbours(anchors, graph)
    # Each anchor is its own nearest, which would only slow the walk.
    links.data[links.indptr[:-1]] *= 0.01
    walk = links + links.T
    walk = sp.diags_array(1 / (walk.sum(axis=1) + np.float32(1e-9))) @ walk
    signals = rng.standard_normal((len(anchors), _WIDTH), np.float32)
    total = np.zeros_like(signals)
    for step in range(1, steps + 1):
        signals = _times(walk, signals)
        if step >= steps * _FROM:
            total += signals
    signals = total
    return {**graph, "signals": unit(signals - signals.mean(axis=0))}


def graph_features(coordinates: Floats, graph: Arrays) -> Floats:
    """Each item takes the mean signal of its nearest anchors."""
    return unit(_times(neighbours(coordinates, graph), graph["signals"]))


def neighbours(coordinates: Floats, graph: Arrays) -> Matrix:
    """Weights (n, anchors) on each row's nearest anchors, which sum to about 1.

    They fall to zero at the farthest neighbour, so that a tie for that place, which rounding decides, changes nothing.
    """
    size, anchors = len(coordinates), len(graph["halves"])
    count = min(_NEIGHBOURS, anchors, 2 + anchors // 8)
    nearest, closeness = np.zeros((size, count), np.int32), np.full((size, count), -np.inf, np.float32)
    halves = np.require(graph["halves"], np.float32, "CW")
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        _largest(coordinates[block] @ graph["anchors"], halves, nearest[block], closeness[block])
    squares = np.maximum(squared_norms(coordinates)[:, None] / 2 - closeness, 0) + np.float32(1e-6)
    weights = np.exp(-2 * squares / squares[:, -1:]) - np.exp(np.float32(-2))
    weights /= weights.sum(axis=1, keepdims=True) + 0.01
    starts = np.arange(0, nearest.size + 1, count, dtype=np.int32)
    return sp.csr_array((weights.ravel(), nearest.ravel(), starts), shape=(size, anchors))


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _largest(products: Any, halves: Any, places: Any, values: Any) -> None:
    """Keep each row's largest entries of products − halves, in falling order."""
    last = places.shape[1] - 1
    for row in range(len(products)):
        line, best, where, floor = products[row], values[row], places[row], values[row, last]
        for column in range(len(halves)):
            value = line[column] - halves[column]
            if value > floor:
                place = last
                while place > 0 and best[place - 1] < value:
                    best[place], where[place] = best[place - 1], where[place - 1]
                    place -= 1
                best[place], where[place] = value, column
                floor = best[last]


def _times(links: Matrix, signals: Floats) -> Floats:
    """links @ signals, four times as fast as SciPy's product."""
    product: Floats = _spread(
        *(
            np.require(a, kind, "CW")
            for a, kind in (
                (links.indptr, np.int32),
                (links.indices, np.int32),
                (links.data, np.float32),
                (signals, np.float32),
            )
        )
    )
    return product


@numba.njit(cache=True, nogil=True, fastmath=True)  # type: ignore[untyped-decorator]
def _spread(starts: Any, columns: Any, weights: Any, signals: Any) -> Any:
    product = np.zeros((len(starts) - 1, signals.shape[1]), np.float32)
    for row in range(len(product)):
        sums = product[row]
        for entry in range(starts[row], starts[row + 1]):
            signal, weight = signals[columns[entry]], weights[entry]
            for place in range(len(sums)):
                sums[place] += weight * signal[place]
    return product
