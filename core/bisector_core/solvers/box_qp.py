"""The dual of every SVM with a free bias: min ½βᵀKβ − tᵀβ subject to Σβ = 0 and low ≤ β ≤ high.

An active set solves it exactly, from any start. The free variables are kept affinely independent in feature space, so
a singular K (few dimensions, duplicates) costs nothing extra: a dependent variable moves as in the simplex method.
"""

import numpy as np

from bisector_core.data import Floats, Mask, Rows
from bisector_core.solvers.cholesky import append_row, delete_row, solve_lower, solve_upper
from bisector_core.solvers.compiled import compiled
from bisector_core.solvers.vectors import add_multiple, dot

# Scores are in units of the margin.
_OPTIMAL = 1e-7
# The kernel has about a unit diagonal.
_DEPENDENT = 1e-11


@compiled
def solve_box_qp(
    gram: Floats, items: Rows, targets: Floats, low: Floats, high: Floats, beta: Floats, scores: Floats, work: float
) -> tuple[bool, float, float]:
    """Improve `beta` (n,) in place, for up to `work` multiply-adds. Returns whether it is optimal, b, and the work.

    Variable i belongs to row `items[i]` of the positive semi-definite `gram` (m, m), and low ≤ 0 ≤ high. Only the
    last variable may be unbounded. `scores` (m,) receives Kβ + b.
    """
    count, points = len(beta), len(gram)
    _make_feasible(beta, low, high)
    for i in range(points):
        scores[i] = 0.0
    for i in range(count):
        if beta[i] != 0:
            add_multiple(scores, beta[i], gram[items[i]])
    # The Cholesky factor of K + 1 on the free variables; on the plane Σβ = 0 that is the same form as K.
    factor = np.empty((points, points))
    free, is_free = np.empty(points + 1, np.intp), np.zeros(count, np.bool_)
    column, direction = np.empty(points + 1), np.empty(points + 1)
    # With a literal 0, numba would compile each callee twice.
    size: int = np.intp(0)  # type: ignore[assignment]
    entering, used, bias, stationary, optimal = -1, 0.0, 0.0, True, False
    # Variables strictly inside their boxes join all together, so that a warm start costs one step.
    for i in range(count):
        if low[i] < beta[i] < high[i] and _joins(gram, items, i, 1e-6, factor, free, size, column):
            size, is_free[i], stationary = size + 1, True, False
    while used < work:
        used += size * (points + 2.0 * size) + 4 * count + 100
        if size:
            bias = targets[free[0]] - scores[items[free[0]]]
        if entering < 0 and stationary:
            entering, bias = _most_violating(items, targets, low, high, beta, scores, is_free, size > 0, bias)
            optimal = entering < 0
            if optimal:
                break
        if entering >= 0 and _joins(gram, items, entering, _DEPENDENT, factor, free, size, column):
            size, is_free[entering], entering = size + 1, True, -1
        for k in range(size):
            direction[k] = targets[free[k]] - scores[items[free[k]]] - bias
        if entering >= 0:
            # The objective is linear along the dependency, so the step is as long as the boxes allow.
            solve_upper(factor, column, size)
            slope = targets[entering] - scores[items[entering]] - bias - dot(column[:size], direction[:size])
            free[size], direction[size] = entering, 1.0 if slope > 0 else -1.0
            for k in range(size):
                direction[k] = -direction[size] * column[k] if abs(column[k]) > 1e-11 else 0.0
            reach, moving = np.inf, size + 1
        else:
            for k in range(size):
                column[k] = 1.0
            solve_lower(factor, column, size)
            solve_lower(factor, direction, size)
            ones = column[:size]
            add_multiple(direction[:size], -dot(ones, direction[:size]) / dot(ones, ones), ones)
            solve_upper(factor, direction, size)
            reach, moving = 1.0, size if size > 1 else 0
        leaving = -1
        for k in range(moving):
            if direction[k] != 0:
                room = ((high[free[k]] if direction[k] > 0 else low[free[k]]) - beta[free[k]]) / direction[k]
                if room < reach:
                    reach, leaving = max(room, 0.0), k
        if reach == np.inf:
            break
        for k in range(moving):
            beta[free[k]] += reach * direction[k]
            add_multiple(scores, reach * direction[k], gram[items[free[k]]])
        if leaving >= 0:
            gone = free[leaving]
            beta[gone], is_free[gone] = high[gone] if direction[leaving] > 0 else low[gone], False
        if leaving == size:
            entering = -1
            continue
        if leaving >= 0:
            delete_row(factor, leaving, size)
            size -= 1
            for k in range(leaving, size):
                free[k] = free[k + 1]
        stationary = leaving < 0
    for i in range(points):
        scores[i] += bias
    return optimal, bias, used


@compiled
def _make_feasible(beta: Floats, low: Floats, high: Floats) -> None:
    """Clip to the boxes, then restore Σβ = 0: by an unbounded last variable, or by moving others toward zero."""
    excess = 0.0
    for i in range(len(beta)):
        beta[i] = min(max(beta[i], low[i]), high[i])
        excess += beta[i]
    if high[-1] == np.inf:
        beta[-1] -= excess
        return
    for i in range(len(beta)):
        if beta[i] * excess > 0 and abs(excess) > 1e-13 * abs(beta[i]):
            change = beta[i] if abs(beta[i]) < abs(excess) else excess
            beta[i], excess = beta[i] - change, excess - change


@compiled
def _joins(
    gram: Floats, items: Rows, variable: int, least: float, factor: Floats, free: Rows, size: int, column: Floats
) -> bool:
    """Free a variable, unless less than the share `least` of it is independent; `column` is then L⁻¹ times its own."""
    row = gram[items[variable]]
    for k in range(size):
        column[k] = row[items[free[k]]] + 1
    own = row[items[variable]] + 1
    if size == len(factor):
        solve_lower(factor, column, size)
        return False
    free[size] = variable
    return bool(append_row(factor, column, own, size) > least * own)


@compiled
def _most_violating(
    items: Rows, targets: Floats, low: Floats, high: Floats, beta: Floats, scores: Floats, is_free: Mask,
    bias_is_fixed: bool, bias: float,
) -> tuple[int, float]:  # fmt: skip
    """The variable that most wants to move, or −1, and b. With none free, b is the middle of its range."""
    rise, fall, riser, faller, largest = -np.inf, np.inf, -1, -1, 0.0
    for i in range(len(beta)):
        largest = max(largest, abs(beta[i]))
        wanted = targets[i] - scores[items[i]]
        if not is_free[i]:
            if beta[i] < high[i] and wanted > rise:
                rise, riser = wanted, i
            if beta[i] > low[i] and wanted < fall:
                fall, faller = wanted, i
    if not bias_is_fixed:
        bias = fall if riser < 0 else rise if faller < 0 else (rise + fall) / 2
    if max(rise - bias, bias - fall) <= _OPTIMAL + 1e-13 * largest:
        return -1, bias
    return riser if rise - bias >= bias - fall else faller, bias
