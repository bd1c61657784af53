"""The core's face: one learner a project, which suggests, predicts and names the heavy work that is due.

Predictions are a function of the settings, the pool, the labels and what is published, up to rounding and whatever the
history of calls. Suggestions are a function of those and the query.
"""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial

import numpy as np

from bisector_core import scan
from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Arrays, Batch, Inputs, Job, Labels, Mask, Pool, Prediction, Query, Rows
from bisector_core.errors import Unsolvable
from bisector_core.features.encoded import BLOCK, blocks
from bisector_core.features.points import Points
from bisector_core.features.space import family_of
from bisector_core.fitting import Fitting
from bisector_core.jobs import due_jobs, model_job
from bisector_core.models import calibration
from bisector_core.models.classifier import CLASSIFIERS, classifier_named
from bisector_core.models.forced import forced_labels
from bisector_core.models.machine import Machine
from bisector_core.predictor import Spread
from bisector_core.published import INDEX, MODEL, VIEW_WEIGHTS, WORKING_SET, Result, Snapshot
from bisector_core.selection import Selection
from bisector_core.settings import Settings
from bisector_core.strategies.registry import STRATEGIES, strategy_named

KERNELS = ("adaptive", "linear", "polynomial", "rbf", "sigmoid")
_NO_LABELS = Labels(np.empty(0, np.intp), np.empty((0, 0), bool), ())


class Learner:
    """Not safe for two threads at once; its jobs and its forks are safe beside it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._fitting = Fitting(Snapshot(settings, Pool(Inputs(np.empty(0, object))), _NO_LABELS, {}))
        self._selection = Selection()

    def update(self, pool: Pool, labels: Labels, published: Mapping[str, Arrays]) -> None:
        """Cheap: the work is left to the next call that needs it. The same object means the same content."""
        old, results = self._fitting.snapshot, {}
        for kind in (INDEX, VIEW_WEIGHTS, MODEL, WORKING_SET):
            if kind in published:
                known = old.results.get(kind)
                results[kind] = known if known and known.published is published[kind] else Result(published[kind])
        if pool is not old.pool or labels is not old.labels or results != old.results:
            self._fitting.snapshot = Snapshot(self.settings, pool, labels, results)

    def next_job(self, suggesting: bool) -> list[Job]:
        """The heavy work that is due and can run now. No other call may be made while any of it is blocking."""
        return due_jobs(self._fitting, suggesting)

    def catch_up(self, budget: Budget, suggesting: bool = True, blocking_only: bool = False) -> Mapping[str, Arrays]:
        """Run the jobs that are due here and now, and return all that is then published."""
        snapshot = self._fitting.snapshot
        published = {kind: result.published for kind, result in snapshot.results.items()}
        while jobs := [job for job in self.next_job(suggesting) if job.blocking or not blocking_only]:
            published[jobs[0].kind] = jobs[0].run(budget)
            self.update(snapshot.pool, snapshot.labels, published)
        return published

    def suggest(self, query: Query, budget: Budget) -> Batch:
        return self._selection.suggest(self._fitting, query, budget)

    def predict(self, what: Rows | Inputs, budget: Budget) -> Prediction:
        """Needs at least one label."""
        if isinstance(what, Inputs):
            return self.predict_later(what, budget)(map)
        predictor = self._ready(budget).predictor(budget)
        own = self.settings.model.classifier == "svm"
        if own and (values := self._selection.values_of(self._fitting.snapshot, what)) is not None:
            return predictor.conclude(values)
        return predictor.predict_blocks(lambda block: self.points(what[block]), _pieces(what), budget)

    def predict_later(self, what: Rows | Inputs, budget: Budget) -> Callable[[Spread], Prediction]:
        """The prediction under the present labels, as work that is safe beside the learner."""
        predictor, encoded = self._ready(budget).predictor(budget), self._fitting.encoded
        if isinstance(what, Inputs):
            return partial(predictor.predict, what, budget)
        return partial(
            predictor.predict_blocks,
            lambda block: predictor.space.adapt(encoded.points(what[block])),
            _pieces(what),
            budget,
        )

    def held_out(self, budget: Budget) -> Prediction | None:
        """Each label's leave-one-out prediction, or None where the model has no closed form for it."""
        machine = self.machine(budget)
        if machine.base is not None or self.settings.model.classifier != "svm":
            return None
        return self._fitting.predictor(budget).conclude(machine.held_out()[1])

    def forced(self, what: Rows | Inputs, budget: Budget) -> Mask:
        """Which items are predicted as every hyperplane that fits the labels would have them."""
        machine, predictor = self.machine(budget), self._fitting.predictor(budget)
        masks = [np.empty(0, bool)]
        for block in _pieces(what, 16 * BLOCK):
            points = predictor.points(what.take(block)) if isinstance(what, Inputs) else self.points(what[block])
            determined, members = forced_labels(machine, points, self.settings, budget)
            masks.append(determined & (members == predictor.conclude(predictor.values(points)).members).all(axis=1))
        return np.concatenate(masks)

    def machine(self, budget: Budget) -> Machine:
        """The SVM on the current labels, valid until the next call."""
        return self._ready(budget).machine(budget)

    def points(self, rows: Rows) -> Points:
        """One or more rows of the pool, as the machine's kernel takes them."""
        return self._fitting.points(rows)

    def fitted(self, budget: Budget) -> Arrays:
        """What `predictor.restore` needs to predict as this learner does."""
        fitting = self._ready(budget)
        assert fitting.snapshot.index is not None
        return fitting.predictor(budget).arrays(fitting.snapshot.index.arrays, fitting.weights)

    def fork(self, labels: Labels) -> "Learner":
        """A learner on other labels, with the same index and view weights. It fits its own model when first asked."""
        snapshot, fork = self._fitting.snapshot, Learner(self.settings)
        # A published model has seen all the labels, which would flatter a fork that is tested on some of them.
        results = {
            kind: result for kind, result in snapshot.results.items() if kind != MODEL or labels is snapshot.labels
        }
        fork._fitting = self._fitting.fork(dataclasses.replace(snapshot, labels=labels, results=results))
        return fork

    def view_weights(self) -> Mapping[str, float]:
        return {} if self._fitting.snapshot.index is None else self._fitting.space.view_weights

    @property
    def nbytes(self) -> int:
        """The size of the caches, without the pool."""
        return self._fitting.nbytes + self._selection.nbytes

    def _ready(self, budget: Budget) -> Fitting:
        """A fork has nobody to run its jobs, so it fits the primal model itself when it can't do without."""
        if job := model_job(self._fitting):
            self._fitting.snapshot = self._fitting.snapshot.with_result(MODEL, Result(job(budget)))
        return self._fitting


def _pieces(what: Rows | Inputs, size: int = BLOCK) -> Iterable[slice]:
    if isinstance(what, Inputs):
        return blocks(what, size)
    return [slice(start, start + size) for start in range(0, len(what), size)]


def check_settings(settings: Settings, sparse_or_text: bool = False) -> None:
    """Raise `Unsolvable` for a combination that can never work."""
    for what, name, names in (
        ("strategy", settings.strategy, STRATEGIES),
        ("classifier", settings.model.classifier, CLASSIFIERS),
        ("kernel", settings.kernel, KERNELS),
    ):
        if name not in names:
            raise Unsolvable(f"there is no {what} {name!r}; choose from {', '.join(names)}")
    modules: list[object] = [strategy_named(settings.strategy), family_of(settings)]
    if settings.model.classifier != "svm":
        modules.append(classifier_named(settings.model.classifier))
    for module in modules:
        if check := getattr(module, "check", None):
            check(settings)


def index_key(settings: Settings) -> Hashable:
    """While this stays the same the index applies; the other results record the settings that they depend on."""
    return settings.kernel == "adaptive"


def warm_up() -> None:
    """Import and compile all that a request could need, so that none pays for it."""
    modules: list[object] = [*map(strategy_named, STRATEGIES), *map(classifier_named, CLASSIFIERS[1:])]
    for module in [*modules, family_of(Settings()), calibration, scan]:
        if own := getattr(module, "warm_up", None):
            own()
    texts = np.array([f"w{n % 2} w{n % 3} w{n % 5}" for n in range(24)], object)
    labels = Labels(np.arange(12), np.eye(2, dtype=bool)[np.arange(12) % 2], ("a", "b"))
    for strategy in ("simple_margin", "auto"):
        learner = Learner(Settings(strategy))
        learner.update(Pool(Inputs(texts)), labels, {})
        learner.catch_up(UNLIMITED)
        learner.suggest(Query(2, np.arange(24) > 12, np.array([12])), UNLIMITED)
        learner.predict(Inputs(texts), UNLIMITED)
