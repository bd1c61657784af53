"""Where to divide the classes. A score of zero suits classes of equal size, and all but hides a rare one."""

from collections.abc import Callable

import numpy as np

from bisector_core.data import Floats, Mask

# A threshold goes at most this share of the way to the midpoint. All the way, it can sink into the bulk of the pool.
_MOST_LEAN, _STEEPNESS = 0.75, 1.6


def midpoints(held_out: Floats, members: Mask) -> Floats:
    """Halfway between the mean held-out score of each class's own labels and that of the others, (classes,).

    Each mean takes in one score of zero, since a class's first label can't be predicted without itself.
    """
    counts, scores = members.sum(axis=0), held_out.clip(-1, 1)
    own = (scores * members).sum(axis=0)
    others = scores.sum(axis=0) - own
    return np.asarray((own / (counts + 1) + others / (len(members) - counts + 1)) / 2 * (counts > 0))


def lean(held_out: Floats, members: Mask) -> Floats:
    """What to take from the scores of a class that stands against one other, or by itself, (classes,).

    Unseen items of a rare class score far below its labelled ones, which the held-out scores show. A midpoint near
    zero is mostly noise, and counts for little.
    """
    middle = midpoints(held_out, members)
    return np.asarray(middle * np.minimum(_STEEPNESS * np.abs(middle), _MOST_LEAN))


def balance(reference: Callable[[], Floats], seen: Mask) -> Floats:
    """What to take from the scores of many classes. One against the rest favours those that got the most labels."""
    offsets = np.zeros(len(seen))
    if np.count_nonzero(seen) > 2:
        means = reference().mean(axis=0)[seen]
        offsets[seen] = (means - means.max()) / 2
    return offsets
