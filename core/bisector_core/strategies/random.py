"""Items drawn uniformly: the baseline that every other strategy has to beat."""

import numpy as np

from bisector_core.data import Batch
from bisector_core.strategies.round import Round

STARTS_COLD = True
SCOPE = "draw"


def choose(round: Round) -> Batch:
    picks = round.rng.choice(np.flatnonzero(round.available), round.count, replace=False)
    return Batch(picks, ["drawn at random"] * round.count)
