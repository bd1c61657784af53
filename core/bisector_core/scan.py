"""Finds the items of a whole pool that are nearest a linear model's boundaries, in at most one pass."""

from typing import cast

import numpy as np

from bisector_core.budget import Budget
from bisector_core.data import Floats, Mask, Matrix, Pool, Rows
from bisector_core.features.encoded import EncodedPool
from bisector_core.features.fixed import FixedSpace
from bisector_core.features.points import combine, inner
from bisector_core.models.machine import Machine
from bisector_core.strategies.simple_margin import gaps, smallest

# The pass is in float32, so a few more than were asked for go on to be ranked in float64.
_SPARE = 8
_BLOCK_VALUES = 1 << 20


def nearest(machine: Machine, pool: Pool, encoded: EncodedPool, available: Mask, count: int, budget: Budget) -> Rows:
    """Sorted, available rows that include the `count` nearest."""
    weights, bias = _linear_form(machine)
    weights, bias = weights.astype(np.float32), bias.astype(np.float32)
    distances, size = np.empty(len(pool), np.float32), max(1, _BLOCK_VALUES // len(bias))
    for first, rows in encoded.screens(pool, budget):
        for start in range(0, rows.shape[0], size):
            block = rows if size >= rows.shape[0] else rows[start : start + size]
            distances[first + start :][: block.shape[0]] = gaps(
                inner(block, weights) + bias, machine.problems.multi_label
            )
    distances[~available] = np.inf
    rows = smallest(distances, min(count + _SPARE, len(pool)))
    return np.sort(rows[available[rows]])


def _linear_form(machine: Machine) -> tuple[Matrix, Floats]:
    space = cast(FixedSpace, machine.space)
    weights = combine(machine.coefficients, space.features(machine.basis.points))
    bias = machine.coefficients.sum(axis=0)
    if machine.base is not None:
        base, positives = machine.base.decision, machine.problems.positives
        bias = bias + base.bias[positives]
        if base.weights is not None:
            weights = weights + base.weights[positives]
        if base.support is not None and base.coefficients is not None:
            weights = weights + combine(base.coefficients[:, positives], space.features(base.support))
    return space.on_screen(weights, bias)
