"""Fitted decision functions, as plain arrays."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bisector_core.arrays import load_matrix, matrix_arrays, nest, section
from bisector_core.data import Arrays, Floats, Mask, Matrix, Rows
from bisector_core.features.points import Points, inner
from bisector_core.features.space import Space

_FEW_POINTS = 16


def quickest(space: Space, points: Points) -> Points:
    """The points in the precision to score them in.

    That is float32 for many of them under the adaptive kernel, whose noise hides the rounding.
    """
    return points if space.view_weights and len(points) > _FEW_POINTS else points.precise()


@dataclass(frozen=True, slots=True, eq=False)
class Decision:
    """p functions f(x) = Σ coefficientsᵢ k(supportᵢ, x) + weights · features(x) + bias; either sum may be missing."""

    bias: Floats
    support: Points | None = None
    # (len(support), p)
    coefficients: Floats | None = None
    # (p, width), dense or sparse.
    weights: Matrix | None = None
    notes: Sequence[str] = ()

    def values(self, space: Space, points: Points) -> Floats:
        """(n, p)"""
        values = np.zeros((len(points), len(self.bias))) + self.bias
        if self.support is not None and self.coefficients is not None and self.coefficients.size:
            # A large support is kept in float32 where that will do, and then sets the precision.
            if self.support.parts[0].dtype == np.float32:
                values += space.expand(points.rough(), self.support, self.coefficients)
            elif points.parts[0].dtype == np.float32:
                values += space.expand(points, self.support.rough(), self.coefficients.astype(np.float32))
            else:
                values += space.expand(points, self.support, self.coefficients)
        if self.weights is not None:
            values += inner(space.features(points), self.weights)
        return values

    def arrays(self) -> Arrays:
        arrays = {"bias": self.bias}
        if self.support is not None and self.coefficients is not None:
            used = np.flatnonzero(self.coefficients.any(axis=1))
            arrays["coefficients"] = self.coefficients[used]
            for number, part in enumerate(self.support.take(used).parts):
                arrays |= nest(f"support{number}", matrix_arrays(part))
        if self.weights is not None:
            arrays |= nest("weights", matrix_arrays(self.weights))
        return arrays

    @classmethod
    def load(cls, arrays: Arrays) -> "Decision":
        parts = itertools.takewhile(bool, (section(f"support{number}", arrays) for number in itertools.count()))
        support = Points(tuple(map(load_matrix, parts))) if "coefficients" in arrays else None
        weights = section("weights", arrays)
        return cls(arrays["bias"], support, arrays.get("coefficients"), load_matrix(weights) if weights else None)


@dataclass(frozen=True, slots=True, eq=False)
class Problems:
    """The p one-against-rest problems that a set of labels poses, and how their values become class scores."""

    # The class that each problem takes as positive. With just two classes seen, one problem serves both.
    positives: Rows
    # Which classes have a member (classes,).
    seen: Mask
    multi_label: bool

    @classmethod
    def posed_by(cls, members: Mask, multi_label: bool) -> "Problems":
        counts = np.bincount(np.flatnonzero(members) % max(members.shape[1], 1), minlength=members.shape[1])
        split = np.flatnonzero((counts > 0) & (counts < len(members)))
        return cls(split[1:] if len(split) == 2 and not multi_label else split, counts > 0, multi_label)

    def __len__(self) -> int:
        return len(self.positives)

    @property
    def binary(self) -> bool:
        return len(self) == 1 and not self.multi_label

    def signs(self, members: Mask) -> Floats:
        """±1, (l, p)"""
        return np.where(members[:, self.positives], 1.0, -1.0)

    def values(self, space: Space, points: Points, decision: Decision, base: Decision | None) -> Floats:
        """(n, p): `decision` has one function a problem, to which `base`, with one a class, is added."""
        points = quickest(space, points)
        values = decision.values(space, points)
        if base is not None:
            values += base.values(space, points)[:, self.positives]
        return values

    def scores(self, values: Floats) -> Floats:
        """(n, p) to (n, classes). A class of all the labels scores 1, and one of none at most −1."""
        if len(self) == len(self.seen):
            return values
        scores = np.empty((len(values), len(self.seen)), values.dtype, order="F")
        scores[:] = np.where(self.seen, 1.0, -1.0)
        if self.binary:
            scores[:, self.seen.argmax()] = -values[:, 0]
        scores[:, self.positives] = values
        if len(self) and not self.multi_label and not self.seen.all():
            scores[:, ~self.seen] = np.minimum(scores[:, self.seen].min(axis=1, keepdims=True), 0) - 1
        return scores
