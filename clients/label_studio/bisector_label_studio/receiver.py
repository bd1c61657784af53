"""The HTTP server that Label Studio's webhooks call."""

import hmac
import json
import secrets
import socket
import threading
from collections.abc import Callable, Iterable
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

import waitress

from bisector_label_studio.hooks import ANNOTATION_ACTIONS, SECRET_HEADER
from bisector_label_studio.tasks import Annotation

# An event holds one task with its text, one annotation and the project's settings.
BODY_BYTES = 4 << 20
# The annotator waits all this time. The queue is deeper than the team, so its renewal can end afterwards.
_ANSWER_SECONDS = 0.4
_THREADS = 32
_SECRET_KEY = "HTTP_" + SECRET_HEADER.upper().replace("-", "_")


class Receiver:
    """Listens from its making until the process ends.

    The answer to an annotation waits for `on_annotation`, since the annotator's next task is chosen right after it.
    Any other event, and any annotation that finds too many before it, only calls `on_change`.
    """

    def __init__(
        self, host: str, port: int, on_annotation: Callable[[int, Annotation], None], on_change: Callable[[], None]
    ) -> None:
        self.secret = secrets.token_urlsafe(32)
        self.heard = False
        self._on_annotation = on_annotation
        self._on_change = on_change
        self._room = threading.BoundedSemaphore(_THREADS)
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.port: int = listener.getsockname()[1]
        server = waitress.create_server(
            self._application,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=BODY_BYTES,
            max_request_header_size=16 << 10,
            channel_timeout=10,
            cleanup_interval=5,
            ident=None,
        )
        threading.Thread(target=server.run, name="webhooks", daemon=True).start()

    def _application(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status = self._receive(environ)
        start_response(f"{status.value} {status.phrase}", [("Content-Length", "0")])
        return []

    def _receive(self, environ: WSGIEnvironment) -> HTTPStatus:
        if not hmac.compare_digest(environ.get(_SECRET_KEY, "").encode(), self.secret.encode()):
            return HTTPStatus.UNAUTHORIZED
        if environ["REQUEST_METHOD"] != "POST":
            return HTTPStatus.METHOD_NOT_ALLOWED
        try:
            event = json.load(environ["wsgi.input"])
            annotated = event["action"] in ANNOTATION_ACTIONS
            if annotated:
                task, annotation = int(event["annotation"]["task"]), Annotation.parse(event["annotation"])
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return HTTPStatus.BAD_REQUEST
        self.heard = True
        if not (annotated and self._room.acquire(blocking=False)):
            self._on_change()
            return HTTPStatus.ACCEPTED
        work = threading.Thread(target=self._work, args=(task, annotation), daemon=True)
        work.start()
        work.join(_ANSWER_SECONDS)
        return HTTPStatus.ACCEPTED if work.is_alive() else HTTPStatus.OK

    def _work(self, task: int, annotation: Annotation) -> None:
        try:
            self._on_annotation(task, annotation)
        finally:
            self._room.release()
