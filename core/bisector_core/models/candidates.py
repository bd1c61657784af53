"""The items that a round looks at, with what the machine says of them. Each new label adds one row to each cache."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bisector_core.data import Floats, Mask, Rows
from bisector_core.features.points import Points, join
from bisector_core.models.machine import Machine


class Candidates:
    """m sorted rows of the pool, labelled or not. All is computed when first asked for, and must not be written to."""

    def __init__(
        self, machine: Machine, rows: Rows, points_of: Callable[[Rows], Points], sampled: Mask | None = None
    ) -> None:
        self.machine, self.rows, self._points_of = machine, rows, points_of
        # Which of them form a uniform sample of the pool (m,); the rest were chosen for being in doubt.
        self.sampled: Mask = np.ones(len(rows), bool) if sampled is None or not sampled.any() else sampled
        # The exact strategies need float64; the adaptive kernel has noise enough to hide float32's rounding.
        self._dtype: type[np.floating[Any]] = np.float32 if machine.space.view_weights else np.float64
        self._columns: Floats = np.empty((0, len(rows)), self._dtype)
        self._whitened = self._columns
        self._column_count = self._whitened_count = 0
        self._explained: Floats = np.zeros(len(rows))
        self._variance: Floats | None = None
        self._noise = machine.noise
        self._values: tuple[Floats, Floats] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def under(self, machine: Machine) -> "Candidates":
        """The same points before another machine with the same kernel."""
        points = self.points if self.encoded else None
        return Candidates(machine, self.rows, self._points_of if points is None else lambda _: points, self.sampled)

    def with_guests(self, guests: "Candidates") -> "Candidates":
        """These and other rows before the same machine, with the work done so far. The guests are no sample."""
        rows = np.concatenate([self.rows, guests.rows])
        order = np.argsort(rows, kind="stable")
        points, sampled = join([self.points, guests.points]).take(order), np.r_[self.sampled, [False] * len(guests)]
        both = Candidates(self.machine, rows[order], lambda _: points, sampled[order])
        both._columns = np.hstack([self.columns, guests.columns]).take(order, axis=1)
        both._column_count = len(both._columns)
        if self._whitened_count:
            both._whitened = np.hstack([self.whitened, guests.whitened]).take(order, axis=1)
            both._whitened_count, both._explained = (
                len(both._whitened),
                np.r_[self._explained, guests._explained][order],
            )
        return both

    def positions(self, rows: Rows) -> Rows:
        """Where those of `rows` that are candidates stand."""
        places: Rows = np.minimum(self.rows.searchsorted(rows), len(self.rows) - 1)
        found: Rows = places[self.rows[places] == rows]
        return found

    @property
    def encoded(self) -> bool:
        return "points" in vars(self)

    @property
    def scored(self) -> bool:
        return self._values is not None and self._values[0] is self.machine.coefficients

    @cached_property
    def points(self) -> Points:
        points = self._points_of(self.rows)
        return points.precise() if self._dtype is np.float64 else points

    @cached_property
    def prior_variance(self) -> Floats:
        """k(x, x) + 1, (m,)"""
        return self.machine.space.diagonal(self.points).astype(np.float64) + 1

    @property
    def columns(self) -> Floats:
        """k + 1 between the machine's basis and the candidates, (b, m)"""
        basis, done = self.machine.basis, self._column_count
        if done < len(basis):
            new = basis.points.take(slice(done, None))
            if self._dtype is np.float32:
                new = new.rough()
            self._columns = _with_rows(self._columns, done, len(basis))
            np.add(basis.space.gram(new, self.points), 1, out=self._columns[done : len(basis)])
            self._column_count = len(basis)
        return self._columns[: len(basis)]

    @property
    def values(self) -> Floats:
        """The decision value of each of the machine's problems, (m, p)"""
        machine = self.machine
        if self._values is None or not self.scored:
            if machine.space.linear and not self._column_count:
                values = machine.values(self.points)
            else:
                values = (machine.coefficients.T.astype(self._dtype) @ self.columns).T
                if machine.base is not None:
                    values = values + self._base_values[:, machine.problems.positives]
            self._values = machine.coefficients, values
        return self._values[1]

    @property
    def scores(self) -> Floats:
        """The score of each class, (m, classes)"""
        return self.machine.problems.scores(self.values)

    @property
    def whitened(self) -> Floats:
        """V = L⁻¹ columns, where LLᵀ is the basis's G, (b, m)"""
        basis = self.machine.basis
        if self._noise != basis.noise:
            self._noise, self._whitened_count, self._explained = basis.noise, 0, np.zeros(len(self))
        done, size = self._whitened_count, len(basis)
        if done < size:
            lower = basis.factor[done:].astype(self._dtype)
            self._whitened = _with_rows(self._whitened, done, size)
            rest = self.columns[done:] - lower[:, :done] @ self._whitened[:done]
            if size - done == 1:
                rest /= lower[0, done]
            else:
                # The inverse of a small triangle times many columns is much faster than as many solves.
                inverse = solve_triangular(
                    basis.factor[done:, done:], np.eye(size - done), lower=True, check_finite=False
                )
                rest = inverse.astype(self._dtype) @ rest
            self._whitened[done:size], self._whitened_count, self._variance = rest, size, None
            self._explained += np.einsum("ij,ij->j", rest, rest)
        return self._whitened[:size]

    @property
    def variance(self) -> Floats:
        """The Gaussian process's posterior variance, without noise, (m,)"""
        _ = self.whitened
        if self._variance is None:
            self._variance = np.maximum(self.prior_variance - self._explained, 1e-9 * self.prior_variance)
        return self._variance

    def kernel(self, a: Rows | slice, b: Rows | slice) -> Floats:
        """k + 1 between two sets of positions."""
        return self.machine.space.gram(self.points.take(a), self.points.take(b)) + 1

    def covariance(self, a: Rows | slice, b: Rows | slice) -> Floats:
        """The posterior covariance between two sets of positions."""
        whitened = self.whitened
        return self.kernel(a, b) - whitened[:, a].T @ whitened[:, b]

    @property
    def nbytes(self) -> int:
        points = self.points.nbytes if self.encoded else 0
        return self._columns.nbytes + self._whitened.nbytes + points + 64 * len(self)

    @cached_property
    def _base_values(self) -> Floats:
        assert self.machine.base is not None
        return self.machine.base.decision.values(self.machine.space, self.points)


def _with_rows(buffer: Floats, filled: int, wanted: int) -> Floats:
    if wanted <= len(buffer):
        return buffer
    larger = np.empty((wanted + 64 + wanted // 2, buffer.shape[1]), buffer.dtype)
    larger[:filled] = buffer[:filled]
    return larger
