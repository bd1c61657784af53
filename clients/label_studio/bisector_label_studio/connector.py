"""The connector: webhooks keep it quick, and polls keep it right.

Label Studio is the source of truth. All that is held here is rebuilt from the two sides by a full pass, which runs
at the start, after any doubt about what Bisector holds, and now and then.
"""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NoReturn

from bisector import BisectorError, Client, NotFound
from bisector.endpoints import is_loopback
from bisector_label_studio import hooks
from bisector_label_studio.errors import ConnectorError, StudioError, TakenOver
from bisector_label_studio.form import Form
from bisector_label_studio.mirror import Changes, Mirror
from bisector_label_studio.receiver import Receiver
from bisector_label_studio.steering import Note, Say, Steering
from bisector_label_studio.studio import Page, Studio
from bisector_label_studio.task_queue import TaskQueue
from bisector_label_studio.tasks import Annotation

# A change is stamped a little before it can be read, so each poll looks back past the start of the last.
_OVERLAP = timedelta(seconds=5)
_FULL_PASS_SECONDS = 900
_SHORTEST_PAUSE_SECONDS = 0.2
# The queue's reserve carries annotators through a shorter absence of the service.
_OUTAGE_SECONDS = 10
_LEAST_DEPTH = 10
# Anyone in the organisation may start at any moment, but in a large one most never will.
_IDLE_PEOPLE = 15
_ACTIVE_SECONDS = 1_800


@dataclass(frozen=True)
class Options:
    """The options of `bisector label-studio`, whose help describes them."""

    name: str
    strategy: str | None = None
    target: str | None = None
    choices: str | None = None
    text_fields: Sequence[str] = ()
    blind: bool = False
    queue_depth: int | None = None
    poll_seconds: float = 5.0
    webhook_host: str = "127.0.0.1"
    webhook_port: int = 0
    webhook_url: str | None = None


class Connector:
    def __init__(self, studio: Studio, client: Client, options: Options, say: Say) -> None:
        self._studio = studio
        self._client = client.with_options(retry_seconds=_OUTAGE_SECONDS)
        self._project = self._client.project(options.name)
        self._options = options
        self._say = say
        self._queue = TaskQueue(studio, self._project, options.blind)
        self._steering = Steering(studio, say)
        self._wake = threading.Event()
        self._lock = threading.Lock()
        # None while what Bisector holds is in doubt.
        self._mirror: Mirror | None = None
        self._since: datetime | None = None
        self._next_full_pass = 0.0
        self._active: dict[int | None, float] = {}
        self._started = False
        self._unheard_polls = 0
        self._receiver = Receiver(options.webhook_host, options.webhook_port, self._on_annotation, self._wake.set)
        url = options.webhook_url or self._own_url()
        self._hooks = hooks.Hooks(studio, url, self._receiver.secret) if url else None

    def run(self) -> NoReturn:
        """A failure of the first poll is raised, as it is likely a wrong option. Later ones are waited out."""
        self._poll()
        self._started = True
        self._say(
            f"Ready. Annotators choose Label All Tasks at {self._studio.url}/projects/{self._studio.project}/data"
        )
        try:
            self._keep_polling()
        except BaseException as end:
            if not isinstance(end, TakenOver):
                self._pause()
            raise

    def _keep_polling(self) -> NoReturn:
        trouble = None
        while True:
            time.sleep(_SHORTEST_PAUSE_SECONDS)
            self._wake.wait(self._options.poll_seconds - _SHORTEST_PAUSE_SECONDS)
            self._wake.clear()
            try:
                self._poll()
            except (BisectorError, StudioError) as error:
                if trouble != str(error):
                    self._say(f"Trying again, after: {error}")
                trouble = str(error)
                if isinstance(error, BisectorError):
                    self._pause()
            else:
                if trouble:
                    self._say("Caught up.")
                trouble = None

    def _pause(self) -> None:
        try:
            self._steering.pause()
        except StudioError as error:
            self._say(f"Could not give the project its own task order back: {error}")

    def _on_annotation(self, task: int, annotation: Annotation) -> None:
        self._active[annotation.user] = time.monotonic()
        try:
            with self._lock:
                mirror = self._mirror
                if mirror is None or str(task) not in mirror.ids:
                    self._wake.set()
                    return
                self._learn_users(mirror, [annotation])
                mirror.hear(task, annotation)
            self._queue.drop(task)
            self._queue.fill(mirror.form, self._depth(mirror), most=1)
        except (BisectorError, StudioError) as error:
            if isinstance(error, BisectorError):
                self._mirror = None
            # The poll does the same work, and reports the fault if it lasts.
            self._wake.set()

    def _poll(self) -> None:
        started = self._studio.clock()
        settings = self._studio.settings()
        form = Form.parse(settings["label_config"], self._options.choices, self._options.text_fields)
        mirror = self._mirror
        try:
            if mirror is None or mirror.form != form or not self._intact(mirror):
                self._mirror = None
                mirror = self._open(settings, form)
                self._full_pass(mirror)
                self._mirror = mirror
            elif time.monotonic() > self._next_full_pass:
                self._full_pass(mirror)
            else:
                self._catch_up(mirror)
        except BisectorError:
            self._mirror = None
            raise
        self._since = started - _OVERLAP
        self._report(mirror)
        self._queue.retire_stale(self._depth(mirror))
        self._queue.fill(form, self._depth(mirror))
        self._ensure_hooks()
        self._steering.ensure(self._studio.settings(), queued=bool(self._queue.waiting()))

    def _intact(self, mirror: Mirror) -> bool:
        """Whether the service still holds what it was sent: it may have been restored from a backup."""
        with self._lock:
            try:
                info = self._project.info()
            except NotFound:
                return False
            return info.item_count == len(mirror.ids) and info.labelled_count >= mirror.labelled_count()

    def _open(self, settings: dict[str, Any], form: Form) -> Mirror:
        """Create the Bisector project, or check that the one there belongs to these tasks."""
        name, options = self._options.name, self._options
        asked: Any = {key: value for key in ("strategy", "target") if (value := getattr(options, key))}
        try:
            info = self._project.info()
        except NotFound:
            info = self._client.create_project(name, classes=form.classes, multi_label=form.multi_label, **asked).info()
            self._say(f"Created the Bisector project {name!r}.")
        if info.settings.multi_label != form.multi_label:
            raise ConnectorError(
                f"the Bisector project {name!r} and the labelling config differ on whether a task has one class or "
                "several; pass another --name"
            )
        mirror = Mirror(self._project, form)
        note, identity = Note.find(settings), f"{name} of {info.create_time:%Y-%m-%d %H:%M:%S.%f}"
        if mirror.ids and not (note and note.project == identity):
            # A full pass removes items that are not tasks, which must never befall some other project.
            strangers = len(mirror.ids) - sum(map(mirror.matching, self._studio.tasks()))
            if strangers:
                raise ConnectorError(
                    f"the Bisector project {name!r} holds {strangers:,} items that are not tasks of this Label Studio "
                    "project; pass another --name"
                )
        self._steering.project = identity
        changes = {} if self._started else dict(asked)
        if not set(form.classes) <= set(info.classes):
            changes["classes"] = list(dict.fromkeys([*info.classes, *form.classes]))
        if changes:
            self._project.update(**changes)
        if not (self._started or options.blind or settings["show_collab_predictions"]):
            self._say("Annotators will see no pre-labels: the project's settings turn prelabeling off.")
        self._queue.drop(*self._queue.waiting())
        return mirror

    def _full_pass(self, mirror: Mirror) -> None:
        began = time.monotonic()
        emails = self._studio.emails()
        with self._lock:
            mirror.emails = {**mirror.emails, **emails}
        self._keep_only(mirror, self._read(mirror, self._studio.tasks()))
        # However large the project, this takes a small share of Label Studio's time.
        self._next_full_pass = time.monotonic() + max(_FULL_PASS_SECONDS, 50 * (time.monotonic() - began))

    def _catch_up(self, mirror: Mirror) -> None:
        self._read(mirror, self._studio.tasks(self._since))
        # Deleting predictions in bulk leaves no mark on their tasks.
        self._read(mirror, self._studio.tasks_by_id(self._queue.waiting()))
        if self._studio.task_count() != len(mirror.ids):
            tasks = self._studio.task_ids()
            self._keep_only(mirror, tasks)
            self._read(mirror, self._studio.tasks_by_id([task for task in tasks if str(task) not in mirror.ids]))

    def _read(self, mirror: Mirror, pages: Iterable[Page]) -> set[int]:
        seen: set[int] = set()
        for page in pages:
            with self._lock:
                self._learn_users(mirror, [annotation for task in page.tasks for annotation in task.annotations])
                mirror.read(page)
            if lost := self._queue.read(page):
                self._say(f"Repairing the queue: {lost} of its predictions were deleted.")
            seen.update(task.id for task in page.tasks)
        return seen

    def _keep_only(self, mirror: Mirror, tasks: set[int]) -> None:
        with self._lock:
            mirror.keep_only(tasks)
        self._queue.drop(*(task for task in self._queue.waiting() if task not in tasks))

    def _learn_users(self, mirror: Mirror, annotations: list[Annotation]) -> None:
        unknown = {each.user for each in annotations if each.user is not None} - mirror.emails.keys()
        if unknown:
            # Someone who has left the organisation is not listed.
            mirror.emails = {**{user: f"user-{user}" for user in unknown}, **mirror.emails, **self._studio.emails()}

    def _depth(self, mirror: Mirror) -> int:
        """Twice the team, so that a task is free even when everyone holds one."""
        recent = time.monotonic() - _ACTIVE_SECONDS
        active = sum(seen > recent for seen in list(self._active.values()))
        least = self._options.queue_depth or max(_LEAST_DEPTH, 2 * min(len(mirror.emails), _IDLE_PEOPLE))
        return max(least, 2 * active)

    def _report(self, mirror: Mirror) -> None:
        with self._lock:
            changes, mirror.changes = mirror.changes, Changes()
        counts = {
            "tasks added": changes.added,
            "tasks edited": changes.edited,
            "tasks removed": changes.removed,
            "annotations": changes.answers,
        }
        if any(counts.values()):
            self._say("Synced " + ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count))
        if changes.answers and self._started and self._hooks:
            # A single poll may have come between an annotation and its webhook.
            self._unheard_polls = 0 if self._receiver.heard else self._unheard_polls + 1
            self._receiver.heard = False
            if self._unheard_polls == 2:
                self._say(f"Webhooks are not arriving. Can Label Studio reach {self._hooks.url}? See --webhook-url.")

    def _ensure_hooks(self) -> None:
        if self._hooks is not None:
            try:
                if self._hooks.ensure():
                    self._say(f"{'Repaired' if self._started else 'Changed'} webhooks: two call {self._hooks.url}")
            except StudioError as error:
                if not error.refused:
                    raise
                self._hooks = None
                self._say(f"{error}. By default it calls no local or private address (SSRF_PROTECTION_ENABLED).")
            else:
                return
        elif self._started:
            return
        hooks.remove(self._studio)
        self._say(f"Without webhooks, new labels reach the model at each poll, every {self._options.poll_seconds:g} s.")

    def _own_url(self) -> str | None:
        """Where Label Studio finds the receiver, if that can be told."""
        host = self._options.webhook_host
        if host in ("0.0.0.0", "::"):
            raise ConnectorError(f"listening on {host} needs --webhook-url, the address by which Label Studio calls")
        if is_loopback(host) and not self._studio.local:
            self._say("Label Studio is on another host. For webhooks, pass --webhook-host or --webhook-url.")
            return None
        return f"http://{f'[{host}]' if ':' in host else host}:{self._receiver.port}/"
