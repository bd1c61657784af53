"""Annotators and an uploader, who work through the SDK on one project and record what they are told."""

import itertools
import random
import threading
import time
from contextlib import contextmanager

import bisector
from bisector import Answer, Client
from tests.faults.history import History, Hold
from tests.support.model import Vote

PROJECT = "labels"
# Every label's request id begins with this, so that a proxy can pick its reply.
MARKER = "fault-test-"
ANNOTATORS = ["ana", "bo", "cy", "di"]


def past_a_full_store(call):
    """The SDK doesn't repeat a call that a full store refused; a patient user does."""
    for _ in range(600):
        try:
            return call()
        except bisector.ResourceExhausted as error:
            if error.reason != "STORE_FULL":
                raise
            time.sleep(0.1)
    return call()


class Workload:
    def __init__(self, addresses, seed):
        self.history = History()
        self._addresses = addresses
        self._seed = seed
        self._stop = threading.Event()
        self._numbers = itertools.count()
        self._threads = []

    @contextmanager
    def running(self):
        with Client(self._addresses) as client:
            self._upload(client.create_project(PROJECT, strategy="simple_margin", lease_seconds=86_400), 0)
        jobs = [(self._annotate, name) for name in ANNOTATORS] + [(self._curate, "uploader")]
        self._threads = [threading.Thread(target=self._work, args=job) for job in jobs]
        for thread in self._threads:
            thread.start()
        try:
            yield self
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join()

    def wait_for(self, writes):
        deadline = time.monotonic() + 600
        while self.history.writes < writes and not self.history.surprises:
            assert time.monotonic() < deadline, f"the service stopped taking writes after {self.history.writes}"
            time.sleep(0.01)

    def _work(self, job, name):
        try:
            with Client(self._addresses, retry_seconds=180, timeout=240, progress=False) as client:
                job(client.project(PROJECT), name, random.Random(f"{self._seed} {name}"))
        except Exception as error:
            self.history.surprises.append(f"{name}: {error!r}")

    def _annotate(self, project, name, rng):
        sent, labelled = [], []
        while not self._stop.is_set():
            batch = past_a_full_store(lambda: project.suggest(rng.randint(1, 4), annotator=name))
            holds = [Hold(name, time.monotonic()) for _ in batch]
            for item, hold in zip(batch, holds, strict=True):
                self.history.holds[item.id].append(hold)
            for item, hold in zip(batch, holds, strict=True):
                truth, other = ("left", "right") if item.vector[0] < 0 else ("right", "left")
                # A change of mind within a request makes a second application of it show in the history.
                votes = [Vote(item.id, name, "label", (label,)) for label in (other, truth)]
                if rng.random() < 0.15:
                    votes, hold.until = [Vote(item.id, name, rng.choice(["skip", "release"]))], time.monotonic()
                else:
                    labelled.append(votes)
                sent += self._submit(project, votes)
                if labelled and rng.random() < 0.5:
                    sent += self._submit(project, rng.choice(labelled[-20:]))
            if sent and rng.random() < 0.1:
                past_a_full_store(rng.choice(sent[-50:]))
            time.sleep(0.005 if batch else 0.1)

    def _submit(self, project, votes):
        """Returns, if it was acknowledged, the call that sends it again, as a network that delays a copy would."""
        answers = [Answer(vote.item, list(vote.classes), vote.action, vote.annotator) for vote in votes]
        request_id = f"{MARKER}{next(self._numbers)}"

        def send():
            return project.submit(answers, request_id=request_id)

        try:
            past_a_full_store(send)
        except bisector.NotFound:
            if votes[0].item not in self.history.doomed:
                raise
            return []
        self.history.submissions.append(votes)
        return [send]

    def _curate(self, project, _, rng):
        while not self._stop.wait(0.05):
            if len(self.history.holds) + 200 < 100 * len(self.history.uploads):
                continue
            self._upload(project, len(self.history.uploads))
            if rng.random() < 0.3:
                ids = [item for item, _ in rng.choice(self.history.uploads) if item not in self.history.doomed][:3]
                self.history.doomed.update(ids)
                self._expect(past_a_full_store(lambda ids=ids: project.remove(ids)), len(ids), "removal")
                self.history.removals.append(ids)

    def _upload(self, project, number):
        rng = random.Random(f"{self._seed} {number}")
        # The classes lie apart, and each value is exact in float32.
        vectors = [
            (rng.choice([-1, 1]) * rng.randint(256, 2048) / 1024, rng.randint(0, 4096) / 1024) for _ in range(100)
        ]
        ids = [f"{number}-{row}" for row in range(100)]
        self._expect(past_a_full_store(lambda: project.add(ids, vectors=vectors)), len(ids), "upload")
        self.history.uploads.append(list(zip(ids, vectors, strict=True)))

    def _expect(self, count, expected, what):
        if count != expected:
            self.history.surprises.append(f"a {what} of {expected} items was answered with {count}")
