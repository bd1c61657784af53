"""A line on the terminal that shows a long call at work."""

import sys
import threading
import time
from typing import Self

_DELAY_SECONDS = 0.4
_REDRAW_SECONDS = 0.1
_WIDTH = 24


class ProgressBar:
    """Drawn by a thread of its own, so that it moves while the caller is blocked. A quick call draws nothing.

    `shown` of None means: if standard error is a terminal.
    """

    def __init__(self, shown: bool | None, title: str, total: int | None = None) -> None:
        self.title = title
        self.total = total
        self.done = 0
        if shown is None:
            shown = sys.stderr is not None and sys.stderr.isatty()
        self._finished = threading.Event() if shown else None

    def __enter__(self) -> Self:
        if self._finished is not None:
            self._thread = threading.Thread(target=self._draw, args=(self._finished,), daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._finished is not None:
            self._finished.set()
            self._thread.join()

    def _draw(self, finished: threading.Event) -> None:
        started, widest = time.monotonic(), 0
        while not finished.wait(_REDRAW_SECONDS if widest else _DELAY_SECONDS):
            line = self._line(time.monotonic() - started)
            widest = max(widest, len(line))
            print("\r" + line.ljust(widest), end="", file=sys.stderr, flush=True)
        if widest:
            print("\r" + " " * widest + "\r", end="", file=sys.stderr, flush=True)

    def _line(self, seconds: float) -> str:
        total = self.total
        if not total:
            count = f" {self.done:,}" if self.done else ""
            return f"{self.title}{count}  {seconds:.1f} s"
        filled = _WIDTH * self.done // total
        return f"{self.title} [{'#' * filled:-<{_WIDTH}}] {self.done:,}/{total:,}  {seconds:.1f} s"
