"""The margin that the squared-slack SVM would have after one more label, without fitting it again.

The dual is min ½αᵀQα − 1ᵀα over α ≥ 0, with ‖w‖² = Σα and margin 1/‖w‖. Raising a candidate's α from zero moves the
solution along a piecewise linear path, which bends where a labelled item enters or leaves the support. ‖w‖² only
rises along the path, so a candidate is dropped as soon as it can no longer win.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Floats, Rows
from bisector_core.errors import Unsolvable
from bisector_core.solvers.compiled import compiled

Criterion: TypeAlias = Literal["maxmin", "ratio"]

# Multiply-adds between two looks at the deadline.
_SLICE = 2e7


@dataclass(frozen=True, slots=True, eq=False)
class Ranking:
    """Positions of the best candidates, best first, and their margins (n, 2) if labelled negative and positive."""

    best: Rows
    margins: Floats
    # How many candidates were solved or ruled out before the work or the time ran out.
    settled: int


class Lookahead:
    """A solved SVM, ready to try out labels.

    `gram` (l, l) includes the bias and the slack, K + 1 + λI; `signs` and the optimal `alphas` are (l,).
    """

    def __init__(self, gram: Floats, signs: Floats, alphas: Floats) -> None:
        support, rest = np.flatnonzero(alphas > 0), np.flatnonzero(alphas <= 0)
        self._order = np.concatenate([support, rest])
        self._signs = signs[self._order].astype(np.float64)
        q = gram[np.ix_(self._order, self._order)] * np.outer(self._signs, self._signs)
        s = self._supports = len(support)
        self._factor, failed = lapack.dpotrf(q, lower=True)
        if failed:
            raise Unsolvable("the kernel matrix is singular at this precision: lower model.c")
        inverse = cho_solve((self._factor[:s, :s], True), np.eye(s), check_finite=False)
        through = q[s:, :s] @ inverse
        # Row j: how the supports' α and the others' surplus change with support j's surplus, or with item j's α.
        self._tableau = np.ascontiguousarray(
            np.block([[inverse, through.T], [-through, q[s:, s:] - through @ q[:s, s:]]])
        )
        self._alphas = np.maximum(inverse.sum(axis=1), 0)
        self._levels = np.concatenate([self._alphas, np.maximum(q[s:, :s] @ self._alphas - 1, 0)])
        self.norm = float(self._alphas.sum())

    def rank(
        self, cross: Floats, diagonal: Floats, criterion: Criterion, count: int, work: float, budget: Budget
    ) -> Ranking:
        """The `count` best candidates, given their K + 1 with the labelled items (u, l) and own K + 1 + λ (u,).

        MaxMin wants the largest min(m⁻, m⁺), Ratio the largest min(m⁻/m⁺, m⁺/m⁻).
        """
        s = self._supports
        signed = cross[:, self._order] * self._signs
        scores = signed[:, :s] @ self._alphas
        rates = np.ascontiguousarray(signed[:, :s] @ -self._tableau[:s])
        rates[:, s:] += signed[:, s:]
        schur = np.maximum(diagonal + np.einsum("ij,ij->i", rates[:, :s], signed[:, :s]), 1e-12)
        residuals = np.maximum(1 - np.outer(scores, [-1.0, 1.0]), 0)
        lower = _first_segments(rates, self._levels, residuals, schur) + self.norm
        if criterion == "maxmin":
            bounds = lower.max(axis=1)
        else:
            inside = solve_triangular(self._factor, signed.T, lower=True, check_finite=False)
            outside = np.maximum(diagonal - np.einsum("ij,ij->j", inside, inside), 1e-12)
            upper = self.norm + residuals**2 / outside[:, None]
            bounds = np.maximum((lower / upper[:, ::-1]).max(axis=1), 1)
        # Where the bounds tie, the items nearest the boundary set a good incumbent early.
        order = np.lexsort((np.abs(scores), bounds))
        costs, norms = np.full(len(order), np.inf), np.zeros((len(order), 2))
        leaders = np.full(min(count, len(order)), np.inf)
        settled = 0
        while settled < len(order) and (settled == 0 or (work > 0 and not budget.spent)):
            settled, used = _search(
                self._tableau, self._levels, s, self.norm, rates, schur, residuals,
                bounds, order, settled, criterion == "ratio", leaders, costs, norms,
            )  # fmt: skip
            work -= used
        best = np.lexsort((np.abs(scores), costs))[:count]
        best = best[np.isfinite(costs[best])]
        return Ranking(best, norms[best] ** -0.5, settled)


def warm_up() -> None:
    Lookahead(np.eye(2), np.ones(2), np.ones(2)).rank(np.zeros((2, 2)), np.ones(2), "maxmin", 1, _SLICE, UNLIMITED)


@compiled
def _first_segments(rates: Floats, levels: Floats, residuals: Floats, schur: Floats) -> Floats:
    """The rise of ‖w‖² (u, 2) up to the first bend of each path: a lower bound on the whole rise."""
    rises = np.empty_like(residuals)
    for item in range(len(rates)):
        down, up = np.inf, np.inf
        for i in range(len(levels)):
            rate = rates[item, i]
            if rate > 0:
                down = min(down, levels[i] / rate)
            elif rate < 0:
                up = min(up, -levels[i] / rate)
        for side in range(2):
            step = min(up if side else down, residuals[item, side] / schur[item])
            rises[item, side] = step * (2 * residuals[item, side] - step * schur[item])
    return rises


@compiled
def _search(
    tableau: Floats, levels: Floats, supports: int, norm: float, rates: Floats, schur: Floats, residuals: Floats,
    bounds: Floats, order: Rows, start: int, ratio: bool, leaders: Floats, costs: Floats, norms: Floats,
) -> tuple[int, float]:  # fmt: skip
    """Visit candidates from `order[start]` on for one slice of work; `leaders` holds the lowest costs so far."""
    size = len(levels)
    columns, pivots = np.empty((4 * size + 16, size)), np.empty(4 * size + 16, np.intp)
    used, worst = 0.0, 0
    for position in range(start, len(order)):
        for i in range(len(leaders)):
            if leaders[i] > leaders[worst]:
                worst = i
        item, limit = order[position], leaders[worst]
        if bounds[item] >= limit:
            return len(order), used
        if used > _SLICE:
            return position, used
        # MaxMin is decided by the label that the SVM doubts; Ratio needs the other first, to know when to give up.
        side = 1 if (residuals[item, 1] > residuals[item, 0]) != ratio else 0
        cutoff = np.inf if ratio else limit
        for _ in range(2):
            found, spent = _follow(
                tableau, levels, supports, norm, rates[item], 2.0 * side - 1, schur[item], residuals[item, side],
                cutoff, columns, pivots,
            )  # fmt: skip
            used += spent
            norms[item, side] = found
            if found >= cutoff:
                break
            side, cutoff = 1 - side, limit * found if ratio else limit
        else:
            high, low = max(norms[item, 0], norms[item, 1]), min(norms[item, 0], norms[item, 1])
            costs[item] = high / low if ratio else high
            leaders[worst] = min(limit, costs[item])
    return len(order), used


@compiled
def _follow(
    tableau: Floats, start: Floats, supports: int, norm: float, first_rates: Floats, sign: float, schur: float,
    residual: float, cutoff: float, columns: Floats, pivots: Rows,
) -> tuple[float, float]:  # fmt: skip
    """‖w‖² at the end of one path, or as soon as it passes `cutoff`, and the work done.

    The tableau is shared, so each bend is kept as a pivot column and applied to later columns when they are needed.
    """
    size = len(start)
    if residual <= 0:
        return norm, 1.0
    levels, rates, inside = np.empty(size), np.empty(size), np.empty(size, np.bool_)
    for i in range(size):
        levels[i], rates[i], inside[i] = start[i], sign * first_rates[i], i < supports
    used, last = 0.0, -1
    for bend in range(len(pivots)):
        used += (bend + 8.0) * size
        step, blocking = residual / schur, -1
        for i in range(size):
            if levels[i] + step * rates[i] < 0 and rates[i] < 0 and i != last:
                step, blocking = max(-levels[i] / rates[i], 0.0), i
        norm += step * (2 * residual - step * schur)
        if blocking < 0 or norm >= cutoff:
            break
        residual -= step * schur
        column = columns[bend]
        for i in range(size):
            column[i] = tableau[blocking, i]
        for earlier in range(bend):
            pivot, other = pivots[earlier], columns[earlier]
            if pivot == blocking:
                for i in range(size):
                    column[i] = 0.0
                factor = -1 / other[pivot]
            else:
                factor = column[pivot] / other[pivot]
            for i in range(size):
                column[i] -= factor * other[i]
            column[pivot] = -factor
        factor = rates[blocking] / column[blocking]
        schur = max(schur + (1 if inside[blocking] else -1) * factor * rates[blocking], 1e-12)
        for i in range(size):
            levels[i] += step * rates[i]
            rates[i] -= factor * column[i]
        levels[blocking], rates[blocking], inside[blocking] = 0.0, -factor, not inside[blocking]
        pivots[bend] = last = blocking
    return norm, used
