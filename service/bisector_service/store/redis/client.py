"""Running a command on the right server, waiting for replicas, and turning Redis's failures into refusals."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from redis import exceptions

from bisector_service.errors import FailedPrecondition, ServiceError, Unavailable
from bisector_service.store.port import store_full
from bisector_service.store.redis import topology
from bisector_service.store.redis.node import Call, Node
from bisector_service.store.redis.scripts import PING, Script
from bisector_service.store.redis.url import Address, parse_url

T = TypeVar("T")

# Redirections, and pauses while a Cluster slot is half moved, before a call gives up.
_ATTEMPTS = 8
_SLOT_MOVE_PAUSE = 0.05


class Client:
    def __init__(self, url: str, accept_unsafe: bool, replicas: int | None, timeout: float) -> None:
        self._topology = topology.connect(parse_url(url), accept_unsafe, timeout)
        self._replicas = replicas
        # WAIT must give up before the socket does.
        self._wait_ms = max(1, round(timeout * 500))
        self._serving = False
        self._clock: Node | None = None
        with self._refusals():
            self._topology.examine()
        self.time()
        self._serving = True

    def command(self, name: str, key: bytes, *args: Any) -> Any:
        return self._route(key, lambda call, _: call(name, key, *args))

    def run(self, script: Script, keys: Sequence[bytes], *args: Any) -> list[Any]:
        """A script's outcome and what follows it. The outcome `written` comes only once replicas have the write."""

        def attempt(call: Call, replicated: bool) -> list[Any]:
            required = int(replicated) if self._replicas is None else self._replicas
            outcome, online, *rest = _evaluate(call, script, len(keys), *keys, required, *args)
            if self._replicas is None and online:
                required = 1
            if outcome == b"no replica":
                raise Unavailable("NO_REPLICA", f"a write needs {required} Redis replica(s), and {online} are online")
            if outcome == b"written" and required and call("WAIT", required, self._wait_ms) < required:
                raise Unavailable("NO_REPLICA", "Redis's replicas didn't confirm the write in time")
            return [outcome, *rest]

        try:
            return self._route(keys[0], attempt)
        except Unavailable:
            # A primary whose replicas have left may have been replaced.
            self._topology.doubt()
            raise

    def scan(self, pattern: bytes) -> set[bytes]:
        """The streams that match, on all shards."""
        keys: set[bytes] = set()
        with self._refusals():
            self._topology.doubt()
            primaries = self._topology.primaries()
            # A key that moves between shards can slip past one pass, but not two.
            for primary in primaries * min(len(primaries), 2):
                with primary.session() as call:
                    _evaluate(call, PING, 0)
                    cursor = None
                    while cursor != b"0":
                        cursor, page = call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 5000, "TYPE", "stream")
                        keys.update(page)
        return keys

    def time(self) -> float:
        """The time of the first primary that serves."""

        def ask(primary: Node) -> float:
            with primary.session() as call:
                self._topology.check_serving(call)
                seconds, microseconds = _evaluate(call, PING, 0)[2]
            self._clock = primary
            return int(seconds) + int(microseconds) / 1e6

        self._topology.doubt(only_if_old=True)
        with self._refusals():
            # Starting with the last that served, so that a stalled shard slows only one health check.
            primaries = sorted(self._topology.primaries(), key=lambda primary: primary is not self._clock)
            return topology.first_answer(primaries, ask)

    def close(self) -> None:
        self._topology.close()

    def _route(self, key: bytes, attempt: Callable[[Call, bool], T]) -> T:
        """Try again only after a reply that says nothing was done."""
        with self._refusals():
            importing = None
            for _ in range(_ATTEMPTS):
                shard = self._topology.shard(key)
                try:
                    with (importing or shard.primary).session() as call:
                        return attempt(_asking(call) if importing else call, shard.replicated)
                except exceptions.MovedError:
                    importing = None
                    self._topology.moved(shard.primary)
                except exceptions.AskError as redirection:
                    host, port = Address.parse(str(redirection).split()[-1])
                    importing = self._topology.node(Address(host or shard.primary.address.host, port))
                except exceptions.TryAgainError:
                    importing = None
                    time.sleep(_SLOT_MOVE_PAUSE)
            raise Unavailable("STORE_UNAVAILABLE", "Redis is moving this project to another shard")

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        """Redis's own words can quote a command's arguments, so they go no further than here."""
        try:
            yield
        except exceptions.OutOfMemoryError:
            raise store_full("Redis has reached its maxmemory") from None
        except (exceptions.RedisError, FailedPrecondition) as error:
            self._topology.doubt()
            refusal = error if isinstance(error, FailedPrecondition) else _refusal(error)
            # What stops a start is, for a caller, a fault of the service that an operator will mend.
            raise (Unavailable(refusal.reason, str(refusal)) if self._serving else refusal) from None


def _evaluate(call: Call, script: Script, *args: Any) -> Any:
    try:
        return call(b"EVALSHA", script.digest, *args)
    except exceptions.NoScriptError:
        return call(b"EVAL", script.source, *args)


def _asking(call: Call) -> Call:
    """Commands for the shard that is importing a slot, which serves it only when asked so each time."""

    def asking(*command: Any) -> Any:
        call("ASKING")
        return call(*command)

    return asking


def _refusal(error: exceptions.RedisError) -> ServiceError:
    if isinstance(error, exceptions.AuthenticationError):
        return FailedPrecondition("REDIS_CREDENTIALS", "Redis refused the user name and password in the URL")
    if isinstance(error, exceptions.NoPermissionError) or re.search("ACL failure|user executing", str(error)):
        return FailedPrecondition(
            "REDIS_PERMISSIONS", "the Redis user lacks a permission; docs/durability.md has its ACL"
        )
    if verification := getattr(error.__cause__ or error.__context__, "verify_message", None):
        return FailedPrecondition("REDIS_CERTIFICATE", f"Redis's certificate isn't trusted: {verification}")
    causes = {
        exceptions.TimeoutError: "didn't answer in time",
        exceptions.BusyLoadingError: "is loading its data",
        exceptions.ReadOnlyError: "is a replica, not the primary",
        exceptions.ConnectionError: "can't be reached",
    }
    code = getattr(error, "status_code", None) or "ERR"
    cause = next((text for kind, text in causes.items() if isinstance(error, kind)), f"answered {code}")
    return Unavailable("STORE_UNAVAILABLE", f"Redis {cause}")
