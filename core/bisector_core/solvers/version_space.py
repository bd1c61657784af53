"""The hyperplanes that fit all labels, in explicit features: whether there are any, and which labels they force.

With zᵢ = yᵢ(xᵢ, 1), an item x is forced positive exactly when (x, 1) lies in the cone of the zᵢ. One test settles many
items. "Outside" yields a hyperplane on the edge of the version space, which shows a possible label for every item;
"inside" yields a basis, whose cone holds other items too.
"""

import numpy as np
from numpy.typing import NDArray

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Floats
from bisector_core.solvers.compiled import compiled
from bisector_core.solvers.cone import TOLERANCE, in_basis, project
from bisector_core.solvers.vectors import dot

# What is known of an item, as bits.
CAN_BE_NEGATIVE, CAN_BE_POSITIVE, FORCED = 1, 2, 4
OPEN = CAN_BE_NEGATIVE | CAN_BE_POSITIVE

# Multiply-adds between two looks at the deadline.
_SLICE = 2e7


def lift(features: Floats, labelled: int) -> Floats:
    """Unit vectors along (x, 1), for `features` (n, d) of which the first are `labelled`.

    Standardising the columns changes no answer, and keeps the angles between the vectors measurable.
    """
    varying = features[:, np.ptp(features, axis=0) > 0]
    centred = varying - varying[:labelled].mean(axis=0)
    alike = np.ptp(varying[:labelled], axis=0) == 0
    spread = np.where(alike, np.abs(centred).mean(axis=0), np.abs(centred[:labelled]).mean(axis=0))
    points = np.column_stack([centred / spread, np.ones(len(features))])
    return np.ascontiguousarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def separable(constraints: Floats) -> bool:
    """Whether some w has w·z ≥ 1 for all the unit `constraints` z (l, d): so it is unless a mix of them is zero."""
    width = constraints.shape[1] + 1
    generators = np.full((len(constraints), width), 0.5**0.5)
    generators[:, :-1] *= constraints
    target = np.zeros(width)
    target[-1] = 1
    size, _ = project(generators, target, np.empty((width, width)), np.empty((width, width)), np.empty(width))
    return bool(size < 0)


def forced_signs(constraints: Floats, points: Floats, work: float, budget: Budget) -> NDArray[np.int8]:
    """+1 or −1 where separable `constraints` force one of the lifted `points`, else 0.

    If the work or the time runs out, the result covers only the first points.
    """
    known = np.zeros(len(points), np.uint8)
    no_record = np.empty((0, 2, 0), np.uint64)
    done = 0
    while done < len(points) and (done == 0 or (work > 0 and not budget.spent)):
        done, _, _, used = settle(constraints, points, known, 0, no_record, 0)
        work -= used
    signs = np.where(known & CAN_BE_POSITIVE, 1, -1) * ((known & FORCED) > 0)
    return np.asarray(signs[:done], np.int8)


def warm_up() -> None:
    separable(np.eye(2))
    forced_signs(np.eye(2), np.eye(2), _SLICE, UNLIMITED)


@compiled
def settle(
    constraints: Floats, points: Floats, known: NDArray[np.uint8], needed: int, record: NDArray[np.uint64], stored: int
) -> tuple[int, int, int, float]:
    """Test points, for one slice of work, until each is `OPEN` or `FORCED`, or fewer than `needed` can be forced.

    Each hyperplane found goes into the ring `record` (capacity, 2, words), of which `stored` were written so far, as
    the bit sets of the points on its two sides. Returns how many leading points are settled, how many points may
    still be forced, the new `stored`, and the work done.
    """
    count, width = points.shape
    frame, duals = np.empty((width, width)), np.empty((width, width))
    target, normal = np.empty(width), np.empty(width)
    possible, used = 0, 0.0
    for j in range(count):
        possible += known[j] != OPEN
    for item in range(count):
        while known[item] < OPEN:
            if possible < needed or used > _SLICE:
                return item, possible, stored, used
            sign, shown = (-1.0, CAN_BE_NEGATIVE) if known[item] == CAN_BE_NEGATIVE else (1.0, CAN_BE_POSITIVE)
            for i in range(width):
                target[i] = sign * points[item, i]
            size, spent = project(constraints, target, frame, duals, normal)
            used += spent
            if size >= 0:
                known[item] = FORCED | shown
                for j in range(item + 1, count):
                    if known[j] == shown or known[j] == 0:
                        used += 4 * width
                        if in_basis(points[j], sign, size, frame, duals):
                            known[j] = FORCED | shown
                continue
            known[item] |= OPEN - shown
            possible -= known[item] == OPEN
            slot = stored % max(len(record), 1)
            if len(record):
                stored += 1
                for word in range(record.shape[2]):
                    record[slot, 0, word] = record[slot, 1, word] = 0
            for j in range(0 if len(record) else item + 1, count):
                if known[j] >= OPEN and not len(record):
                    continue
                used += width + 4
                value = dot(points[j], normal)
                if abs(value) > TOLERANCE:
                    side = 1 if value > 0 else 0
                    if len(record):
                        record[slot, side, j >> 6] |= np.uint64(1) << np.uint64(j & 63)
                    if known[j] < OPEN:
                        known[j] |= 1 << side
                        possible -= known[j] == OPEN
    return count, possible, stored, used
