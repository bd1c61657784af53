"""The hyperplanes of the version space's sub-regions, and the one among them with the least maximum regret."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from bisector_core.budget import Budget
from bisector_core.data import Floats, Rows
from bisector_core.errors import Interrupted
from bisector_core.solvers.cccp import Problem, cccp_rounds, solve_convex, without_unlabelled

# Positions among the unlabelled items, and a sign for each.
Labelling: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]

# What the calls around one solve cost, in multiply-adds.
_OVERHEAD = 2e5
# Bounds the memory of all the solutions, whatever the work allows.
_MOST_SCORES = 8_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Regions:
    """Each labelling's solution of Problem 4.6, as in `cccp.Fit`. `complete` is False if they are only a sample."""

    labellings: list[Labelling]
    weights: list[Floats]
    scores: list[Floats]
    complete: bool


def solve_regions(
    problem: Problem,
    undetermined: Rows,
    k: int,
    feasible: Callable[[Labelling], bool],
    work: float,
    rng: np.random.Generator,
    budget: Budget,
) -> Regions:
    """Solve the transductive `problem` again for each feasible labelling of each k of the `undetermined` items.

    The order is random, so whatever is done when the work or the time runs out is a fair sample.
    """
    parent = solve_convex(without_unlabelled(problem), work, budget)
    *_, parent_fit = cccp_rounds(replace(problem, balance=parent.scores[-1]), parent, work, budget)
    most = _MOST_SCORES // len(problem.gram)
    enumerable = math.comb(len(undetermined), k) * 2**k <= 4 * min(work / _OVERHEAD, most)
    labellings = _all(undetermined, k, rng) if enumerable else _drawn(undetermined, k, feasible, rng)
    regions = Regions([], [], [], complete=False)
    for labelling in labellings:
        if regions.labellings and (work <= 0 or len(regions.labellings) >= most):
            return regions
        work -= _OVERHEAD * k / 4
        if not feasible(labelling):
            continue
        child = with_labels(problem, labelling)
        try:
            start = solve_convex(without_unlabelled(child), max(work, 1e7), budget, duals=parent.duals)
            balanced = replace(child, balance=start.scores[-1])
            *_, fit = cccp_rounds(balanced, start, max(work, 1e7), budget, parent_fit.duals)
        except Interrupted:
            if not regions.labellings:
                raise
            return regions
        work -= start.work + fit.work + _OVERHEAD
        regions.labellings.append(labelling)
        regions.weights.append(fit.weights)
        regions.scores.append(fit.scores)
    return replace(regions, complete=True)


def with_labels(problem: Problem, labelling: Labelling) -> Problem:
    """A transductive problem in which some more items are labelled, at the cost of the first label."""
    others = len(problem.items) - len(problem.gram) + 1
    labelled = len(problem.items) - 2 * others
    costs, flats = problem.costs.copy(), problem.flats.copy()
    for item, sign in zip(*labelling, strict=True):
        kept, dropped = (labelled + item + others * (sign == side) for side in (1, -1))
        costs[kept], flats[kept], costs[dropped] = costs[0], -np.inf, 0
    return replace(problem, costs=costs, flats=flats)


def least_regret(regions: Regions, unlabelled: slice, by_inconsistency: bool) -> int:
    """The region whose hyperplane has the smallest largest distance ‖w − w′‖ to another.

    `by_inconsistency` first minimises the largest number of `unlabelled` items that another labels differently.
    A few far-out hyperplanes bound the regrets of all the rest from below, so only some are compared with all.
    """
    weights, scores = np.array(regions.weights), np.array(regions.scores)
    sides = scores[:, unlabelled] > 0
    # w·w′ = βᵀKβ′, and Kβ′ differs from the scores by a constant, which Σβ = 0 cancels.
    norms = np.einsum("ij,ij->i", weights, scores)

    def regrets(region: int) -> Floats:
        distances = norms + norms[region] - 2 * (scores @ weights[region])
        return np.array([distances, (sides != sides[region]).sum(axis=1)] if by_inconsistency else [distances])

    bounds, exact = regrets(0), set()
    while (best := int(np.lexsort(bounds)[0])) not in exact:
        exact.add(best)
        own = regrets(best)
        for farthest in own.argmax(axis=1):
            bounds = np.maximum(bounds, regrets(farthest))
        bounds[:, best] = own.max(axis=1)
    return best


def _all(undetermined: Rows, k: int, rng: np.random.Generator) -> Iterator[Labelling]:
    combinations = list(itertools.combinations(undetermined.tolist(), k))
    signs = list(itertools.product((-1, 1), repeat=k))
    for index in rng.permutation(len(combinations) * len(signs)).tolist():
        yield combinations[index // len(signs)], signs[index % len(signs)]


def _drawn(
    undetermined: Rows, k: int, feasible: Callable[[Labelling], bool], rng: np.random.Generator
) -> Iterator[Labelling]:
    """Endless random combinations. Most labellings of many items are infeasible, so each grows one sign at a time."""
    while True:
        items, signs = tuple(rng.choice(undetermined, k, replace=False).tolist()), tuple[int, ...]()
        for size, sign in enumerate(rng.choice((-1, 1), k).tolist(), start=1):
            signs += (sign if feasible((items[:size], (*signs, sign))) else -sign,)
        yield items, signs
