"""Hyperplanes drawn uniformly from the version space, by a billiard walk that needs only the kernel.

A Gaussian w has a uniform direction, and its margins yᵢ·f(xᵢ) on the labelled items are N(0, Q). The version space is
where all are positive. A ball that moves on ellipses and bounces off those walls samples that law exactly.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Floats
from bisector_core.solvers.compiled import compiled

_BURN_IN = 8


class Committee:
    """`size` hyperplanes that fit the `signs` (l,) under `gram` (l, l), K + 1 + λI with lower Cholesky `factor`.

    The walk starts from the SVM with dual weights `alphas`. `mixed` is False if the work cut some of its legs short.
    """

    def __init__(
        self,
        gram: Floats,
        factor: Floats,
        signs: Floats,
        alphas: Floats,
        size: int,
        work: float,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        q = np.ascontiguousarray(gram * np.outer(signs, signs))
        self._signs, self._factor, self.mixed = signs, factor * np.outer(signs, signs), True
        # A typical draw has ‖w‖² = l.
        margins = np.maximum(q @ alphas, 1) * np.sqrt(len(q) / alphas.sum())
        bounces = max(int(work / ((size + _BURN_IN) * (4 * len(q) + 20))), 20)
        draws = []
        for velocity in rng.standard_normal((size + _BURN_IN, len(q))) @ self._factor.T:
            self.mixed &= _travel(q, margins, velocity, bounces)
            draws.append(margins.copy())
            if budget.spent and len(draws) > 1:
                self.mixed = False
                break
        self._members = solve_triangular(self._factor, np.array(draws[-size:]).T, lower=True)

    def votes(self, cross: Floats, diagonal: Floats) -> Floats:
        """The chance (u, members) that each member calls an item positive, given K + 1 as `cross` and `diagonal`.

        The labels fix w only within their span. Its other part stays Gaussian, and is integrated out here.
        """
        inside = solve_triangular(self._factor, (cross * self._signs).T, lower=True, check_finite=False)
        spread = np.sqrt(np.maximum(diagonal - np.einsum("ij,ij->j", inside, inside), 1e-12))
        return np.asarray(ndtr(inside.T @ self._members / spread[:, None]))


def warm_up() -> None:
    Committee(np.eye(2), np.eye(2), np.ones(2), np.ones(2), 2, 1e3, np.random.default_rng(0), UNLIMITED)


@compiled
def _travel(q: Floats, margins: Floats, velocity: Floats, bounces: int) -> bool:
    """Move `margins` for a quarter turn, which would make them independent of the start were there no walls."""
    left = np.pi / 2
    for bounce in range(bounces + 1):
        wall, nearest = -1, 0.0
        for i in range(len(margins)):
            if -velocity[i] > nearest * margins[i]:
                wall, nearest = i, -velocity[i] / max(margins[i], 1e-300)
        angle = np.arctan2(1.0, nearest)
        arrived = angle >= left
        angle = left if arrived else angle / 2 if bounce == bounces else angle
        cos, sin = np.cos(angle), np.sin(angle)
        for i in range(len(margins)):
            margins[i], velocity[i] = (
                max(cos * margins[i] + sin * velocity[i], 0.0),
                cos * velocity[i] - sin * margins[i],
            )
        if arrived:
            return True
        left -= angle
        factor = 2 * velocity[wall] / q[wall, wall]
        for i in range(len(margins)):
            velocity[i] -= factor * q[wall, i]
    return False
