"""A weighted sum of views as one kernel, at one matrix product for all the dense linear ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from bisector_core.data import Floats, Matrix
from bisector_core.features.points import Points, inner, squared_norms
from bisector_core.features.views import View

# This many kernel values stay in the processor's cache.
_BLOCK_VALUES = 2**16


class Mixture:
    """Its points have a part for the dense linear views, one for the sparse ones, and one a radial space.

    A radial part ends in two more columns, 1 and −‖x‖² / 2, so that swapping those in one factor makes the product
    −‖a − b‖² / 2.
    """

    def __init__(self, example: Sequence[View], weights: Mapping[str, float]) -> None:
        """Views that have no weight are left out."""
        self.weights = {view.name: weights[view.name] for view in example if view.name in weights}
        used = {at: view for at, view in enumerate(example) if view.name in weights}
        dense = [at for at, view in used.items() if not view.gamma and isinstance(view.rows, np.ndarray)]
        sparse = [at for at, view in used.items() if not isinstance(view.rows, np.ndarray)]
        self._linear = [group for group in (dense, sparse) if group]
        spaces: dict[int, list[int]] = {}
        for at, view in used.items():
            if view.gamma:
                spaces.setdefault(id(view.rows), []).append(at)
        self._radial = [group[0] for group in spaces.values()]
        self._bumps = [[(example[at].gamma, weights[example[at].name]) for at in group] for group in spaces.values()]

    def points(self, views: Sequence[View]) -> Points:
        parts = [
            _beside([views[at].rows * self.weights[views[at].name] ** 0.5 for at in group]) for group in self._linear
        ]
        for at in self._radial:
            rows = views[at].rows
            parts.append(np.column_stack([rows, np.ones(len(rows), rows.dtype), squared_norms(rows) / -2]))
        return Points(tuple(parts))

    def gram(self, a: Points, b: Points) -> Floats:
        total = self._radial_gram(a, b)
        for part in range(len(self._linear)):
            total += inner(a.parts[part], b.parts[part])
        return total

    def expand(self, points: Points, support: Points, coefficients: Floats) -> Floats:
        total = np.zeros((len(points), coefficients.shape[1]))
        for part in range(len(self._linear)):
            rows, basis = points.parts[part], support.parts[part]
            if len(points) > 4 * coefficients.shape[1]:
                total += rows @ (basis.T @ coefficients).astype(rows.dtype)
            else:
                total += inner(rows, basis) @ coefficients
        if not self._bumps:
            return total
        step = max(64, _BLOCK_VALUES // len(support))
        radial = Points(points.parts[len(self._linear) :])
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            total[block] += self._radial_gram(radial.take(block), support) @ coefficients
        return total

    def diagonal(self, points: Points) -> Floats:
        radial = np.full(
            len(points), sum(weight for bumps in self._bumps for _, weight in bumps), points.parts[0].dtype
        )
        return np.asarray(sum(map(squared_norms, points.parts[: len(self._linear)]), radial))

    def features(self, points: Points) -> Matrix:
        """The linear views side by side, or a column of zeros where none has any weight."""
        return _beside(points.parts[: len(self._linear)] or [np.zeros((len(points), 1), points.parts[0].dtype)])

    def _radial_gram(self, a: Points, b: Points) -> Floats:
        total = np.zeros((len(a), len(b)), np.result_type(a.parts[-1], b.parts[-1]))
        for part, bumps in enumerate(self._bumps, -len(self._bumps)):
            left, right = a.parts[part], b.parts[part]
            closeness = _swapped(left) @ right.T if len(left) < len(right) else left @ _swapped(right).T

            for gamma, weight in bumps:
                bump = closeness * (2 * gamma)
                np.exp(bump, out=bump)
                bump *= weight
                total += bump
        return total


def _swapped(rows: Floats) -> Floats:
    swapped = rows.copy()
    swapped[:, -2:] = rows[:, :-3:-1]
    return swapped


def _beside(matrices: Sequence[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.hstack(matrices)
    return sp.hstack([sp.csr_array(matrix) for matrix in matrices], format="csr")
