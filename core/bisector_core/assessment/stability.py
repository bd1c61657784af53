"""How far two models agree, beyond what their class frequencies alone would give."""

import numpy as np

from bisector_core.data import Mask


def stability(before: Mask, after: Mask) -> float:
    """Cohen's kappa of two predictions (n, classes), held between 0 and 1.

    One disagreement is added, so that agreeing on a class too rare to show in the sample is no evidence.
    """
    first, second = before.sum(0), after.sum(0)
    by_chance = (first + second - 2 * first * second / len(before)).sum()
    return float(1 - min(1, (np.count_nonzero(before != after) + 2) / max(by_chance, 1)))
