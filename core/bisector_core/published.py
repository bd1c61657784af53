"""The results of heavy work: what each was based on, whether it still applies, and when it is due again."""

import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache

import numpy as np

from bisector_core.arrays import digest, nest, section
from bisector_core.data import Arrays, Labels, Pool
from bisector_core.models.machine import EXACT_LABELS
from bisector_core.models.primal import Record
from bisector_core.settings import Settings

INDEX, VIEW_WEIGHTS, MODEL, WORKING_SET = "index", "view_weights", "model", "working_set"
# A pool of up to this many items is its own working set, and does all its work inside calls.
SMALL_POOL = 4096
FIRST_WEIGHTS, WEIGHTS_GROWTH = 10, 1.5


class Need(IntEnum):
    NONE = 0
    DUE = 1
    # Calls wait for it.
    OVERDUE = 2


def _need(lag: float, due: float, overdue: float) -> Need:
    return Need.OVERDUE if lag >= overdue else Need(lag >= due)


class Result:
    """Published arrays, with the size of the pool, its removals, the number of labels and the context behind them."""

    def __init__(self, published: Arrays) -> None:
        self.published, self.arrays = published, section("result", published)
        # Tells this result from any other, wherever it was loaded.
        self.key: tuple[int, ...] = tuple(published["basis"].tolist())
        self.items, self.removals, self.labels, self.context, _ = self.key

    @cached_property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.published.values())

    @cached_property
    def record(self) -> Record:
        return Record(self.arrays)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A project at one moment. Each result is None unless it applies."""

    settings: Settings
    pool: Pool
    labels: Labels
    results: Mapping[str, Result]

    def stamp(self, kind: str, arrays: Arrays) -> Arrays:
        checksum = 0
        for array in arrays.values():
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        basis = len(self.pool), self.pool.removals, len(self.labels), self._context(kind), checksum
        return nest("result", arrays) | {"basis": np.array(basis, np.int64)}

    def with_result(self, kind: str, result: Result) -> "Snapshot":
        return Snapshot(self.settings, self.pool, self.labels, {**self.results, kind: result})

    @cached_property
    def model_key(self) -> Hashable:
        """Stands for all that a machine depends on besides the labels."""
        source = self.model or self.view_weights
        return self.pool.removals, self.index and self.index.key, source and source.key

    @cached_property
    def working_key(self) -> Hashable:
        """Stands for the rows of the working set."""
        return self.working_set.key if self.working_set else len(self.pool)

    @property
    def index(self) -> Result | None:
        return self.results.get(INDEX)

    @cached_property
    def view_weights(self) -> Result | None:
        return self._in_context(VIEW_WEIGHTS)

    @cached_property
    def model(self) -> Result | None:
        result = self._in_context(MODEL) if len(self.labels) > EXACT_LABELS else None
        return result if result and result.arrays and result.removals == self.pool.removals else None

    @cached_property
    def working_set(self) -> Result | None:
        result = self._in_context(WORKING_SET)
        return result if result and result.removals == self.pool.removals else None

    def index_need(self) -> Need:
        if self.index is None:
            return Need.OVERDUE
        small = len(self.pool) <= SMALL_POOL
        if self.index.removals != self.pool.removals and len(self.pool) < 3 * self.index.items:
            return Need.DUE
        return _need(len(self.pool) / self.index.items, 1.1 if small else 1.25, 3)

    def view_weights_need(self) -> Need:
        count = len(self.labels)
        if self.settings.kernel != "adaptive" or count < FIRST_WEIGHTS:
            return Need.NONE
        if self.view_weights is None:
            return _need(count, FIRST_WEIGHTS, 10 * FIRST_WEIGHTS)
        fitted = self.view_weights.labels
        return _need(max(count / fitted, fitted / count), WEIGHTS_GROWTH, 5)

    def model_need(self) -> Need:
        if len(self.labels) <= EXACT_LABELS:
            # An unused fit may still hold traces of removed items.
            unused = self.results.get(MODEL)
            return Need(bool(unused and unused.arrays and unused.removals != self.pool.removals))
        if self.model is None:
            # The exact model carries on a little way, so that crossing the line stalls nobody.
            return _need(len(self.labels), EXACT_LABELS, 1.25 * EXACT_LABELS)
        record = self.model.record
        lag = _need(len(record.unseen(self.labels)), min(max(record.count // 16, 128), 512), 1024)
        return max(lag, _need(record.outdated(self.labels), 1, 64))

    def working_set_need(self) -> Need:
        fitted = 0 if self.working_set is None else self.working_set.labels
        lag = _need(abs(len(self.labels) - fitted), min(max(fitted // 3, 10), 256), min(max(fitted, 100), 1024))
        if self.working_set is None:
            return lag
        return max(lag, _need(len(self.pool) / self.working_set.items, 1.01, 2))

    def _in_context(self, kind: str) -> Result | None:
        result = self.results.get(kind)
        return result if result and self.index and result.context == self._context(kind) else None

    def _context(self, kind: str) -> int:
        """A digest of the index and the settings, as far as this kind of result is void without them."""
        index = None if kind in (INDEX, WORKING_SET) or self.index is None else self.index.key
        return _context(self.settings, index)


@lru_cache(maxsize=256)
def _context(settings: Settings, index: Hashable) -> int:
    model, target = settings.model, settings.target if settings.strategy == "find" else None
    kernel = index and (settings.kernel, model.c, model.gamma, model.degree, model.coef0)
    return digest(repr((index, target, kernel)))
