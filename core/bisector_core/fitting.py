"""Keeps the models in step with a project, at the least cost that gives what fitting from nothing would."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from bisector_core.arrays import section
from bisector_core.budget import Budget
from bisector_core.data import Arrays, Floats, Labels, Mask, Rows
from bisector_core.features.encoded import EncodedPool
from bisector_core.features.points import Points
from bisector_core.features.space import Space, family_of, weighted
from bisector_core.models import calibration
from bisector_core.models.candidates import Candidates
from bisector_core.models.machine import Machine
from bisector_core.models.one_against_rest import fit_classifier
from bisector_core.models.primal import Base
from bisector_core.predictor import Predictor
from bisector_core.published import SMALL_POOL, Snapshot
from bisector_core.sampling import generator, sample

# The sizes of the sample of a large pool that calibration may look at, and of the working set before its first renewal.
_REFERENCE, _FIRST_WORKING_SET = 256, 2048


@dataclass(eq=False)
class _Caches:
    """A machine and all that lasts as long as it does. One thread uses them at a time."""

    key: Hashable
    machine: Machine
    # Sets of candidates by name, each under the key of its rows.
    sets: dict[str, tuple[Hashable, Candidates]] = field(default_factory=dict)
    predictor: tuple[Labels, int, Predictor] | None = None

    def points(self, rows: Rows, encoded: EncodedPool) -> Points:
        """Adapted points, which the candidates usually have."""
        for _, candidates in self.sets.values():
            if candidates.encoded and len(positions := candidates.positions(rows)) == len(rows):
                return candidates.points.take(positions)
        return self.machine.space.adapt(encoded.points(rows))


class Fitting:
    """Set `snapshot`, then ask. Everything else is a cache, and needs an index."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._encoded: tuple[Hashable, EncodedPool] | None = None
        self._space: tuple[Hashable, Space] | None = None
        self._caches: _Caches | None = None
        # What a job made ready on its own thread, for the moment when its result is published.
        self._handed_over: dict[Hashable, _Caches] = {}

    def fork(self, snapshot: Snapshot) -> "Fitting":
        """A fitting that shares only what any thread may use."""
        fork = Fitting(snapshot)
        if self.snapshot.index is not None:
            # Made here, so that what the fork encodes is not lost with it.
            _ = self.encoded
        fork._encoded, fork._space = self._encoded, self._space
        return fork

    def hand_over(self, fork: "Fitting") -> None:
        """Take the caches of a fork that is done with them, from any thread."""
        if fork._caches is not None:
            self._handed_over = {(fork.snapshot.model_key, fork.snapshot.working_key): fork._caches}

    @property
    def encoded(self) -> EncodedPool:
        index, pool, settings = self.snapshot.index, self.snapshot.pool, self.snapshot.settings
        assert index is not None
        if self._encoded is None or self._encoded[0] != (index.key, pool.removals):
            space = family_of(settings).load(index.arrays, settings)
            self._encoded = (index.key, pool.removals), EncodedPool(pool, space)
        self._encoded[1].grow(pool)
        return self._encoded[1]

    @property
    def weights(self) -> Arrays:
        """The view weights in use. A primal model keeps those that it was fitted under."""
        if self.snapshot.model is not None:
            return section("view_weights", self.snapshot.model.arrays)
        return {} if self.snapshot.view_weights is None else self.snapshot.view_weights.arrays

    @property
    def space(self) -> Space:
        if self._space is None or self._space[0] != self.snapshot.model_key:
            self._space = self.snapshot.model_key, weighted(self.encoded.space, self.weights, self.snapshot.settings)
        return self._space[1]

    def points(self, rows: Rows) -> Points:
        """One or more rows of the pool, as the kernel takes them."""
        if self._caches is not None and self._caches.key == self.snapshot.model_key:
            return self._caches.points(rows, self.encoded)
        return self.space.adapt(self.encoded.points(rows))

    def machine(self, budget: Budget) -> Machine:
        snapshot = self.snapshot
        if self._handed_over:
            self._caches = self._handed_over.pop((snapshot.model_key, snapshot.working_key), self._caches)
        caches, labels = self._caches, snapshot.labels
        current = caches is not None and caches.key == snapshot.model_key
        if caches and current and caches.machine.labels is labels:
            return caches.machine
        if not (caches and current and caches.machine.continues_to(labels)):
            model = snapshot.model
            base = None if model is None else Base(self.space, model.arrays, model.record, labels, self.points)
            machine = Machine(self.space, snapshot.settings.multi_label, base, like=caches.machine if caches else None)
            kept = caches.sets if caches and current else {}
            sets = {name: (key, candidates.under(machine)) for name, (key, candidates) in kept.items()}
            caches = _Caches(snapshot.model_key, machine, sets)
        # A fit that is cut short leaves nothing behind.
        self._caches, encoded = None, self.encoded
        caches.machine.fit(labels, lambda rows: caches.points(rows, encoded), budget)
        self._caches = caches
        return caches.machine

    def whole_pool(self, budget: Budget) -> Candidates:
        return self._sample("pool", len(self.snapshot.pool), budget)

    def reference(self, budget: Budget) -> Candidates:
        """A small pool whole, or a fixed sample of a large one."""
        small = len(self.snapshot.pool) <= SMALL_POOL
        return self.whole_pool(budget) if small else self._sample("reference", _REFERENCE, budget)

    def working_set(self, budget: Budget) -> Candidates:
        if (result := self.snapshot.working_set) is None:
            return self._sample("working set", _FIRST_WORKING_SET, budget)
        return self._known("working set", result.key, budget) or self._keep(
            "working set", result.key, result.arrays["rows"], result.arrays["sampled"]
        )

    def predictor(self, budget: Budget) -> Predictor:
        machine, snapshot, caches = self.machine(budget), self.snapshot, self._caches
        settings, labels, size = snapshot.settings, snapshot.labels, len(snapshot.pool)
        assert caches is not None
        if caches.predictor is not None and caches.predictor[:2] == (labels, size):
            return caches.predictor[2]
        problems = machine.problems
        decision, base = machine.correction, machine.base.decision if machine.base else None
        own = settings.model.classifier == "svm" or not len(problems)
        if not own:
            decision, base = fit_classifier(settings, machine.space, self.points, size, labels, problems, budget), None
        tested, values = machine.held_out()

        def reference() -> Floats:
            return self.reference(budget).scores.astype(np.float64)

        fitted = calibration.fit(problems.scores(values), labels.members[tested], settings, reference)
        predictor = Predictor(machine.space, problems, decision, base, fitted)
        # A classifier that was cut short must not answer later calls, which have time of their own.
        if own or not budget.spent:
            caches.predictor = labels, size, predictor
        return predictor

    @property
    def nbytes(self) -> int:
        total = 0 if self._encoded is None else self._encoded[1].nbytes
        for caches in filter(None, [self._caches, *self._handed_over.values()]):
            total += caches.machine.nbytes + sum(candidates.nbytes for _, candidates in caches.sets.values())
        return total + sum(result.nbytes for result in self.snapshot.results.values())

    def _sample(self, name: str, count: int, budget: Budget) -> Candidates:
        size = len(self.snapshot.pool)
        if (known := self._known(name, size, budget)) is not None:
            return known
        rows = sample(size, count, generator(self.snapshot.settings, name))
        return self._keep(name, size, rows, np.ones(len(rows), bool))

    def _known(self, name: str, key: Hashable, budget: Budget) -> Candidates | None:
        self.machine(budget)
        assert self._caches is not None
        known = self._caches.sets.get(name)
        return known[1] if known is not None and known[0] == key else None

    def _keep(self, name: str, key: Hashable, rows: Rows, sampled: Mask) -> Candidates:
        assert self._caches is not None
        machine, encoded = self._caches.machine, self.encoded
        space = machine.space
        candidates = Candidates(machine, rows, lambda rows: space.adapt(encoded.keep(name, rows)), sampled)
        self._caches.sets[name] = key, candidates
        return candidates
