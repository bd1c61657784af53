"""Keeps a Bisector project equal to a Label Studio project.

Whatever is heard of a task, from a webhook or a poll, is turned into the answers that Bisector should hold on it, and
only the difference is sent. So hearing something twice is harmless, and hearing it late mends what was missed.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import repeat

from bisector import Answer, Project
from bisector_label_studio.form import Form
from bisector_label_studio.studio import Page
from bisector_label_studio.tasks import Annotation

QUEUE = "label-studio"
"""The annotator that holds the queue's leases. People are "label-studio:EMAIL"; nobody else's labels are touched."""

_REMOVALS_A_CALL = 50_000

Verdict = tuple[str, ...] | None
"""Sorted classes, or None for a skip."""


@dataclass
class Changes:
    """What was sent to Bisector."""

    added: int = 0
    edited: int = 0
    removed: int = 0
    answers: int = 0


class Mirror:
    """An item's id is its task's number. The caller holds one lock around every method."""

    def __init__(self, project: Project, form: Form) -> None:
        self._project = project
        self.form = form
        self.emails: Mapping[int, str] = {}
        self.changes = Changes()
        self._annotations: dict[str, dict[int, Annotation]] = defaultdict(dict)
        self._heard: dict[str, float] = {}
        items = project.items()
        self._texts = dict(zip(items.ids, map(hash, items.texts or repeat(None)), strict=False))
        self._held: dict[str, dict[str, Verdict]] = defaultdict(dict)
        for record in project.records("current"):
            if _ours(record.annotator) and not record.review:
                verdict = tuple(sorted(record.classes)) if record.action == "label" else None
                self._held[record.id][record.annotator] = verdict

    @property
    def ids(self) -> Collection[str]:
        return self._texts.keys()

    def labelled_count(self) -> int:
        return sum(any(verdict is not None for verdict in held.values()) for held in self._held.values())

    def matching(self, page: Page) -> int:
        """How many of these tasks are items already, with the same text."""
        return sum(self._texts.get(str(task.id)) == hash(self.form.text(task.data)) for task in page.tasks)

    def hear(self, task: int, annotation: Annotation) -> None:
        """Take in one new or edited annotation of a known task."""
        item = str(task)
        known = self._annotations[item].get(annotation.id)
        if known is None or known.updated <= annotation.updated:
            self._annotations[item][annotation.id] = annotation
        self._heard[item] = time.monotonic()
        self._settle([item])

    def read(self, page: Page) -> None:
        """Take in whole tasks."""
        self._store({str(task.id): self.form.text(task.data) for task in page.tasks})
        unsettled = []
        for task in page.tasks:
            item = str(task.id)
            annotations = {annotation.id: annotation for annotation in task.annotations}
            if self._heard.get(item, 0) > page.asked:
                # A webhook overtook this page. What it said stands until the next poll.
                annotations |= self._annotations[item]
            if annotations or item in self._annotations or item in self._held:
                self._annotations[item] = annotations
                unsettled.append(item)
        self._settle(unsettled)

    def keep_only(self, tasks: Iterable[int]) -> None:
        """Remove the items whose tasks are gone."""
        gone = list(self._texts.keys() - map(str, tasks))
        self._remove(gone)
        for item in gone:
            self._annotations.pop(item, None)
        self.changes.removed += len(gone)

    def _store(self, texts: dict[str, str]) -> None:
        new = {item: text for item, text in texts.items() if self._texts.get(item) != hash(text)}
        if not new:
            return
        # An item's content can't change, so an edited one is replaced. As in Label Studio, it keeps its labels.
        edited = new.keys() & self._texts.keys()
        records = self._project.records("current") if edited else []
        self._remove(list(edited))
        self._project.add(new.keys(), texts=new.values())
        self._texts.update((item, hash(text)) for item, text in new.items())
        for review in (False, True):
            answers = [
                _answer(record.id, record.annotator, tuple(record.classes) if record.action == "label" else None)
                for record in records
                if record.id in edited and record.review == review and (review or not _ours(record.annotator))
            ]
            if answers:
                self._project.submit(answers, review=review)
        self.changes.added += len(new) - len(edited)
        self.changes.edited += len(edited)

    def _remove(self, items: list[str]) -> None:
        for start in range(0, len(items), _REMOVALS_A_CALL):
            self._project.remove(items[start : start + _REMOVALS_A_CALL])
        for item in items:
            del self._texts[item]
            self._held.pop(item, None)

    def _settle(self, items: list[str]) -> None:
        wanted = {item: self._verdicts(self._annotations[item].values()) for item in items}
        answers = []
        for item, verdicts in wanted.items():
            held = self._held[item]
            answers += [Answer(item, action="retract", annotator=name) for name in held.keys() - verdicts.keys()]
            answers += [_answer(item, name, verdict) for name, verdict in verdicts.items() - held.items()]
        if answers:
            touched = dict.fromkeys(answer.id for answer in answers)
            self._project.submit([*answers, *(Answer(item, action="release") for item in touched)], annotator=QUEUE)
            self._held.update(wanted)
            self.changes.answers += sum(answer.annotator != QUEUE for answer in answers)

    def _verdicts(self, annotations: Iterable[Annotation]) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for annotation in sorted(annotations, key=lambda annotation: (annotation.updated, annotation.id)):
            user = annotation.user
            name = f"{QUEUE}:{'unknown' if user is None else self.emails[user]}"
            verdict = None if annotation.skipped else self.form.chosen(annotation.result)
            # Label Studio keeps a label beside the same person's later skip, and counts the task as done.
            if verdict is not None or name not in verdicts:
                verdicts[name] = verdict
        if verdicts and all(verdict is None for verdict in verdicts.values()):
            # Label Studio won't serve this task to the same people again, so it must not take a place in the queue.
            verdicts[QUEUE] = None
        return verdicts


def _ours(annotator: str) -> bool:
    return annotator.partition(":")[0] == QUEUE


def _answer(item: str, annotator: str, verdict: Verdict) -> Answer:
    return Answer(item, verdict or (), "skip" if verdict is None else "label", annotator)
