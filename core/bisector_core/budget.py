"""The time that a caller allows. The core has no clock of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bisector_core.errors import Interrupted


@dataclass(frozen=True, slots=True)
class Budget:
    """`seconds_left` is 0 or less once the deadline is near or the call is cancelled."""

    seconds_left: Callable[[], float]

    @property
    def spent(self) -> bool:
        """A search that has an answer should now stop, return it and leave a note."""
        return self.seconds_left() <= 0

    def check(self) -> None:
        """Stop work that has no partial answer."""
        if self.spent:
            raise Interrupted


UNLIMITED = Budget(lambda: math.inf)
