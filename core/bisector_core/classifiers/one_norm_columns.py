"""The variables of the 1-norm classifiers, and their defaults.

Under a linear kernel they are the weights of the features. Under another they are the coefficients of the kernel at
each training item, whose 1-norm then counts support vectors rather than features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bisector_core.data import Matrix, Rows
from bisector_core.models.classifier import Hyperplane, Training
from bisector_core.solvers.one_norm import Solution

_COST = 10.0
_SECONDS = 10.0


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """A `matrix` with a row for each training item, and the cost of slack that goes with its scale."""

    matrix: Matrix
    cost: float
    # What the values were divided by, as HiGHS ignores tiny ones and refuses huge ones.
    scale: float
    # Which of the sparse features the columns are.
    used: Rows | None


def columns_of(training: Training) -> Columns:
    if "columns" not in training.memory:
        matrix, used = training.space.features(training.points) if training.space.linear else training.gram, None
        if sparse.issparse(matrix):
            used, renumbered = np.unique(matrix.indices, return_inverse=True)
            matrix = sparse.csr_array((matrix.data, renumbered, matrix.indptr), (matrix.shape[0], len(used)))
        scale = float(abs(matrix).max()) if matrix.size else 0.0
        scale = scale or 1.0
        cost = _COST if training.model.c is None else training.model.c * scale
        training.memory["columns"] = Columns(sparse.csr_array(matrix / scale), cost, scale, used)
    columns: Columns = training.memory["columns"]
    return columns


def seconds_for_one(training: Training) -> float:
    """The time limit covers all of a fit's one-against-rest problems."""
    return (training.model.time_limit_seconds or _SECONDS) / training.problems


def hyperplane(training: Training, solution: Solution, notes: Sequence[str]) -> Hyperplane:
    columns = columns_of(training)
    values = solution.weights / columns.scale
    if not training.space.linear:
        return Hyperplane(solution.bias, coefficients=values, notes=notes)
    if columns.used is None:
        return Hyperplane(solution.bias, weights=values[None], notes=notes)
    kept, width = np.flatnonzero(values), training.space.features(training.points).shape[1]
    weights = sparse.csr_array((values[kept], columns.used[kept], [0, len(kept)]), (1, width))
    return Hyperplane(solution.bias, weights=weights, notes=notes)
