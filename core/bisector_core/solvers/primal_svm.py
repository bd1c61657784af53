"""The squared-slack SVM in its primal form, for more labels than the dual can hold."""

from collections.abc import Callable

import numpy as np

from bisector_core.budget import Budget
from bisector_core.data import Floats

_TOLERANCE = 1e-3
_LINE_STEPS = 3


def fit_primal(
    forward: Callable[[Floats], Floats],
    backward: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    signs: Floats,
    noise: float,
    start: Floats,
    steps: int,
    budget: Budget,
) -> Floats:
    """Minimise λ‖w‖² + Σ max(0, 1 − y φ·w)² for p problems at once, by preconditioned conjugate gradients.

    `forward` maps weights (p, d) to values (p, l), and `backward` is its transpose. A label whose entry in `signs`
    (p, l) is 0 does not count. Stops when every gradient has shrunk by the tolerance, or after `steps`.
    """
    weights, counted = start.copy(), np.abs(signs)
    slack = counted - signs * forward(weights)
    direction, previous = np.zeros_like(weights), np.zeros_like(weights)
    last = np.full(len(weights), np.inf)
    for _ in range(steps):
        budget.check()
        violation = np.maximum(slack, 0)
        descent = backward(signs * violation) - noise * weights
        scaled = precondition(descent)
        size = _dots(descent, scaled)
        objective = noise * _dots(weights, weights) + _dots(violation, violation)
        if (size <= _TOLERANCE**2 * objective).all():
            break
        momentum = np.maximum(size - _dots(previous, scaled), 0) / last
        direction = scaled + momentum.astype(weights.dtype)[:, None] * direction
        previous, last = descent, np.maximum(size, 1e-30)
        change = signs * forward(direction)
        step = _line_search(slack, change, noise * _dots(weights, direction), noise * _dots(direction, direction))
        weights += step * direction
        slack -= step * change
    return weights


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b), np.float64)


def _line_search(slack: Floats, change: Floats, along: Floats, curvature: Floats) -> Floats:
    """Newton's method on the piecewise quadratic objective along each problem's direction, (p, 1)."""
    step = np.zeros((len(slack), 1), slack.dtype)
    for _ in range(_LINE_STEPS):
        active = change * (slack > step * change)
        step[:, 0] = (_dots(active, slack) - along) / (_dots(active, change) + curvature + 1e-30)
    return step
