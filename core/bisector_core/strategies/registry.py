"""What a strategy is, and which there are."""

import functools
import importlib
from typing import Protocol, cast

from bisector_core.data import Batch
from bisector_core.strategies.round import Round

STRATEGIES = (
    "auto",
    "random",
    "simple_margin",
    "maxmin_margin",
    "ratio_margin",
    "hybrid_margin",
    "minmax_distance",
    "pruning",
    "committee",
    "entropy",
    "find",
)


class Strategy(Protocol):
    """A module that chooses items.

    It may also define:
    - `STARTS_COLD = True`, to be asked even while no class has both members and non-members. Otherwise the learner
      spreads those first picks over the pool itself.
    - `SCOPE`: where its candidates come from on a large pool. By default they are the working set; with "draw", a
      fresh uniform sample; with "scan", the items of the whole pool that are nearest a boundary.
    - `check(settings)`, which raises `Unsolvable`, and `warm_up()`, which compiles its loops.
    - `priority(scores, labels, settings) -> (n,)`: the higher, the more an item with these scores (n, classes)
      belongs in the working set. The default is nearness to a boundary.
    - `distances(candidates) -> (m,)`: the lower, the more so. It has the last word where variances count too.
    """

    def choose(self, round: Round) -> Batch:
        """Return `round.count` distinct, available positions among the round's candidates, best first."""


@functools.cache
def strategy_named(name: str) -> Strategy:
    return cast(Strategy, importlib.import_module(f"bisector_core.strategies.{name}"))
