"""What goes into a learner and what comes out. All of it is immutable, so heavy work can read it from any thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bisector_core.budget import Budget

Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# Positions in a pool.
Rows: TypeAlias = NDArray[np.intp]
# A C-ordered float32 ndarray, or a float32 scipy.sparse.csr_array with sorted, distinct indices.
Matrix: TypeAlias = Any
# The result of heavy work: plain arrays, never of dtype object.
Arrays: TypeAlias = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, slots=True, eq=False)
class Inputs:
    """The content of n items: texts (n,) of dtype object, vectors (n, width), or texts with dense embeddings."""

    texts: NDArray[np.object_] | None = None
    vectors: Matrix | None = None

    def __len__(self) -> int:
        part: Matrix = self.vectors if self.texts is None else self.texts
        return int(part.shape[0])

    def take(self, rows: Rows | slice) -> "Inputs":
        return Inputs(*(None if part is None else part[rows] for part in (self.texts, self.vectors)))


@dataclass(frozen=True, slots=True, eq=False)
class Pool:
    """A project's items, in the same order on every replica.

    While `removals` stays the same, a later pool only has more rows at the end. A removal closes the gaps, so rows
    shift, and whatever was derived from the earlier pool may still hold the removed content and is due again.
    """

    inputs: Inputs
    removals: int = 0

    def __len__(self) -> int:
        return len(self.inputs)


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """The l labels that train, oldest first: distinct `rows` (l,), and `members` (l, classes) marking their classes.

    A declared class may have no member yet.
    """

    rows: Rows
    members: Mask
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    """A request for `count` distinct rows among the `available` (n,), of which there are at least that many."""

    count: int
    available: Mask
    # Unlabelled rows that annotators hold: new picks should differ from them as a batch's picks do from each other.
    pending: Rows


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Exactly the rows asked for, best first, each with a short reason that holds no item text."""

    rows: Rows
    reasons: Sequence[str]
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    """Finite `scores` and `probabilities` and the predicted `members`, all (n, classes); `confidences` is (n,)."""

    scores: Floats
    probabilities: Floats
    members: Mask
    confidences: Floats
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    """Heavy work that is due. Its result is published under `kind`, in place of the last, for all replicas."""

    kind: str
    # Touches nothing that the learner changes, so it may run on any thread.
    run: Callable[[Budget], Arrays]
    # The last result is missing or lags too far, so calls wait for this one.
    blocking: bool
    # Quick enough to run inside a call, as all of a small project's work is.
    inline: bool
