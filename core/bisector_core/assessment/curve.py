"""The learning curve: the models that the first labels alone give, each against the one before and the audit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bisector_core.assessment.accuracy import Accuracy, weighted_rate
from bisector_core.assessment.audit import FEWEST, Audit
from bisector_core.assessment.stability import stability
from bisector_core.assessment.study import Study
from bisector_core.budget import Budget
from bisector_core.data import Floats, Labels, Mask, Prediction, Rows

GROWTH = 1.5
_FIRST = 10
# How many of the pool's items, and of the labelled ones, each model predicts.
_PROBES, _LABELS_PROBED = 4096, 4096
# Without a closed form for leaving one out, a fold holds out this share of the labels, or more to keep the folds few.
_HELD_OUT, _FOLDS = 0.1, 5


@dataclass(frozen=True, slots=True)
class Point:
    labels: int
    # Against the point before, which has 1 / GROWTH of the labels.
    stability: float | None
    accuracy: Accuracy | None


def learning_curve(study: Study, audit: Audit | None, budget: Budget) -> Iterator[Point]:
    """The points from the latest back, since the latest matter most and the budget may not last."""
    probes = study.sample(study.size, _PROBES, "probes")
    model, prediction = study, study.learner.predict(probes, budget)
    while True:
        count = len(model.labels)
        accuracy = audit and _accuracy(model, study.labels, audit, probes, prediction, budget)
        if (fewer := int(count / GROWTH)) < _FIRST:
            yield Point(count, None, accuracy)
            return
        budget.check()
        model, later = study.using(slice(fewer)), prediction
        prediction = model.learner.predict(probes, budget)
        yield Point(count, stability(prediction.members, later.members), accuracy)


def _accuracy(
    model: Study, truth: Labels, audit: Audit, probes: Rows, probed: Prediction, budget: Budget
) -> Accuracy | None:
    """Of a model that has the first labels of `truth`."""
    count, learner = len(model.labels), model.learner
    audited = np.flatnonzero(np.isin(truth.rows, audit.rows))
    seen, later = audited[audited < count], audited[audited >= count]
    rights, confidences = [np.empty(0, bool)], [np.empty(0)]
    for chosen, members, confidence in _unseen(model, seen, count == len(truth), budget):
        rights.append(_right(members, truth.members[chosen]))
        confidences.append(confidence)
    if len(later):
        prediction = learner.predict(truth.rows[later], budget)
        rights.append(_right(prediction.members, truth.members[later]))
        confidences.append(prediction.confidences)
    right = np.concatenate(rights)
    if len(right) < FEWEST:
        return None
    unlabelled = probed.confidences[~np.isin(probes, model.labels.rows)]
    rate, trials = weighted_rate(right, np.concatenate(confidences), unlabelled)
    chosen = model.sample(count, _LABELS_PROBED, "labels probed")
    fitted = float(_right(learner.predict(truth.rows[chosen], budget).members, truth.members[chosen]).mean())
    share = count / model.size
    return Accuracy(fitted * share, 1 - share, rate, trials, audit.unanswered, len(right))


def _unseen(model: Study, chosen: Rows, refit: bool, budget: Budget) -> Iterator[tuple[Rows, Mask, Floats]]:
    """The predicted classes and the confidence of the chosen labels, without their help."""
    if (held_out := model.learner.held_out(budget)) is not None:
        yield chosen, held_out.members[chosen], held_out.confidences[chosen]
    elif refit:
        folds = min(_FOLDS, math.ceil(len(chosen) / (_HELD_OUT * len(model.labels))))
        for held, prediction in model.unseen(chosen, folds, budget):
            yield held, prediction.members, prediction.confidences


def _right(predicted: Mask, members: Mask) -> Mask:
    return np.asarray((predicted == members).all(axis=1))
