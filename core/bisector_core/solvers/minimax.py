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
from bisector_core.solvers.cccp import Fit, Problem, cccp_rounds, solve_convex, without_unlabelled

# Positions among the unlabelled items, and a sign for each.
Labelling: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]

# What the calls around one solve cost, in multiply-adds.
_OVERHEAD = 2e5


@dataclass(frozen=True, slots=True, eq=False)
class Regions:
    """The solution of Problem 4.6 for each labelling. `complete` is False if they are only a sample of all."""

    labellings: list[Labelling]
    fits: list[Fit]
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
    enumerable = math.comb(len(undetermined), k) * 2**k * _OVERHEAD <= 4 * work
    labellings = _all(undetermined, k, rng) if enumerable else _drawn(undetermined, k, feasible, rng)
    regions = Regions([], [], complete=False)
    for labelling in labellings:
        if work <= 0 and regions.fits:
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
            if not regions.fits:
                raise
            return regions
        work -= start.work + fit.work + _OVERHEAD
        regions.labellings.append(labelling)
        regions.fits.append(fit)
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


def least_regret(fits: list[Fit], unlabelled: slice, by_inconsistency: bool) -> int:
    """The fit whose largest distance ‖w − w′‖ to another is smallest.

    `by_inconsistency` first minimises the largest number of `unlabelled` items that another fit labels differently.
    """
    scores = np.array([fit.scores for fit in fits])
    contenders = np.arange(len(fits))
    if by_inconsistency:
        sides, inverse = np.unique(scores[:, unlabelled] > 0, axis=0, return_inverse=True)
        bits = sides.astype(np.float32)
        worst = _farthest(bits, bits, np.arange(len(bits)))[inverse]
        contenders = np.flatnonzero(worst == worst.min())
    # w·w′ = βᵀKβ′, and Kβ′ is the scores without the bias.
    weights, products = np.array([fit.weights for fit in fits]), scores - [[fit.bias] for fit in fits]
    return int(contenders[np.argmin(_farthest(weights, products, contenders))])


def _farthest(left: Floats, right: Floats, rows: Rows) -> Floats:
    """The largest squared distance from each of `rows` to any row, where left·rightᵀ is their Gram matrix."""
    norms = np.einsum("ij,ij->i", left, right)
    blocks = np.array_split(rows, -(-len(rows) // 128))
    return np.concatenate([norms[block] + (norms - (2 * left[block]) @ right.T).max(axis=1) for block in blocks])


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
