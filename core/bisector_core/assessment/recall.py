"""The test that screening has found a given share of a class.

Each run of latest items is treated as a random draw from what was left when it began. A ranking that is better than
random finds more than such a draw would, so random order is the worst case.
"""

import math
from fractions import Fraction

import numpy as np
from scipy.special import betainc

from bisector_core.data import Mask

CONFIDENCE = 0.95


def fewest_missing(found: int, recall: float) -> int:
    """The least number of items that would have to be left for `found` to fall short of `recall`."""
    return math.floor(found / Fraction(str(recall))) - found + 1


def chance_of_shortfall(hits: Mask, missing: int, unread: int) -> float:
    """The p-value of "`missing` or more of the `unread` items are hits", given the latest `hits` in the order read.

    It allows for being asked after every label: in random order it falls to 0.05 too early in under 5% of runs.
    """
    if missing > unread:
        return 0.0
    # Of the runs with k hits, only the longest can give the least p-value.
    lengths = np.append(np.flatnonzero(hits[::-1]), len(hits))
    # The chance that at least `missing` of k + `missing` hits fall after the run.
    chances = betainc(missing, np.arange(1, len(lengths) + 1), unread / (unread + lengths))
    # The least of many p-values, looked at many times, is no p-value: as it stands it stops early in up to a fifth of
    # random orders. The more items may be missing, the more runs and looks come close to stopping.
    return min(1.0, float(chances.min()) * 2.5 * math.sqrt(missing))
