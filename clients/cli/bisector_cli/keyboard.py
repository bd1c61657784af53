"""Reading single key presses."""

import codecs
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ESCAPE, ENTER, BACKSPACE, END = "\x1b", "\n", "\x7f", "\x04"

# An arrow or function key arrives as a sequence whose digits and letters must not count as key presses.
_KEY = re.compile(r"\x1b(?:\[\[?[0-?]*[ -/]*[@-~]|O.|[^\x1b])|.", re.DOTALL)
_SAME = {"\r": ENTER, "\b": BACKSPACE}


@contextmanager
def keys() -> Iterator[Callable[[], str]]:
    """Yield a function that waits for the next key, without echo. It gives END once the input has ended."""
    with _unbuffered() as read:
        pending: list[str] = []

        def next_key() -> str:
            while not pending:
                pending.extend(reversed(_KEY.findall(read())))
            key = pending.pop()
            return _SAME.get(key, key)

        yield next_key


@contextmanager
def _unbuffered() -> Iterator[Callable[[], str]]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")

    def read() -> str:
        data = os.read(sys.stdin.fileno(), 4096)
        return decoder.decode(data) if data else END

    if not sys.stdin.isatty():
        yield read
    elif sys.platform == "win32":
        from typer import getchar

        yield getchar
    else:
        import termios
        import tty

        before = termios.tcgetattr(sys.stdin)
        try:
            tty.setcbreak(sys.stdin)
            yield read
        finally:
            # A closed terminal has no mode left to restore.
            if sys.stdin.isatty():
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
