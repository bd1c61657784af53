"""Connections to one Redis server.

redis-py's clients send a command again after a timeout, when it may have been applied, and can't promise that WAIT
follows a write on the same connection. So the store uses its connections directly.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import exceptions
from redis.connection import Connection, SSLConnection

from bisector_service.store.redis.url import Address

# Sends one command and returns its reply.
Call = Callable[..., Any]

# After a timeout, calls fail at once for this long, so that those queued behind it don't each wait in turn.
PAUSE_SECONDS = 1.0


class Node:
    def __init__(
        self, address: Address, tls: bool, options: dict[str, Any], timeout: float, admit: Callable[[Call], None]
    ) -> None:
        """`admit` examines each new connection, since the server may have restarted with other settings."""
        self.address = address
        self._kind: Callable[..., Any] = SSLConnection if tls else Connection
        self._options = options | address._asdict() | {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        self._admit = admit
        self._idle: deque[Any] = deque()
        self._paused_until = 0.0

    @contextmanager
    def session(self) -> Iterator[Call]:
        """Commands on one connection."""
        if time.monotonic() < self._paused_until:
            raise exceptions.TimeoutError
        connection = self._reuse()
        new = connection is None
        if new:
            connection = self._kind(**self._options, protocol=2, socket_keepalive=True, driver_info=None)

        def call(*command: Any) -> Any:
            connection.send_command(*command, check_health=False)
            return connection.read_response()

        try:
            if new:
                self._admit(call)
                new = False
            yield call
        except exceptions.TimeoutError:
            self.pause()
            raise
        finally:
            if new or not connection.is_connected:
                connection.disconnect()
            else:
                self._idle.append(connection)

    def call(self, *command: Any) -> Any:
        with self.session() as call:
            return call(*command)

    def pause(self) -> None:
        self._paused_until = time.monotonic() + PAUSE_SECONDS
        self.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().disconnect()

    def _reuse(self) -> Any:
        """An idle connection that the server hasn't closed, or None."""
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                with suppress(exceptions.ConnectionError):
                    if not connection.can_read():
                        return connection
                connection.disconnect()
        return None
