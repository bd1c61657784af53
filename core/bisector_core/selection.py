"""Gathers the candidates for a request and puts them before the strategy."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from bisector_core import working_set
from bisector_core.budget import Budget
from bisector_core.data import Batch, Floats, Mask, Query, Rows
from bisector_core.fitting import Fitting
from bisector_core.models.candidates import Candidates
from bisector_core.models.machine import EXACT_LABELS, Machine
from bisector_core.published import SMALL_POOL, Snapshot
from bisector_core.sampling import draw, generator
from bisector_core.scan import Scan
from bisector_core.strategies.registry import strategy_named
from bisector_core.strategies.round import Round
from bisector_core.strategies.spread import explore

# A strategy that compares its picks with each other is asked for at most this many at a time, and told of at most
# this many pending items.
SLICE = 256
# A batch too large for the working set is picked from this many times as many items.
_CHOICE = 3
# Scanning a whole pool under a kernel keeps a number for each item and label.
_SCANNED_ITEMS = (1 << 25) // EXACT_LABELS
# Candidates, and the positions of those that are to be treated as if they weren't there.
_Set: TypeAlias = tuple[Candidates, Rows]
_NONE: Rows = np.empty(0, np.intp)


def scope(snapshot: Snapshot) -> str:
    """Where candidates come from: the whole "pool", a "draw", a "scan" or the "working set"."""
    settings, size = snapshot.settings, len(snapshot.pool)
    wanted: str = getattr(strategy_named(settings.strategy), "SCOPE", "working set")
    if wanted == "draw" or (wanted == "scan" and settings.kernel == "linear"):
        return wanted
    return "pool" if size <= (_SCANNED_ITEMS if wanted == "scan" else SMALL_POOL) else "working set"


class Selection:
    """Keeps the candidates of one request for the next, while they still apply."""

    def __init__(self) -> None:
        self._scan = Scan()
        self._memory: tuple[Candidates, dict[str, Any]] | None = None
        self._widened: tuple[Candidates, Candidates, Rows] | None = None
        # The rows last picked, under which labels, and their decision values if the strategy had them.
        self._picked: tuple[Snapshot, Rows, Floats] | None = None

    def suggest(self, fitting: Fitting, query: Query, budget: Budget) -> Batch:
        snapshot, machine = fitting.snapshot, fitting.machine(budget)
        settings, labels = snapshot.settings, snapshot.labels
        strategy, source = strategy_named(settings.strategy), scope(snapshot)
        choose: Callable[[Round], Batch] = strategy.choose
        rng = generator(settings, "round", len(labels), len(query.pending))
        available, pending = query.available, query.pending[-SLICE:]
        sets: Iterator[_Set]
        size = SLICE
        if not len(machine.problems) and not getattr(strategy, "STARTS_COLD", False):
            choose, sets = explore, self._drawn(fitting, machine, query, rng)
        elif source in ("draw", "scan"):
            rows = (
                draw(available, query.count, rng)
                if source == "draw"
                else self._scan.nearest(machine, snapshot.pool, fitting.encoded, available, query.count, budget)
            )
            sets, size = iter([(Candidates(machine, rows, fitting.points), _NONE)]), query.count
        else:
            sets = self._ranked(fitting, machine, source, query, rng, budget)

        picks: list[Rows] = []
        reasons: list[str] = []
        notes: dict[str, None] = {}
        for start in range(0, query.count, size):
            if picks:
                available = available.copy() if start == size else available
                available[picks[-1]] = False
                pending = np.concatenate([pending, picks[-1]])[-SLICE:]
            candidates, absent = next(sets)
            if self._memory is None or self._memory[0] is not candidates:
                self._memory = candidates, {}
            unlabelled = np.ones(len(candidates), bool)
            unlabelled[candidates.positions(labels.rows)] = False
            eligible = available[candidates.rows]
            unlabelled[absent] = eligible[absent] = False
            batch = choose(
                Round(
                    settings=settings,
                    labels=labels,
                    machine=machine,
                    candidates=candidates,
                    count=min(size, query.count - start),
                    available=eligible,
                    unlabelled=unlabelled,
                    pending=candidates.positions(pending),
                    pool_size=len(snapshot.pool),
                    rng=rng,
                    budget=budget,
                    memory=self._memory[1],
                )
            )
            picks.append(candidates.rows[batch.rows])
            if query.count <= size and candidates.scored:
                self._picked = snapshot, picks[0], candidates.values[batch.rows].astype(np.float64)
            reasons += batch.reasons
            notes |= dict.fromkeys(batch.notes)
        return Batch(np.concatenate(picks) if picks else _NONE, reasons, tuple(notes))

    def values_of(self, snapshot: Snapshot, rows: Rows) -> Floats | None:
        """The machine's values of the batch just suggested, which a service asks for next."""
        picked = self._picked
        return picked[2] if picked and picked[0] is snapshot and np.array_equal(picked[1], rows) else None

    @property
    def nbytes(self) -> int:
        return self._scan.nbytes + (0 if self._widened is None else self._widened[1].nbytes)

    def _drawn(self, fitting: Fitting, machine: Machine, query: Query, rng: np.random.Generator) -> Iterator[_Set]:
        rows = rng.permutation(draw(query.available, 64 + _CHOICE * query.count, rng))
        return _dealt(fitting, machine, rows, query, np.ones(len(rows), bool))

    def _ranked(
        self, fitting: Fitting, machine: Machine, source: str, query: Query, rng: np.random.Generator, budget: Budget
    ) -> Iterator[_Set]:
        while source == "pool":
            yield fitting.whole_pool(budget), _NONE
        kept = fitting.working_set(budget)
        if query.count <= SLICE and np.count_nonzero(query.available[kept.rows]) >= max(_CHOICE * query.count, SLICE):
            yield self._with_pending(fitting, kept, query.pending[-SLICE:])
        sampled = draw(query.available, max(query.count, SLICE), rng)
        best = working_set.shortlist(
            fitting, query.available, SLICE + (_CHOICE - 1) * query.count, sampled, rng, budget
        )
        rows = np.concatenate([best, rng.permutation(np.setdiff1d(sampled, best))])
        yield from _dealt(fitting, machine, rows, query, np.isin(rows, sampled))

    def _with_pending(self, fitting: Fitting, kept: Candidates, pending: Rows) -> _Set:
        """The working set with the pending items that it lacks, such as those picked from the one before it.

        Also the positions of earlier guests that are still there, but must now go unnoticed.
        """
        if not len(pending) or len(kept.positions(pending)) == len(pending):
            return kept, _NONE
        widened = self._widened
        if widened is None or widened[0] is not kept or len(widened[1].positions(pending)) < len(pending):
            guests = np.setdiff1d(pending, kept.rows)
            widened = self._widened = kept, kept.with_guests(Candidates(kept.machine, guests, fitting.points)), guests
        return widened[1], widened[1].positions(widened[2][~np.isin(widened[2], pending)])


def _dealt(fitting: Fitting, machine: Machine, rows: Rows, query: Query, sampled: Mask) -> Iterator[_Set]:
    """Deal available rows into a set of candidates for each slice of the batch, in proportion to the slices' sizes."""
    hands = np.resize(np.argsort(np.arange(query.count) % SLICE, kind="stable") // SLICE, len(rows))
    for hand in range(hands.max() + 1):
        dealt = np.union1d(rows[hands == hand], query.pending[-SLICE:])
        yield Candidates(machine, dealt, fitting.points, np.isin(dealt, rows[sampled])), _NONE
