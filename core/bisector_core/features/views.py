"""A view is one kernel over the pool. A source turns one kind of content into several views."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bisector_core.data import Arrays, Floats, Inputs, Matrix, Rows
from bisector_core.features.points import squared_norms


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """k(a, b) = a·b over `rows` of about unit length or, with a `gamma`, exp(−gamma ‖a − b‖²).

    Radial views that share one array of rows also share their distances.
    """

    name: str
    rows: Matrix
    gamma: float = 0.0


class Encoding(NamedTuple):
    """What a source makes of n items without any label."""

    rows: Matrix
    # The leading principal coordinates of the rows.
    coordinates: Floats
    graph: Floats


class Lesson(NamedTuple):
    """What the labels say of n items, of which the labelled ones come first."""

    # How much each item counts for each class (n, classes).
    guesses: Floats
    # The class numbers of the labelled items; none in a multi-label project.
    answers: Rows


class Source(Protocol):
    """Terms or dense vectors. Its `views` need no labels; `learn` fits further ones to a guess at the pool's labels."""

    def encode(self, inputs: Inputs) -> Encoding: ...

    def views(self, items: Encoding) -> list[View]: ...

    def learn(self, items: Encoding, lesson: Lesson, weights: Mapping[str, float]) -> tuple[Arrays, dict[str, float]]:
        """What `learned_views` needs, and how those divide the `weights` of `views` among them."""

    def learned_views(self, learned: Arrays) -> Callable[[Encoding], list[View]]: ...


def unit(rows: Floats) -> Floats:
    """Rows of length 1. One that is all rounding error stays near zero."""
    return np.asarray(rows / np.sqrt(squared_norms(rows) + 1e-8)[:, None])


def spread_of(rows: Floats) -> float:
    """The median distance between distinct rows, or 1 where they are all the same."""
    some = rows[:: max(1, len(rows) // 200)].astype(np.float64)
    some -= some[0].copy()
    norms = squared_norms(some)
    squares = norms[:, None] + norms - 2 * some @ some.T
    squares = squares[squares > 1e-12 * norms.max()]
    return float(np.sqrt(np.median(squares))) if squares.size else 1.0


def principal_directions(rows: Matrix, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` leading right singular vectors (width, k), by randomised subspace iteration; at least one."""
    basis = rng.standard_normal((rows.shape[0], min(count + 10, *rows.shape)), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows @ (rows.T @ basis))[0]
    directions = rows.T @ basis
    precise = directions.astype(np.float64)
    squares, rotation = np.linalg.eigh(precise.T @ precise)
    kept = np.argsort(-squares)[: np.clip(np.count_nonzero(squares > 1e-10 * squares[-1]), 1, count)]
    return np.asarray(directions @ (rotation[:, kept] / np.sqrt(np.maximum(squares[kept], 1e-20))).astype(np.float32))
