"""The items whose label, either way, forces the most others, found without testing all pairs.

Every hyperplane met on the way shows which labels can occur together, for all pairs at once. The pairs not yet seen
bound an item's count from above, so most items are ruled out before any test of their own.
"""

import bisect
import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Floats, Rows
from bisector_core.solvers.compiled import compiled
from bisector_core.solvers.version_space import CAN_BE_NEGATIVE, CAN_BE_POSITIVE, OPEN, settle

_HYPERPLANES_KEPT = 4096
# An item whose bound is within this share of the best is tested at once, which spares the queue most of its turnover.
_NEARLY_BEST = 0.9


@dataclass(frozen=True, slots=True, eq=False)
class Pruners:
    """Positions of items, best first, and how many others each is sure to force, which is at least one."""

    best: Rows
    counts: Rows
    # False if the work or the time ran out, so that a better item may exist.
    exact: bool


def best_pruners(
    constraints: Floats, points: Floats, eligible: Rows, count: int, work: float, budget: Budget
) -> Pruners:
    """The `count` `eligible` items with the largest gᵢ = min(ūᵢ⁺, ūᵢ⁻), and all that tie with the last of them.

    The lifted `points` (u, d) are undetermined under the separable `constraints`.
    """
    record = np.zeros((_HYPERPLANES_KEPT, 2, -(-len(points) // 64)), np.uint64)
    known = np.zeros((2, len(points)), np.uint8)
    extended = np.vstack([constraints, points[:1]])
    _, _, stored, _ = settle(constraints, points, known[0], 0, record, 0)
    # Counts here include the item itself, which its own label always forces.
    finished: list[tuple[int, int]] = []
    needed, exact = 2, True
    queue = [(-len(points), item) for item in sorted(eligible.tolist())]
    while exact and queue and -queue[0][0] >= needed:
        _, item = heapq.heappop(queue)
        bounds = list(_recall(record, stored, item, known))
        work -= min(stored, len(record)) * record.shape[2] / 4 + 4 * len(points)
        if queue and needed <= min(bounds) < -_NEARLY_BEST * queue[0][0] and finished:
            heapq.heappush(queue, (-min(bounds), item))
            continue
        for side in (0, 1) if bounds[0] <= bounds[1] else (1, 0):
            extended[-1], done = points[item] if side else -points[item], 0
            while done < len(points) and min(bounds) >= needed and (exact := work > 0 and not budget.spent):
                done, bounds[side], stored, used = settle(extended, points, known[side], needed, record, stored)
                work -= used
        if exact and min(bounds) >= needed:
            bisect.insort(finished, (-min(bounds), item))
            if len(finished) >= count:
                needed = -finished[count - 1][0]
    kept = np.array([entry for entry in finished if -entry[0] >= needed], np.intp).reshape(-1, 2)
    return Pruners(kept[:, 1], -kept[:, 0] - 1, exact)


def warm_up() -> None:
    best_pruners(np.eye(3)[:1], np.eye(3)[1:], np.arange(2), 1, 1e6, UNLIMITED)


@compiled
def _recall(record: NDArray[np.uint64], stored: int, item: int, known: NDArray[np.uint8]) -> tuple[int, int]:
    """Fill `known` (2, u) with what the hyperplanes on record show for each label of `item`; bound its two counts."""
    words = record.shape[2]
    seen = np.zeros((2, 2, words), np.uint64)
    bit = np.uint64(1) << np.uint64(item & 63)
    for slot in range(min(stored, len(record))):
        for side in range(2):
            if record[slot, side, item >> 6] & bit:
                for word in range(words):
                    seen[side, 0, word] |= record[slot, 0, word]
                    seen[side, 1, word] |= record[slot, 1, word]
    negative, positive = 0, 0
    for j in range(known.shape[1]):
        bit = np.uint64(1) << np.uint64(j & 63)
        for side in range(2):
            known[side, j] = (CAN_BE_NEGATIVE if seen[side, 0, j >> 6] & bit else 0) | (
                CAN_BE_POSITIVE if seen[side, 1, j >> 6] & bit else 0
            )
        negative += known[0, j] != OPEN
        positive += known[1, j] != OPEN
    return negative, positive
