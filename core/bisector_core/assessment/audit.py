"""The random sample of the pool on which accuracy is measured.

Each item has a fixed random rank, and audits take the lowest ranks not yet labelled. Any start of that order is a
uniform sample of the pool as it is now, however items were added or removed, and whoever labelled them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector_core.data import Mask, Rows

FEWEST = 20
MOST_UNANSWERED = 0.2


def audit_order(seed: int, serials: NDArray[np.integer[Any]]) -> Rows:
    """The pool's rows in the order of their audits. `serials` (n,) are distinct, and each stays with its item."""
    # SplitMix64, so that an item's rank depends on no other item and on no library's generator.
    ranks = (serials.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        ranks = (ranks ^ (ranks >> np.uint64(shift))) * np.uint64(factor)
    return np.argsort(ranks)


@dataclass(frozen=True, slots=True, eq=False)
class Audit:
    """The labelled `rows` of a uniform sample, and the share of that sample that is skipped, tied or still open."""

    rows: Rows
    unanswered: float


def audit_sample(order: Rows, labelled: Mask) -> Audit | None:
    """The start of `order` that promises the narrowest interval, or None while none is long and complete enough."""
    answered = labelled[order[: 2 * np.count_nonzero(labelled)]]
    counts = np.cumsum(answered)
    unanswered = 1 - counts / np.arange(1, len(counts) + 1)
    usable = np.flatnonzero((counts >= FEWEST) & (unanswered <= MOST_UNANSWERED))
    if not len(usable):
        return None
    end = usable[np.argmin(unanswered[usable] + counts[usable] ** -0.5)] + 1
    return Audit(order[:end][answered[:end]], float(unanswered[end - 1]))
