"""Few explicit features, in which a version space is narrow enough to force labels."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bisector_core.data import Floats
from bisector_core.features.points import Points
from bisector_core.features.space import Space

MAX_FEATURES = 128


def exact_features(space: Space, points: Points) -> Floats | None:
    """Features whose hyperplanes are just the kernel's: the input's own or their monomials. None if too many."""
    fixed: Any = space
    polynomial = getattr(space, "kind", None) == "polynomial"
    if not (space.linear or polynomial):
        return None
    rows = space.features(points)
    width = rows.shape[1]
    degrees = [1] if space.linear else range(1 if fixed.coef0 else fixed.degree, fixed.degree + 1)
    if sum(math.comb(width + degree - 1, degree) for degree in degrees) > MAX_FEATURES:
        return None
    rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)
    if space.linear:
        return np.asarray(rows)
    terms = [term for degree in degrees for term in itertools.combinations_with_replacement(range(width), degree)]
    return np.column_stack([rows[:, term].prod(axis=1) for term in terms])


@dataclass(frozen=True, slots=True, eq=False)
class Components:
    """The leading principal components of a kernel, found on some `landmarks`."""

    space: Space
    landmarks: Points
    axes: Floats

    @classmethod
    def fit(cls, space: Space, landmarks: Points, rank: int) -> "Components":
        gram = space.gram(landmarks, landmarks).astype(np.float64)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(gram)
        kept = np.flatnonzero(values > max(1e-6 * values[-1], 1e-12))[::-1][:rank]
        return cls(space, landmarks, vectors[:, kept] / np.sqrt(values[kept]))

    def features(self, points: Points) -> Floats:
        """(n, rank) or narrower, the largest component first."""
        return np.asarray(self.space.gram(points, self.landmarks) @ self.axes)
