"""The few thousand items of a large pool that rounds look at, and the search of the whole pool that finds them."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve

from bisector_core.budget import Budget
from bisector_core.data import Arrays, Floats, Mask, Matrix, Rows
from bisector_core.features.encoded import BLOCK
from bisector_core.features.points import Points, combine, inner
from bisector_core.fitting import Fitting
from bisector_core.models.candidates import Candidates
from bisector_core.models.machine import Machine
from bisector_core.sampling import draw, generator, sample, stratified
from bisector_core.strategies.registry import strategy_named
from bisector_core.strategies.simple_margin import gaps, smallest

# The bounds on each half of the working set, and the items that it wants for each boundary.
_LEAST, _MOST, _PER_PROBLEM = 512, 2048, 100
# It must also last until the next renewal, which comes later as the labels grow, up to a point.
_PER_LABEL, _LASTING = 2, 1024
# Up to this many items and numbers, the model itself scores them all. Past that, a linear stand-in sifts them first.
_SCORED_ITEMS, _SCORED_ENTRIES = 32_768, 1 << 24
_STAND_IN_ITEMS, _STAND_IN_NOISE = 384, 0.1
# The most values that one sift may compute.
_SIFT_VALUES = 1 << 25


def renew(fitting: Fitting, budget: Budget) -> Arrays:
    """The items of highest priority among all the unlabelled ones, and a fresh uniform sample."""
    snapshot = fitting.snapshot
    rng = generator(snapshot.settings, "working set", len(snapshot.labels))
    unlabelled = np.ones(len(snapshot.pool), bool)
    unlabelled[snapshot.labels.rows] = False
    lasting = min(_PER_LABEL * len(snapshot.labels), _LASTING)
    half = min(max(_PER_PROBLEM * len(fitting.machine(budget).problems), lasting, _LEAST), _MOST)
    sampled = sample(len(snapshot.pool), half, rng)
    rows = np.union1d(sampled, shortlist(fitting, unlabelled, half, sampled, rng, budget))
    fitting.encoded.keep("next working set", rows, budget)
    return {"rows": rows, "sampled": np.isin(rows, sampled)}


def shortlist(
    fitting: Fitting, eligible: Mask, count: int, sampled: Rows, rng: np.random.Generator, budget: Budget
) -> Rows:
    """At most `count` eligible rows, highest priority first. The rows `sampled` are a sorted uniform sample."""
    machine, inputs = fitting.machine(budget), fitting.snapshot.pool.inputs
    if not len(machine.problems):
        return rng.permutation(draw(eligible, count, rng))
    rank = _ranking(fitting, machine)
    entries = inputs.vectors.size if isinstance(inputs.vectors, np.ndarray) else 0
    if len(inputs) <= _SCORED_ITEMS and entries <= _SCORED_ENTRIES:
        rows = np.arange(len(inputs))
    else:
        last = fitting.snapshot.working_set
        known = sampled if last is None else np.union1d(sampled, last.arrays["rows"])
        fitting.encoded.keep("known", known, budget)
        sifted = _sift(fitting, machine, rank, eligible, max(count, _LASTING) * 3 // 2, sampled, rng, budget)
        rows = np.union1d(known, sifted)
    points = fitting.encoded.keep("scored", rows, budget)
    own = getattr(strategy_named(fitting.snapshot.settings.strategy), "distances", None)

    def adapted(some: Rows) -> Points:
        return machine.space.adapt(points.take(rows.searchsorted(some)))

    ranks, runs = np.empty(len(rows)), -(-len(rows) // BLOCK)
    for run in range(runs):
        budget.check()
        # Interleaved, so that each run has its share of the uniform sample.
        places = np.arange(run, len(rows), runs)
        uniform = np.isin(rows[places], sampled) | (len(rows) == len(inputs))
        candidates = Candidates(machine, rows[places], adapted, uniform)
        ranks[places] = rank(machine.values(candidates.points)) if own is None else own(candidates)
    places = np.flatnonzero(eligible[rows])
    return rows[places[smallest(ranks[places], min(count, len(places)))]] if len(places) else places


def _ranking(fitting: Fitting, machine: Machine) -> Callable[[Floats], Floats]:
    """From decision values to ranks: the lowest come first."""
    settings, labels = fitting.snapshot.settings, fitting.snapshot.labels
    priority = getattr(strategy_named(settings.strategy), "priority", None)
    if priority is None:
        return lambda values: gaps(values, settings.multi_label)
    return lambda values: -priority(machine.problems.scores(values), labels, settings)


def _sift(
    fitting: Fitting,
    machine: Machine,
    rank: Callable[[Floats], Floats],
    eligible: Mask,
    count: int,
    known: Rows,
    rng: np.random.Generator,
    budget: Budget,
) -> Rows:
    """The eligible rows that rank best under a linear imitation of the model."""
    pool, labels, encoded = fitting.snapshot.pool, fitting.snapshot.labels, fitting.encoded
    taught = np.union1d(
        labels.rows[stratified(labels, _STAND_IN_ITEMS, rng)], known[sample(len(known), _STAND_IN_ITEMS, rng)]
    )
    weights, bias = _ridge(machine.space.screen(pool.inputs.take(taught)), machine.values(fitting.points(taught)))
    # Blocks that are passed over, where there are very many classes, get their turn in a later renewal.
    share = _SIFT_VALUES / (len(pool) * len(bias))
    ranks = np.full(len(pool), np.inf, np.float32)
    for first, values in encoded.screened(pool, weights, bias, budget, lambda: rng.random() < share):
        budget.check()
        ranks[first : first + len(values)] = np.fmin(rank(values), np.inf)
    places = np.flatnonzero(eligible)
    return places[smallest(ranks[places], min(count, len(places)))] if len(places) else places


def _ridge(rows: Matrix, targets: Floats) -> tuple[Matrix, Floats]:
    """Weights (p, width) and biases of a ridge regression, with dense columns standardised."""
    rows, centre, scales = rows.astype(np.float64), None, None
    if isinstance(rows, np.ndarray):
        centre, scales = rows.mean(axis=0), rows.std(axis=0)
        scales[scales < 1e-20] = np.inf
        rows = (rows - centre) / scales
    gram = inner(rows, rows)
    size = gram.diagonal().mean() or 1.0
    coefficients = solve(gram / size + 1 + _STAND_IN_NOISE * np.eye(len(gram)), targets, assume_a="pos")
    weights, bias = combine(coefficients / size, rows), coefficients.sum(axis=0)
    if centre is not None:
        weights = weights / scales
        bias -= weights @ centre
    return weights.astype(np.float32), bias.astype(np.float32)
