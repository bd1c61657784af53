"""Keeps the models in step with a project, at the least cost that gives what fitting from nothing would."""

import copy

import numpy as np

from bisector_core.arrays import section
from bisector_core.budget import Budget
from bisector_core.data import Arrays, Floats, Labels, Rows
from bisector_core.features.encoded import EncodedPool
from bisector_core.features.space import Space, family_of, weighted
from bisector_core.models import calibration
from bisector_core.models.candidates import Candidates
from bisector_core.models.machine import Machine
from bisector_core.models.one_against_rest import fit_classifier
from bisector_core.models.primal import Base
from bisector_core.predictor import Predictor
from bisector_core.published import SMALL_POOL, Result, Snapshot
from bisector_core.sampling import generator, sample

# The size of the sample of a large pool that calibration may look at.
_REFERENCE = 512


class Fitting:
    """Set `snapshot`, then ask. Everything but `snapshot` is a cache, and needs an index."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._index: tuple[Result, Space] | None = None
        self._encoded: EncodedPool | None = None
        self._space: tuple[Result | None, Space] | None = None
        self._machine: Machine | None = None
        # The space or the primal model has changed under the machine.
        self._stale = False
        self._predictor: tuple[Machine, Labels, int, Predictor] | None = None
        self._reference: tuple[int, Candidates] | None = None

    def fork(self, snapshot: Snapshot) -> "Fitting":
        """A fitting that shares only what any thread may use."""
        if snapshot.index is not None:
            # Made here, so that what the fork encodes is not lost with it.
            _ = self.encoded
        fork = copy.copy(self)
        fork.snapshot, fork._machine, fork._predictor, fork._reference = snapshot, None, None, None
        return fork

    @property
    def unweighted(self) -> Space:
        index, settings = self.snapshot.index, self.snapshot.settings
        assert index is not None
        if self._index is None or self._index[0] is not index:
            self._index = index, family_of(settings).load(index.arrays, settings)
            self._encoded = self._space = None
        return self._index[1]

    @property
    def encoded(self) -> EncodedPool:
        space, pool = self.unweighted, self.snapshot.pool
        if self._encoded is None or self._encoded.pool.removals != pool.removals:
            self._encoded, self._machine = EncodedPool(pool, space), None
        elif len(pool) > len(self._encoded.pool):
            self._encoded.pool = pool
        return self._encoded

    @property
    def weights(self) -> Arrays:
        """The view weights in use. A primal model keeps those that it was fitted under."""
        if self.snapshot.model is not None:
            return section("view_weights", self.snapshot.model.arrays)
        return {} if self.snapshot.view_weights is None else self.snapshot.view_weights.arrays

    @property
    def space(self) -> Space:
        unweighted, source = self.unweighted, self.snapshot.model or self.snapshot.view_weights
        if self._space is None or self._space[0] is not source:
            self._space = source, weighted(unweighted, self.weights, self.snapshot.settings)
            self._stale = True
        return self._space[1]

    def machine(self, budget: Budget) -> Machine:
        encoded, space, labels = self.encoded, self.space, self.snapshot.labels
        machine = self._machine
        if machine is not None and not self._stale and machine.labels is labels:
            return machine
        self._machine = None
        if machine is None or self._stale or not machine.continues_to(labels):
            model = self.snapshot.model
            base = model and Base(model.arrays, model.record, labels, lambda rows: space.adapt(encoded.points(rows)))
            machine, self._stale = Machine(space, self.snapshot.settings.multi_label, base, like=machine), False
        machine.fit(labels, encoded.points, budget)
        self._machine = machine
        return machine

    def reference(self, machine: Machine) -> Candidates:
        """A small pool whole, or a fixed sample of a large one."""
        size = len(self.snapshot.pool)
        if self._reference is None or self._reference[0] != size or self._reference[1].machine is not machine:
            count = size if size <= SMALL_POOL else _REFERENCE
            rows = sample(size, count, generator(self.snapshot.settings, "reference"))
            self._reference = size, self.candidates(machine, "reference", rows)
        return self._reference[1]

    def candidates(self, machine: Machine, name: str, rows: Rows) -> Candidates:
        """Candidates on sorted rows, whose points are remembered under `name`."""
        encoded = self.encoded
        return Candidates(machine, rows, lambda rows: encoded.keep(name, rows))

    def predictor(self, budget: Budget) -> Predictor:
        machine, snapshot = self.machine(budget), self.snapshot
        settings, labels, size = snapshot.settings, snapshot.labels, len(snapshot.pool)
        if self._predictor is not None and self._predictor[:3] == (machine, labels, size):
            return self._predictor[3]
        problems = machine.problems
        decision, base = machine.correction, machine.base and machine.base.decision
        own = settings.model.classifier == "svm" or not len(problems)
        if not own:
            decision, base = fit_classifier(settings, machine.space, self.encoded, size, labels, problems, budget), None
        tested, values = machine.held_out()

        def reference() -> Floats:
            return self.reference(machine).scores.astype(np.float64)

        fitted = calibration.fit(problems.scores(values), labels.members[tested], settings, reference)
        predictor = Predictor(machine.space, problems, decision, base, fitted)
        # A classifier that was cut short must not answer later calls, which have time of their own.
        if own or not budget.spent:
            self._predictor = machine, labels, size, predictor
        return predictor

    @property
    def nbytes(self) -> int:
        caches = self._encoded, self._machine, self._reference and self._reference[1]
        return sum(cache.nbytes for cache in caches if cache is not None)
