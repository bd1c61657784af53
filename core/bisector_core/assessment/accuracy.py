"""Accuracy on the pool, from how the model does on audited items whose labels it has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, betaln, xlog1py, xlogy

from bisector_core.data import Floats, Mask

LEVEL = 0.9
_STRATA = 8
_SMALLEST_STRATUM = 8


@dataclass(frozen=True, slots=True)
class Accuracy:
    """The pool's accuracy is `known` + `unlabelled` × a, where a is the accuracy on the unlabelled items.

    `known` is the share of the pool that is labelled and predicted as labelled. The audit measured a as `rate`, with
    the precision of `trials` independent trials, and left the share `unanswered` of its sample out. Keeping the audit
    from the model handicaps it, so the rate errs low, by up to `handicap`.
    """

    known: float
    unlabelled: float
    rate: float
    trials: float
    unanswered: float
    audited: int
    handicap: float = 0.0

    @property
    def value(self) -> float:
        return self.known + self.unlabelled * self.rate

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's interval, widened as if all unanswered items were wrong, or all right."""
        tail, least, most = (1 - LEVEL) / 2, self.rate * self.trials, (self.rate + self.handicap) * self.trials
        low = betaincinv(least, self.trials - least + 1, tail) if least else 0.0
        high = betaincinv(most + 1, self.trials - most, 1 - tail) if most < self.trials else 1.0
        return (
            float(self.known + self._answered * low),
            float(self.known + self.unlabelled - self._answered * (1 - high)),
        )

    def reaches(self, target: float) -> bool:
        """Whether accuracy is shown to be at least `target`, at the level of the interval's lower end.

        That end would cross a target by luck if it were watched for long enough. A likelihood ratio, averaged over all
        rates above the one needed, is a martingale instead: it ever reaches 1/α with a chance of at most α (Ville).
        """
        if target <= self.known:
            return True
        if target >= self.known + self._answered * self.rate:
            return False
        needed = (target - self.known) / self._answered
        right, wrong = self.rate * self.trials, (1 - self.rate) * self.trials
        above = betaln(right + 1, wrong + 1) + np.log(betainc(wrong + 1, right + 1, 1 - needed)) - np.log1p(-needed)
        return bool(above - xlogy(right, needed) - xlog1py(wrong, -needed) >= -np.log((1 - LEVEL) / 2))

    @property
    def _answered(self) -> float:
        """The share of the pool that is unlabelled and that the audit speaks for."""
        return max(self.unlabelled - self.unanswered, 0.0)


def weighted_rate(right: Mask, confidences: Floats, unlabelled_confidences: Floats) -> tuple[float, float]:
    """The share of unlabelled items predicted right, and the number of trials that this estimate is worth.

    The audit is a sample of the whole pool, but queries have taken the doubtful items out of the unlabelled part. So
    audited items are grouped by confidence, and each group counts as much as the unlabelled items in its range.
    """
    if not len(unlabelled_confidences):
        return float(right.mean()), float(len(right))
    ranked = np.sort(confidences)
    count = min(_STRATA, len(right) // _SMALLEST_STRATUM)
    edges = np.unique(ranked[len(right) * np.arange(count) // count])[1:]
    strata = np.searchsorted(edges, confidences, side="right")
    wanted = np.bincount(np.searchsorted(edges, unlabelled_confidences, side="right"), minlength=len(edges) + 1)
    weights = (wanted / np.bincount(strata))[strata]
    return min(float(weights[right].sum() / weights.sum()), 1.0), float(weights.sum() ** 2 / (weights**2).sum())
