"""Bisector's suggestions, as the predictions by which Label Studio orders its tasks.

Under uncertainty sampling Label Studio serves the free task whose prediction has the lowest score. Each suggestion
gets a lower score than any before it, so the newest is served first and the older ones are a reserve.

A prediction is never deleted while people work: the page sends its id with the annotation, and Label Studio refuses
an id that is gone.
"""

import math
import threading
import time

from bisector import Project
from bisector_label_studio.errors import StudioError
from bisector_label_studio.form import Form
from bisector_label_studio.mirror import QUEUE
from bisector_label_studio.studio import Page, Studio
from bisector_label_studio.tasks import MODEL_VERSION

# A suggestion that this many queues' worth of newer ones have overtaken was chosen by a model that knew much less.
_STALE_AFTER_QUEUES = 5


class TaskQueue:
    """Threads may share it. Its lock is never held during a request to Label Studio."""

    def __init__(self, studio: Studio, project: Project, blind: bool) -> None:
        self._studio = studio
        self._project = project
        self._blind = blind
        self._lock = threading.Lock()
        # Each waiting task, with the number of suggestions made before it.
        self._waiting: dict[int, int] = {}
        self._suggested = 0
        self._predictions: dict[int, int] = {}
        self._written: dict[int, float] = {}
        self._score = math.inf

    def waiting(self) -> list[int]:
        return list(self._waiting)

    def drop(self, *tasks: int) -> None:
        with self._lock:
            for task in tasks:
                self._waiting.pop(task, None)

    def read(self, page: Page) -> int:
        """Learn what became of these tasks, and return how many waiting ones have lost their prediction."""
        lost = 0
        with self._lock:
            tasks = [task for task in page.tasks if self._written.get(task.id, 0) < page.asked]
            for task in tasks:
                if task.prediction is None:
                    self._predictions.pop(task.id, None)
                    lost += task.id in self._waiting
                else:
                    self._predictions[task.id] = task.prediction
                if task.annotations or task.prediction is None:
                    self._waiting.pop(task.id, None)
        for task in tasks:
            if self._blind and task.prelabelled:
                self._studio.request("PATCH", f"/api/predictions/{task.prediction}/", self._body(task.id, result=[]))
        return lost

    def retire_stale(self, depth: int) -> None:
        with self._lock:
            oldest = self._suggested - _STALE_AFTER_QUEUES * depth
            stale = [task for task, number in self._waiting.items() if number < oldest]
            if stale:
                self._project.release(stale, annotator=QUEUE)
            for task in stale:
                del self._waiting[task]

    def fill(self, form: Form, depth: int, most: int | None = None) -> None:
        """Bring the queue up to `depth`, by at most `most` tasks."""
        with self._lock:
            if len(self._waiting) >= depth:
                return
            batch = self._project.suggest(depth, annotator=QUEUE, content=False)
            # An item that someone put in by other means is no task, and the next poll removes it.
            leased = {int(item.id): item for item in batch if item.id.isdecimal()}
            self._waiting = {task: number for task, number in self._waiting.items() if task in leased}
            new = [task for task in leased if task not in self._waiting][:most]
            scores = [self._next_score() for _ in new][::-1]
            for task in new:
                self._waiting[task] = self._suggested
                self._written[task] = math.inf
            self._suggested += len(new)
        unwritten = set(new)
        try:
            for task, score in zip(new, scores, strict=True):
                self._write(task, score, [] if self._blind else form.result(leased[task].predicted))
                unwritten.remove(task)
        finally:
            self.drop(*unwritten)
            self._written.update(dict.fromkeys(new, time.monotonic()))

    def _next_score(self) -> float:
        """Falls with the clock, so the order holds across restarts, and is too small to be taken for a confidence."""
        self._score = min(self._score * (1 - 1e-12), 1 / time.time())
        return self._score

    def _write(self, task: int, score: float, result: list[object]) -> None:
        body = self._body(task, score=score, result=result)
        if prediction := self._predictions.get(task):
            try:
                self._studio.request("PATCH", f"/api/predictions/{prediction}/", body)
                return
            except StudioError as error:
                if error.status != 404:
                    raise
        self._predictions[task] = self._studio.request("POST", "/api/predictions/", body)["id"]

    def _body(self, task: int, **fields: object) -> dict[str, object]:
        return {"task": task, "model_version": MODEL_VERSION, **fields}
