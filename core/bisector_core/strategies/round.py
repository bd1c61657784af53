"""All that a strategy is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bisector_core.budget import Budget
from bisector_core.data import Labels, Mask, Rows
from bisector_core.models.candidates import Candidates
from bisector_core.models.machine import Machine
from bisector_core.settings import Settings


@dataclass(frozen=True, slots=True, eq=False)
class Round:
    """One request. Positions count among the m candidates, which are the whole pool or its working set."""

    settings: Settings
    labels: Labels
    machine: Machine
    candidates: Candidates
    count: int
    # Which candidates may be chosen (m,); at least `count` may.
    available: Mask
    # Which candidates have no label (m,), whether or not they may be chosen.
    unlabelled: Mask
    # The positions of items that annotators hold. Picks should differ from them as from each other.
    pending: Rows
    pool_size: int
    rng: np.random.Generator
    budget: Budget
    # For a strategy's own caches, which must not change its picks. It lasts while the machine only gains labels
    # and the candidates stay the same.
    memory: dict[str, Any]

    @property
    def narrowed(self) -> bool:
        """Whether the candidates are only part of the pool."""
        return len(self.candidates) < self.pool_size
