"""SVMs with a free bias under the hinge loss H₁, the ramp loss Rₛ = H₁ − Hₛ, and the transductive loss.

The ramp is convex plus concave. The concave-convex procedure (CCCP) replaces the concave part by its tangent, solves
the SVM that results, and repeats; no round raises the objective (Collobert et al. 2006; Chinaei 2007, section 4.2).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Floats, Mask, Rows
from bisector_core.solvers.box_qp import solve_box_qp

# Multiply-adds between two looks at the deadline. A slice begins by factorising again, so they are long.
_SLICE = 4e8
_MAX_ROUNDS = 50


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    """min ½‖w‖² + Σ costᵢ·R(signᵢ·f(itemᵢ)) over n loss terms, where R is flat below `flats[i]` (−∞ for the hinge).

    `gram` (m, m) is in float64. With a `balance`, its last row is the mean of the unlabelled items, at which f must
    take that value.
    """

    gram: Floats
    items: Rows
    signs: Floats
    costs: Floats
    flats: Floats
    balance: float | None = None

    def outliers(self, fit: "Fit") -> Mask:
        """The terms on the flat of the ramp. At its corner either tangent will do, but rounding must not choose."""
        return self.signs * fit.scores[self.items] < self.flats - 1e-6

    def objective(self, fit: "Fit") -> float:
        margins = self.signs * fit.scores[self.items]
        losses = np.maximum(1 - np.maximum(margins, self.flats), 0)
        return float(0.5 * fit.weights @ (fit.scores - fit.bias) + self.costs @ losses)


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """f = K·`weights` + `bias`, and its `scores` on the m items. `duals` has a weight for each term and the balance."""

    weights: Floats
    bias: float
    scores: Floats
    duals: Floats
    work: float
    converged: bool


def supervised(gram: Floats, signs: Floats, cost: float, flat: float = -np.inf) -> Problem:
    """Problem 4.2 of the thesis on the first items of `gram`, or Problem 4.4 given the ramp's `flat`."""
    count = len(signs)
    return Problem(gram, np.arange(count), signs.astype(np.float64), np.full(count, cost), np.full(count, flat))


def transductive(gram: Floats, signs: Floats, cost: float, unlabelled_cost: float, flat: float) -> Problem:
    """Problem 4.6, where the items past the labelled ones are unlabelled. Each enters twice, once with each label.

    The terms are the labelled items, then all the negative copies, then all the positive ones. The balance is 0.
    """
    labelled, others = len(signs), len(gram) - len(signs)
    mean = gram[labelled:].mean(axis=0)
    extended = np.block([[gram, mean[:, None]], [mean, mean[labelled:].mean()]])
    return Problem(
        extended,
        np.concatenate([np.arange(len(gram)), np.arange(labelled, len(gram))]),
        np.concatenate([signs, np.repeat([-1.0, 1.0], others)]),
        np.repeat([cost, unlabelled_cost], [labelled, 2 * others]),
        np.repeat([-np.inf, flat], [labelled, 2 * others]),
        balance=0.0,
    )


def without_unlabelled(problem: Problem) -> Problem:
    """The supervised SVM on a transductive problem's labelled terms, which is where CCCP starts."""
    return replace(problem, costs=np.where(problem.flats == -np.inf, problem.costs, 0.0), balance=None)


def solve_convex(
    problem: Problem, work: float, budget: Budget, outliers: Mask | None = None, duals: Floats | None = None
) -> Fit:
    """One SVM, with the tangent of −Hₛ added to the terms in `outliers`, starting from earlier `duals`."""
    ends = problem.costs * (problem.signs if outliers is None else np.where(outliers, -problem.signs, problem.signs))
    # The balance is one more variable, without bounds; with none it is held at zero.
    reach = 0.0 if problem.balance is None else np.inf
    low, high = np.concatenate((np.minimum(ends, 0), [-reach])), np.concatenate((np.maximum(ends, 0), [reach]))
    items = np.concatenate((problem.items, [len(problem.gram) - 1]))
    targets = np.concatenate((problem.signs, [problem.balance or 0.0]))
    beta = np.zeros(len(items)) if duals is None else duals.copy()
    scores, used = np.empty(len(problem.gram)), 0.0
    while True:
        done, bias, spent = solve_box_qp(
            problem.gram, items, targets, low, high, beta, scores, min(work - used, _SLICE)
        )
        used += spent
        if done or used >= work or spent < _SLICE:
            break
        budget.check()
    return Fit(np.asarray(np.bincount(items, beta, len(scores)), np.float64), bias, scores, beta, used, done)


def cccp_rounds(
    problem: Problem, start: Fit, work: float, budget: Budget, duals: Floats | None = None
) -> Iterator[Fit]:
    """The fit after each round from `start`, until the terms on the flat of the ramp stay the same.

    `duals` only speeds up the first round. A fit's work counts all rounds so far, and only the last is `converged`.
    """
    outliers = problem.outliers(start)
    duals, used = start.duals if duals is None else duals, 0.0
    for _ in range(_MAX_ROUNDS):
        budget.check()
        fit = solve_convex(problem, work - used, budget, outliers, duals)
        duals, used, before = fit.duals, used + fit.work, outliers
        outliers = problem.outliers(fit)
        settled = not (outliers != before).any()
        yield Fit(fit.weights, fit.bias, fit.scores, duals, used, fit.converged and settled)
        if settled or not fit.converged or used >= work:
            return


def warm_up() -> None:
    solve_convex(supervised(np.eye(2), np.array([-1.0, 1.0]), 1.0), _SLICE, UNLIMITED)
