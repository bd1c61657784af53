"""The keyboard loop: show an item, take a key, store the answer."""

import textwrap
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np
from rich.text import Text

from bisector import DeadlineExceeded, InvalidArgument, Project, ResourceExhausted, Suggestion
from bisector_cli.keyboard import BACKSPACE, END, ENTER, ESCAPE
from bisector_cli.terminal import out, safe, say

Choice = list[str] | Literal["skip", "undo", "quit"]

_COMMANDS: dict[str, Choice] = {"s": "skip", "u": "undo", "q": "quit", END: "quit"}
_HOTKEYS = "1234567890abcdefghijkloprtvwxyz"
_LABELS_BETWEEN_ADVICE = 25


class Session:
    """One annotator at one terminal. Each answer is stored before the next item shows."""

    def __init__(self, project: Project, annotator: str, next_key: Callable[[], str], blind: bool) -> None:
        self._project, self._annotator, self._next_key, self._blind = project, annotator, next_key, blind
        self._info = project.info()
        self._hotkeys: dict[str, str] = {}
        self._answered: list[tuple[Suggestion, Choice]] = []
        self._advised = self._two_classes_seen = False

    @property
    def labelled(self) -> int:
        return sum(isinstance(choice, list) for _, choice in self._answered)

    def run(self) -> None:
        again: Suggestion | None = None
        while True:
            item = again or self._next_item()
            choice = self._ask(item) if item else self._ask_at_end()
            again = None
            if choice == "quit":
                return
            if choice == "undo":
                again = self._undo()
            elif item and not self._store(item, choice):
                again = item

    def _next_item(self) -> Suggestion | None:
        batch = self._project.suggest(annotator=self._annotator)
        if not batch:
            say()
            say("Nothing is left for you to label." if batch.exhausted else "Others hold every remaining item for now.")
        return batch[0] if batch else None

    def _store(self, item: Suggestion, choice: Choice) -> bool:
        try:
            if isinstance(choice, list):
                self._project.label({item.id: choice}, annotator=self._annotator)
            else:
                self._project.skip([item.id], annotator=self._annotator)
        except (InvalidArgument, ResourceExhausted) as error:
            say(f"Not stored: {error}", style="red")
            return False
        self._answered.append((item, choice))
        say("Stored: " + (", ".join(choice) or "no class") if isinstance(choice, list) else "Skipped.", style="green")
        if isinstance(choice, list) and not self._advised and self.labelled % _LABELS_BETWEEN_ADVICE == 0:
            # Advice is not worth keeping the annotator waiting.
            with suppress(DeadlineExceeded):
                advice = self._project.progress(timeout=1).recommendation
                if advice and advice.stop:
                    self._advised = True
                    say(f"You can stop now. {advice.explanation}", style="bold")
        return True

    def _undo(self) -> Suggestion:
        item, _ = self._answered[-1]
        self._project.retract([item.id], annotator=self._annotator)
        self._answered.pop()
        say("Taken back.", style="yellow")
        return item

    def _ask_at_end(self) -> Choice:
        if not self._answered:
            return "quit"
        say("u undo   q quit", style="dim")
        while (key := self._next_key()) not in ("u", "q", ENTER, END):
            pass
        return "undo" if key == "u" else "quit"

    def _ask(self, item: Suggestion) -> Choice:
        """Enter alone never labels with a class: somebody who types it after each key would label items unseen."""
        self._info = self._project.info()
        self._assign_hotkeys()
        guess = [item.predicted] if isinstance(item.predicted, str) else item.predicted
        guess = guess if not self._blind and self._has_alternatives() else None
        self._show(item, guess)
        chosen: list[str] = []
        while True:
            key = self._next_key()
            if key == "u" and not self._answered:
                say("There is nothing to undo.")
            elif key in _COMMANDS:
                return _COMMANDS[key]
            elif key == "m":
                self._print_content(item, whole=True)
            elif key == " " and guess is not None:
                return guess
            elif self._info.settings.multi_label and (key == "-" or (key == ENTER and chosen)):
                return chosen if key == ENTER else []
            elif name := self._hotkeys.get(key) or (key in ("/", "n") and self._type_class(new=key == "n")):
                if not self._info.settings.multi_label:
                    return [name]
                chosen = [each for each in chosen if each != name] if name in chosen else [*chosen, name]
                say("Chosen: " + (", ".join(chosen) or "nothing"))

    def _has_alternatives(self) -> bool:
        """A model that has seen one class is sure of everything, and its guess says nothing."""
        if not self._two_classes_seen:
            classes = self._project.progress(counts_only=True).classes
            self._two_classes_seen = sum(each.count > 0 for each in classes) > 1
        return self._two_classes_seen

    def _assign_hotkeys(self) -> None:
        """A class keeps its key for the whole session. One that is called by a single character gets that key."""
        classes = self._info.classes
        self._hotkeys = {key: name for key, name in self._hotkeys.items() if name in classes}
        keyed = set(self._hotkeys.values())
        waiting = [name for name in classes if name not in keyed]
        own = [name for name in waiting if len(name) == 1 and (name in _HOTKEYS or name.isupper())]
        self._hotkeys = {name: name for name in own} | self._hotkeys
        # A digit that stood for another digit's class would invite mistakes.
        spare = _HOTKEYS[10:] if any(name.isdigit() for name in classes) else _HOTKEYS
        free = [key for key in spare if key not in self._hotkeys]
        self._hotkeys.update(zip(free, (name for name in waiting if self._hotkeys.get(name) != name), strict=False))

    def _show(self, item: Suggestion, guess: list[str] | None) -> None:
        info = self._info
        say()
        say(f"Item {item.id}  ({info.labelled_count:,} of {info.item_count:,} labelled)", style="bold")
        cut = self._print_content(item, whole=False)
        if guess is not None:
            say(
                f"Model: {', '.join(guess) or 'no class'} ({item.confidence:.0%}). Why this item: {item.reason}",
                style="dim",
            )
        _menu(list(self._hotkeys.items()))
        unkeyed, multi_label = len(info.classes) - len(self._hotkeys), info.settings.multi_label
        offers = [
            (multi_label, "enter", "store"),
            (multi_label, "-", "no class"),
            (guess is not None, "space", "agree"),
            (len(info.classes) > 9, "/", f"find a class ({unkeyed} more)" if unkeyed else "find a class"),
            (not info.settings.classes, "n", "new class"),
            (cut, "m", "more"),
            (True, "s", "skip"),
            (True, "u", "undo"),
            (True, "q", "quit"),
        ]
        _menu([(key, meaning) for offered, key, meaning in offers if offered], "dim")

    def _print_content(self, item: Suggestion, whole: bool) -> bool:
        """Print as much as leaves room for the menus, and return whether there is more."""
        lines = [
            line
            for paragraph in safe(_content(item, self._info.settings.feature_names), lines=True).strip().split("\n")
            for line in textwrap.wrap(paragraph, max(20, min(out.width, 120) - 4)) or [""]
        ]
        room = len(lines) if whole else max(8, out.height - 12)
        # The bar keeps a text from passing for the program's own lines.
        out.print("\n".join(f"| {line}" for line in lines[:room] + ["…"] * (len(lines) > room)))
        return len(lines) > room

    def _type_class(self, new: bool) -> str | None:
        """Take a name, showing the classes that fit as it is typed. Escape, or an empty name, gives None."""
        new = new and not self._info.settings.classes
        typed = ""
        while True:
            wanted = typed.strip().casefold()
            fits = [name for name in self._info.classes if wanted in name.casefold()]
            fits.sort(
                key=lambda name: (
                    name != typed.strip(),
                    name.casefold() != wanted,
                    not name.casefold().startswith(wanted),
                )
            )
            prompt = f"{'New' if new else 'Find'} class: {typed}"
            _redraw(prompt, f"  [{', '.join(fits[:8]) or 'no such class'}]" if wanted and (fits or not new) else "")
            key = self._next_key()
            if key in (ESCAPE, END) or (key == ENTER and not wanted):
                say()
                return None
            if key == ENTER and (new or fits):
                say()
                return fits[0] if fits and (not new or fits[0].casefold() == wanted) else typed.strip()
            if key == BACKSPACE:
                typed = typed[:-1]
            elif len(key) == 1 and key.isprintable():
                typed += key


def _content(item: Suggestion, feature_names: list[str]) -> str:
    if item.text is not None:
        return item.text if item.text.strip() else "(empty)"
    if isinstance(item.vector, np.ndarray):
        if len(feature_names) == len(item.vector):
            return "  ".join(f"{name}={value:.7g}" for name, value in zip(feature_names, item.vector, strict=True))
        return " ".join(f"{value:.5g}" for value in item.vector)
    assert item.vector is not None
    return " ".join(f"{index}:{value:.5g}" for index, value in zip(item.vector.indices, item.vector.data, strict=True))


def _menu(entries: list[tuple[str, str]], style: str = "") -> None:
    line = Text()
    for key, meaning in entries:
        entry = Text.assemble((key, "bold cyan"), " ", (safe(meaning, limit=40), style), "   ")
        if line and line.cell_len + entry.cell_len > out.width:
            out.print(line)
            line = Text()
        line.append_text(entry)
    if line:
        out.print(line)


def _redraw(prompt: str, hint: str) -> None:
    """Rewrite the current line, and leave the cursor after `prompt`."""
    if out.is_terminal:
        prompt = safe(prompt)[-(out.width // 2) :]
        line = Text.assemble(prompt, (safe(hint), "dim"))
        line.truncate(out.width - 1)
        out.file.write("\r\x1b[K")
        out.print(line, end="")
        out.file.write("\r" + prompt)
        out.file.flush()
