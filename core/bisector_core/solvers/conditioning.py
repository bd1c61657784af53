"""A kernel in the form that the free-bias solvers expect. Such an SVM is blind to where the origin lies."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigvalsh

from bisector_core.data import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Conditioned:
    """`gram` is K, centred by its row `means`, over `scale`, plus `shift` on the diagonal to make it semi-definite."""

    gram: Floats
    means: Floats
    scale: float
    shift: float


def condition(gram: Floats, definite: bool) -> Conditioned:
    means = gram.mean(axis=0, dtype=np.float64)
    centred = gram - means
    centred -= (means - means.mean())[:, None]
    scale = float(np.abs(centred.diagonal()).mean())
    if scale <= 1e-13 * float(np.abs(means).max()):
        # The items coincide, and all that is left of the kernel is rounding.
        centred, scale = np.zeros_like(centred), 1.0
    centred /= scale
    shift = 0.0 if definite else max(-float(eigvalsh(centred, subset_by_index=(0, 0))[0]) - 1e-10, 0.0) * 1.01
    centred[np.diag_indices(len(centred))] += shift
    return Conditioned(np.ascontiguousarray(centred), means, scale, shift)
