"""The settings that make a Label Studio project follow the queue, and the way back.

What they were before is kept as a line in the project's description. So the connector has no files of its own, and
whoever opens the project sees why its order changed.
"""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from bisector_label_studio import hooks
from bisector_label_studio.errors import StudioError
from bisector_label_studio.studio import Studio
from bisector_label_studio.tasks import MODEL_VERSION

Say = Callable[[str], None]

STEERED = {"sampling": "Uncertainty sampling", "model_version": MODEL_VERSION}
_LEAD = "Bisector orders these tasks. It keeps this line to undo that: "
_LINE = re.compile(rf"\s*{re.escape(_LEAD)}(\{{.*\}})")


@dataclass(frozen=True)
class Note:
    """The Bisector project that steers, by name and time of creation, and the settings as they were before."""

    project: str
    sampling: str
    model_version: str

    @classmethod
    def find(cls, settings: dict[str, Any]) -> "Note | None":
        line = _LINE.search(settings["description"] or "")
        try:
            return cls(**json.loads(line[1])) if line else None
        except (ValueError, TypeError):
            return None


class Steering:
    def __init__(self, studio: Studio, say: Say) -> None:
        self.project = ""
        self._studio = studio
        self._say = say
        self._note: Note | None = None
        self._set_up = False

    def ensure(self, settings: dict[str, Any], queued: bool) -> None:
        """Make or mend the settings. Label Studio takes a model version only once it has a prediction: `queued`."""
        found = Note.find(settings)
        note = found or self._note or Note("", settings["sampling"], "")
        if not self._set_up:
            # What was chosen while nothing steered is the project's own choice.
            own = {name: settings[name] for name, ours in STEERED.items() if settings[name] not in (ours, None)}
            note = replace(note, **own)
        self._note = replace(note, project=self.project)
        wanted = STEERED if queued else {}
        changes = {name: value for name, value in wanted.items() if settings[name] != value}
        told = [_change(name, settings[name], value) for name, value in changes.items()]
        if found != self._note:
            line = _LEAD + json.dumps(asdict(self._note))
            changes["description"] = f"{_without_note(settings)}\n\n{line}".lstrip()
            told.append("description: added a line that records the earlier settings")
        if changes:
            self._studio.change(**changes)
        for change in told:
            self._say(f"{'Repaired' if self._set_up else 'Changed'} {change}")
        self._set_up = self._set_up or queued

    def pause(self) -> None:
        """Give the project its own order back for a while.

        Label Studio falls back on random order only once every suggestion is annotated. While someone sits on the
        last one, it tells everyone else that there are no tasks.
        """
        if self._set_up and self._note:
            _restore(self._studio, self._studio.settings(), self._note, self._say)
            self._set_up = False


def undo(studio: Studio, say: Say) -> None:
    """Take out all that the connector put in. A setting that someone has changed since then stays as it is."""
    settings = studio.settings()
    note = Note.find(settings)
    webhooks = hooks.remove(studio)
    path = f"/api/projects/{studio.project}/model-versions/"
    predictions = studio.request("DELETE", path, {"model_version": MODEL_VERSION})["deleted_predictions"]
    if not (webhooks or predictions or note):
        say("The project holds nothing of Bisector's.")
        return
    say(f"Removed {webhooks} webhooks and {predictions:,} predictions of model version {MODEL_VERSION!r}.")
    if note is None:
        say("The description no longer records the earlier settings, so the task sampling stays as it is.")
        return
    _restore(studio, settings, note, say)
    studio.change(description=_without_note(settings))
    say("Restored the description.")


def _restore(studio: Studio, settings: dict[str, Any], note: Note, say: Say) -> None:
    # Label Studio unsets the model version when its predictions are deleted.
    for name, untouched in (("sampling", [STEERED["sampling"]]), ("model_version", [MODEL_VERSION, None])):
        before = getattr(note, name)
        if settings[name] in untouched and settings[name] != before:
            try:
                studio.change(**{name: before})
                say(f"Restored {_change(name, settings[name], before)}")
            except StudioError as error:
                if not error.refused:
                    raise
                say(f"Could not restore {name} to {before!r}. {error}")


def _without_note(settings: dict[str, Any]) -> str:
    return _LINE.sub("", settings["description"] or "")


def _change(name: str, old: str | None, new: str) -> str:
    return f"{name.replace('_', ' ')}: {old or ''!r} -> {new!r}"
