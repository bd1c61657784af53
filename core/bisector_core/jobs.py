"""The heavy work that a project is due."""

from collections.abc import Callable
from typing import cast

import numpy as np

from bisector_core import working_set
from bisector_core.arrays import nest
from bisector_core.budget import Budget
from bisector_core.data import Arrays, Job, Labels
from bisector_core.features.space import AdaptiveFamily, family_of, weighted
from bisector_core.fitting import Fitting
from bisector_core.models.decision import Problems
from bisector_core.models.machine import EXACT_LABELS
from bisector_core.models.primal import fit_base
from bisector_core.published import INDEX, MODEL, SMALL_POOL, VIEW_WEIGHTS, WORKING_SET, Need, Result, Snapshot
from bisector_core.sampling import generator, sample, stratified
from bisector_core.selection import scope

_WEIGHTS_SAMPLE = 3000


def due_jobs(fitting: Fitting, suggesting: bool) -> list[Job]:
    """Each kind rests on those before it, so the list ends at the first job that a call would wait for."""
    snapshot = fitting.snapshot
    jobs: list[Job] = []
    for kind, need, work in _KINDS:
        if not len(snapshot.pool) or (kind == WORKING_SET and not (suggesting and scope(snapshot) == "working set")):
            break
        if not (urgency := need(snapshot)) or (kind in (VIEW_WEIGHTS, WORKING_SET) and not _split(snapshot)):
            continue
        # A suggestion may lag behind a label that was changed or taken back, but a prediction may not.
        if kind == MODEL and not suggesting and snapshot.model and snapshot.model.record.outdated(snapshot.labels):
            urgency = Need.OVERDUE
        inline = len(snapshot.pool) <= SMALL_POOL
        jobs.append(Job(kind, _detached(fitting, kind, work), inline or urgency is Need.OVERDUE, inline))
        if jobs[-1].blocking:
            break
    return jobs


def model_job(fitting: Fitting) -> Callable[[Budget], Arrays] | None:
    """The fit of the primal model, if there is none and the labels are too many to do without."""
    snapshot = fitting.snapshot
    missing = snapshot.model is None and snapshot.model_need() is Need.OVERDUE
    return _detached(fitting, MODEL, _fit_model) if missing else None


def _split(snapshot: Snapshot) -> bool:
    return bool(len(Problems.posed_by(snapshot.labels.members, snapshot.settings.multi_label)))


def _detached(fitting: Fitting, kind: str, work: Callable[[Fitting, Budget], Arrays]) -> Callable[[Budget], Arrays]:
    fork = fitting.fork(fitting.snapshot)

    def run(budget: Budget) -> Arrays:
        published = fork.snapshot.stamp(kind, work(fork, budget))
        if kind != INDEX and len(fork.snapshot.pool) > SMALL_POOL:
            _prepare(fitting, fork, kind, Result(published), budget)
        return published

    return run


def _prepare(fitting: Fitting, fork: Fitting, kind: str, result: Result, budget: Budget) -> None:
    """Fill the caches for the moment when a result is published, so that no round pays for them.

    The second pass takes in the labels that came during the first.
    """
    for _ in range(2):
        fork.snapshot = snapshot = fitting.snapshot.with_result(kind, result)
        if not len(snapshot.labels) or snapshot.model_need() is Need.OVERDUE:
            return
        if snapshot.settings.model.classifier == "svm":
            fork.predictor(budget)
        if scope(snapshot) == "working set" and snapshot.working_set_need() is not Need.OVERDUE:
            candidates = fork.working_set(budget)
            _ = candidates.variance, candidates.values
    fitting.hand_over(fork)


def _fit_index(fitting: Fitting, budget: Budget) -> Arrays:
    settings, inputs = fitting.snapshot.settings, fitting.snapshot.pool.inputs
    family, rng = family_of(settings), generator(settings, INDEX)
    rows = sample(len(inputs), max(1, family.sample_size(inputs)), rng)
    return family.fit_index(inputs.take(rows), settings, rng, budget)


def _fit_view_weights(fitting: Fitting, budget: Budget) -> Arrays:
    settings, labels = fitting.snapshot.settings, fitting.snapshot.labels
    chosen = stratified(labels, EXACT_LABELS, generator(settings, VIEW_WEIGHTS))
    labels = Labels(labels.rows[chosen], labels.members[chosen], labels.classes)
    points = fitting.encoded.points(labels.rows, budget)
    rows = sample(len(fitting.snapshot.pool), _WEIGHTS_SAMPLE, generator(settings, "sample"))
    unlabelled = fitting.encoded.keep("sample", rows, budget)
    family = cast(AdaptiveFamily, family_of(settings))
    return family.fit_weights(fitting.encoded.space, points, labels, unlabelled, settings, budget)


def _fit_model(fitting: Fitting, budget: Budget) -> Arrays:
    snapshot = fitting.snapshot
    settings, labels = snapshot.settings, snapshot.labels
    if len(labels) <= EXACT_LABELS:
        return {}
    order = np.argsort(labels.rows)
    labels = Labels(labels.rows[order], labels.members[order], labels.classes)
    weights = {} if snapshot.view_weights is None else snapshot.view_weights.arrays
    space = weighted(fitting.encoded.space, weights, settings)
    points = space.adapt(fitting.encoded.keep("labelled", labels.rows, budget))
    arrays = fit_base(space, points, labels, settings.multi_label, generator(settings, MODEL), budget)
    return {**arrays, **nest("view_weights", weights)}


_KINDS = (
    (INDEX, Snapshot.index_need, _fit_index),
    (VIEW_WEIGHTS, Snapshot.view_weights_need, _fit_view_weights),
    (MODEL, Snapshot.model_need, _fit_model),
    (WORKING_SET, Snapshot.working_set_need, working_set.renew),
)
