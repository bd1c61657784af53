"""A pool as one index encodes it, lazily."""

from collections.abc import Callable, Iterator

import numpy as np

from bisector_core.budget import UNLIMITED, Budget
from bisector_core.data import Floats, Inputs, Matrix, Pool, Rows
from bisector_core.features.points import Points, inner, join, size_of
from bisector_core.features.space import Space

# Items are encoded this many at a time, which bounds scratch memory and the time between looks at the budget.
BLOCK = 2048
_SCREEN_BLOCK, _BLOCK_VALUES = 16_384, 1 << 17
_BLOCK_CHARACTERS = 8_000_000


def blocks(inputs: Inputs, size: int = BLOCK) -> Iterator[slice]:
    """Runs of at most `size` items, and of fewer where texts are long."""
    start = 0
    while start < len(inputs):
        count = min(size, len(inputs) - start)
        if inputs.texts is not None and count > 1:
            ends = np.cumsum([len(text) for text in inputs.texts[start : start + count]])
            count = max(1, int(np.searchsorted(ends, _BLOCK_CHARACTERS)))
        yield slice(start, start + count)
        start += count


class EncodedPool:
    """Remembers the points of a few named sets of rows, for a pool that only grows.

    Jobs on other threads share it. That is safe because each entry is immutable, is replaced in one assignment, and
    only saves work: no result depends on what is remembered.
    """

    def __init__(self, pool: Pool, space: Space) -> None:
        self.pool, self.space = pool, space
        self._kept: dict[str, tuple[Rows, Points]] = {}
        self._screens: dict[int, Matrix] = {}

    def grow(self, pool: Pool) -> None:
        if pool is not self.pool and len(pool) >= len(self.pool):
            self.pool = pool

    def points(self, rows: Rows, budget: Budget = UNLIMITED) -> Points:
        """The points of one or more rows."""
        runs: list[Points] = []
        places, missing = [], np.arange(len(rows))
        for kept, points in sorted(self._kept.values(), key=lambda entry: (entry[0] is not rows, -len(entry[0]))):
            if kept is rows:
                return points
            found = np.minimum(np.searchsorted(kept, rows[missing]), len(kept) - 1)
            hit = kept[found] == rows[missing]
            if hit.all() and not runs:
                return points if np.array_equal(kept, rows) else points.take(found)
            if hit.any():
                runs.append(points.take(found[hit]))
                places.append(missing[hit])
                missing = missing[~hit]
        if len(missing):
            inputs = self.pool.inputs.take(rows[missing])
            for block in blocks(inputs):
                if block.start:
                    budget.check()
                runs.append(self.space.encode(inputs.take(block)))
            places.append(missing)
        return join(runs) if len(places) == 1 else join(runs).take(np.argsort(np.concatenate(places)))

    def keep(self, name: str, rows: Rows, budget: Budget = UNLIMITED) -> Points:
        """The points of sorted, distinct rows, remembered in place of the last set of that name."""
        points = self.points(rows, budget)
        self._kept = self._kept | {name: (rows, points)}
        return points

    def screened(
        self, pool: Pool, weights: Matrix, bias: Floats, budget: Budget, wanted: Callable[[], bool] = lambda: True
    ) -> Iterator[tuple[int, Floats]]:
        """p linear functions of the screening rows of a whole pool, in runs that each come with their first row."""
        weights, bias, size = weights.astype(np.float32), bias.astype(np.float32), max(1, _BLOCK_VALUES // len(bias))
        for first, rows in self._screening_rows(pool, budget):
            for start in range(0, rows.shape[0], size):
                if wanted():
                    yield (
                        first + start,
                        inner(Points((rows,)).take(slice(start, start + size)).parts[0], weights) + bias,
                    )

    def _screening_rows(self, pool: Pool, budget: Budget) -> Iterator[tuple[int, Matrix]]:
        """Those that take work to make are remembered."""
        start = 0
        while start < len(pool):
            if (rows := self._screens.get(start)) is None or start + rows.shape[0] > len(pool):
                inputs = pool.inputs.take(slice(start, start + _SCREEN_BLOCK))
                inputs = inputs.take(next(blocks(inputs, _SCREEN_BLOCK)))
                rows = self.space.screen(inputs)
                if rows is inputs.vectors:
                    yield 0, pool.inputs.vectors
                    return
                self._screens[start] = rows
                if start + rows.shape[0] < len(pool):
                    budget.check()
            yield start, rows
            start += rows.shape[0]

    @property
    def nbytes(self) -> int:
        kept = {id(points): points for _, points in self._kept.values()}
        return sum(points.nbytes for points in kept.values()) + sum(map(size_of, list(self._screens.values())))
