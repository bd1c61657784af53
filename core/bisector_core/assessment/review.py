"""Which labels are wrong: those that a model which has not seen them disagrees with most."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from bisector_core.assessment.study import Study
from bisector_core.budget import Budget
from bisector_core.data import Floats, Mask, Matrix, Prediction, Rows

# Without a closed form for leaving one out, each fold's model is fitted to at most this many labels.
_MOST_LABELS = 20_000
_FOLDS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Review:
    """The labels, then the tied items: a doubt from 0 to 1, and what is predicted without the label, as sparse rows."""

    doubts: Floats
    predicted: Matrix


def review(study: Study, held_out: Prediction | None, tied: Rows, budget: Budget) -> Review:
    """`held_out` is the learner's, and `tied` are rows without a label, whose doubt is 1."""
    labels, count = study.labels, len(study.labels)
    doubts = (np.arange(count + len(tied)) >= count).astype(np.float64)
    predicted = np.zeros((len(doubts), len(labels.classes)), bool)
    parts: Iterable[tuple[Rows, Prediction]] = ()
    if count > 1 and held_out is not None:
        parts = [(np.arange(count), held_out)]
    elif count > 1:
        parts = _cross_validated(study, budget)
    for chosen, prediction in parts:
        doubts[chosen] = _doubts(prediction, labels.members[chosen], study.learner.settings.multi_label)
        predicted[chosen] = prediction.members
    for piece, prediction in study.predict(tied, budget):
        predicted[count:][piece] = prediction.members
    return Review(doubts, sp.csr_array(predicted))


def _cross_validated(study: Study, budget: Budget) -> Iterator[tuple[Rows, Prediction]]:
    every = np.arange(len(study.labels))
    for fold in study.folds(every, 2 if len(every) > _MOST_LABELS else _FOLDS):
        others = np.setdiff1d(every, fold)
        model = study.using(others[study.sample(len(others), _MOST_LABELS, "fold")], budget)
        for piece, prediction in model.predict(study.labels.rows[fold], budget):
            yield fold[piece], prediction


def _doubts(prediction: Prediction, members: Mask, multi_label: bool) -> Floats:
    """The chance of the likeliest other answer, against the label alone. Over ½, the model prefers that answer."""
    probabilities = prediction.probabilities
    if multi_label:
        return np.asarray(np.abs(members - probabilities).max(axis=1))
    rival = np.where(members, 0, probabilities).max(axis=1)
    return np.asarray(rival / (rival + probabilities[members]))
