"""Calls with a deadline, taken in turns by the replicas and retried where that is safe."""

import copy
import itertools
import math
import random
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import grpc

from bisector.errors import BisectorError, ResourceExhausted, Unavailable, from_status, invalid
from bisector.transport import Steps, Transport

# Until a first reply shows that the address is right, a failure is more likely a mistake than a passing fault.
FIRST_CONTACT_SECONDS = 0.8
CALLS_IN_FLIGHT = 3
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0
_STREAMING = "ExportModel"


def new_request_id() -> str:
    return secrets.token_hex(16)


class Connection:
    """Every write carries a request id, so any call may be sent again."""

    def __init__(
        self, transport: Transport, metadata: tuple[tuple[str, str], ...], timeout: float, retry_seconds: float
    ) -> None:
        self.transport = transport
        self._metadata = metadata
        self._timeout = _checked_timeout(timeout)
        self._retry_seconds = retry_seconds
        self._turns = itertools.count()
        self._answered = False

    def with_options(self, timeout: float | None, retry_seconds: float | None) -> "Connection":
        other = copy.copy(self)
        other._timeout = self._seconds(timeout)
        other._retry_seconds = self._retry_seconds if retry_seconds is None else retry_seconds
        return other

    def call(self, method: str, request: Any, timeout: float | None = None) -> Steps[Any]:
        """The reply, or for a streaming method the list of replies. `timeout` covers the retries too."""
        deadline = time.monotonic() + self._seconds(timeout)
        turn, replicas = next(self._turns), len(self.transport.endpoints)
        give_up, pause = math.inf, _FIRST_PAUSE_SECONDS
        for attempt in itertools.count():
            replica = (turn + attempt) % replicas
            try:
                sent = self._method(replica, method)(
                    request, timeout=deadline - time.monotonic(), metadata=self._metadata
                )
                reply = yield self.transport.drain(sent) if method == _STREAMING else sent
            except grpc.RpcError as status:
                error = self._failure(status, replica)
            else:
                self._answered = True
                return reply
            if not _passing(error):
                raise error
            if (attempt + 1) % replicas:
                continue
            now = time.monotonic()
            patience = self._retry_seconds if self._answered else min(self._retry_seconds, FIRST_CONTACT_SECONDS)
            give_up = min(give_up, now + patience, deadline)
            if now + pause >= give_up:
                raise error
            yield self.transport.sleep(pause * random.uniform(0.5, 1.0))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def call_each(
        self, method: str, requests: Iterable[Any], receive: Callable[[Any], None], timeout: float | None = None
    ) -> Steps[None]:
        """Pass each reply to `receive`, in order. Only the few requests in flight are in memory at once."""
        seconds = self._seconds(timeout)
        waiting = iter(requests)
        flying: deque[tuple[int, Any, Any]] = deque()
        try:
            while True:
                for request in itertools.islice(waiting, CALLS_IN_FLIGHT - len(flying)):
                    replica = next(self._turns) % len(self.transport.endpoints)
                    start = self.transport.start(self._method(replica, method))
                    flying.append((replica, request, start(request, timeout=seconds, metadata=self._metadata)))
                if not flying:
                    return
                replica, request, call = flying[0]
                try:
                    reply = yield self.transport.finish(call)
                    self._answered = True
                except grpc.RpcError as status:
                    error = self._failure(status, replica)
                    if not _passing(error):
                        raise error from None
                    reply = yield from self.call(method, request, timeout)
                flying.popleft()
                receive(reply)
        finally:
            for _, _, call in flying:
                call.cancel()

    def pages(self, method: str, request: Any, timeout: float | None = None) -> Steps[list[Any]]:
        replies = []
        while True:
            replies.append((yield from self.call(method, request, timeout)))
            request.page_token = replies[-1].next_page_token
            if not request.page_token:
                return replies

    def _seconds(self, timeout: float | None) -> float:
        return self._timeout if timeout is None else _checked_timeout(timeout)

    def _method(self, replica: int, method: str) -> Any:
        if self.transport.closed:
            raise BisectorError("the client is closed", "CLIENT_CLOSED")
        return getattr(self.transport.stubs[replica], method)

    def _failure(self, status: grpc.RpcError, replica: int) -> BisectorError:
        error = from_status(status, str(self.transport.endpoints[replica]))
        self._answered = self._answered or bool(error.reason)
        return error


def _passing(error: BisectorError) -> bool:
    if isinstance(error, ResourceExhausted):
        # A gRPC server that is at its limit of concurrent calls refuses without the service's own reason.
        return error.reason == "OVERLOADED" or (not error.reason and "Concurrent RPC limit" in str(error))
    # A replica that shuts down cancels the calls that outlast its grace period.
    return isinstance(error, Unavailable) or error.code == "CANCELLED"


def _checked_timeout(seconds: float) -> float:
    if not (isinstance(seconds, Real) and seconds > 0):
        raise invalid("timeout", f"expected a number of seconds above 0, got {seconds!r}")
    # gRPC takes an infinite deadline for one that has passed.
    return min(seconds, 1e7)
