"""The default: among the items in most doubt, the one that would teach most about other doubtful items.

The SVM's kernel is read as a Gaussian process, a distribution over hyperplanes (Chinaei 2007, chapter 6). A label
lowers the variance of every item that covaries with it, whatever the label turns out to be, so each pick can be
conditioned on the earlier ones. That makes a batch diverse and, before any label, picks one item a cluster.
"""

import numpy as np
from scipy.special import ndtr

from bisector_core.data import Batch, Floats
from bisector_core.models import calibration
from bisector_core.models.variance_reduction import most_telling
from bisector_core.sampling import draw
from bisector_core.strategies.round import Round
from bisector_core.strategies.simple_margin import gaps, smallest

STARTS_COLD = True
# With fewer labels the boundary is no guide.
_FIRST_LABELS = 10
_COLD_SHORTLIST, _COLD_TARGETS = 400, 600
_TARGETS = 200


def choose(round: Round) -> Batch:
    if len(round.labels) < _FIRST_LABELS or not len(round.machine.problems):
        return explore(round)
    distances = _distances(round)
    doubt = ndtr(-1.5 * distances / max(np.quantile(distances, 0.3), 1e-6)) + 1e-12
    size = max(int(np.clip(6000 / len(round.labels), 40, 150)), 3 * round.count)
    shortlist = smallest(np.where(round.available, distances, np.inf), min(size, np.count_nonzero(round.available)))
    chances = np.cumsum(doubt * round.unlabelled)
    targets = np.searchsorted(
        chances, (np.arange(_TARGETS) + 1 - round.rng.random()) / _TARGETS * chances[-1] * (1 - 1e-12)
    )
    picks, shares = most_telling(round.candidates, shortlist, doubt[shortlist], targets, round.pending, round.count)
    return Batch(
        picks, [f"in doubt, and would settle {share:.1%} of the variance of doubtful items" for share in shares]
    )


def explore(round: Round) -> Batch:
    """The items that say most about the whole pool."""
    shortlist = draw(round.available, max(_COLD_SHORTLIST, 2 * round.count), round.rng)
    targets = draw(round.unlabelled, _COLD_TARGETS, round.rng)
    picks, _ = most_telling(round.candidates, shortlist, np.ones(len(shortlist)), targets, round.pending, round.count)
    return Batch(picks, ["typical of a part of the pool that has no label yet"] * len(picks))


def _distances(round: Round) -> Floats:
    """How many standard deviations each candidate is from a change of prediction."""
    candidates, problems = round.candidates, round.machine.problems
    values = candidates.values
    if not problems.multi_label:
        values = values - calibration.balance(lambda: values[candidates.sampled], np.ones(len(problems), bool))
    return gaps(values, problems.multi_label) / np.sqrt(candidates.variance)
