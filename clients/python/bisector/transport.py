"""The only code that differs between the blocking and the asyncio client.

An operation is a generator that says `reply = yield transport.call(...)`. The blocking transport has the reply at
once, and its `run` hands it straight back. The asyncio transport gives an awaitable, which its `run` awaits first.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Generator, Sequence
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import grpc

from bisector.endpoints import Endpoint
from bisector.v1.active_learning_pb2_grpc import ActiveLearningStub

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
P = ParamSpec("P")

Steps = Generator[Any, Any, T]


class Transport:
    """One gRPC channel for each endpoint."""

    _grpc: Any

    def __init__(
        self, endpoints: Sequence[Endpoint], credentials: grpc.ChannelCredentials | None, server_name: str | None
    ) -> None:
        self.endpoints = endpoints
        self.closed = False
        self._credentials = credentials
        self._server_name = server_name
        self._channels: list[Any] = []

    @cached_property
    def stubs(self) -> list[Any]:
        """Made at the first call, since an asyncio channel belongs to the event loop in which it is made."""
        channels = [self._channel(endpoint) for endpoint in self.endpoints]
        self._channels += channels
        return [ActiveLearningStub(channel) for channel in channels]

    def _channel(self, endpoint: Endpoint) -> Any:
        target, options = endpoint.target, endpoint.channel_options(self._server_name)
        if self._credentials is None:
            return self._grpc.insecure_channel(target, options)
        return self._grpc.secure_channel(target, self._credentials, options)

    def close(self) -> Steps[None]:
        self.closed = True
        for channel in self._channels:
            yield channel.close()

    def run(self, steps: Steps[Any]) -> Any:
        raise NotImplementedError

    def start(self, method: Any) -> Callable[..., Any]:
        """The form of a stub's method that returns a call in flight."""
        raise NotImplementedError

    def finish(self, call: Any) -> Any:
        raise NotImplementedError

    def drain(self, stream: Any) -> Any:
        raise NotImplementedError

    def sleep(self, seconds: float) -> Any:
        raise NotImplementedError


class BlockingTransport(Transport):
    _grpc = grpc

    def run(self, steps: Steps[T]) -> T:
        value = None
        try:
            while True:
                value = steps.send(value)
        except StopIteration as done:
            return cast(T, done.value)

    def start(self, method: Any) -> Callable[..., Any]:
        return cast(Callable[..., Any], method.future)

    def finish(self, call: Any) -> Any:
        return call.result()

    def drain(self, stream: Any) -> list[Any]:
        return list(stream)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class AsyncTransport(Transport):
    _grpc = grpc.aio

    async def run(self, steps: Steps[T]) -> T:
        try:
            awaitable = next(steps)
            while True:
                try:
                    value = await awaitable
                except BaseException as error:
                    awaitable = steps.throw(error)
                else:
                    awaitable = steps.send(value)
        except StopIteration as done:
            return cast(T, done.value)

    def start(self, method: Any) -> Callable[..., Any]:
        return cast(Callable[..., Any], method)

    def finish(self, call: Any) -> Any:
        return call

    async def drain(self, stream: Any) -> list[Any]:
        return [message async for message in stream]

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class Blocking:
    """Marks a class whose operations return their result."""

    _transport_type = BlockingTransport


class Awaiting:
    """Marks a class whose operations return a coroutine."""

    _transport_type = AsyncTransport


class Operation(Protocol[P, T_co]):
    """How a type checker sees a method made by `operation`."""

    @overload
    def __get__(self, instance: Blocking, owner: Any = None) -> Callable[P, T_co]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: Any = None) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def operation(steps: Callable[Concatenate[Any, P], Steps[T]]) -> Operation[P, T]:
    """Turn a generator into a method that its object's transport runs."""

    @wraps(steps)
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._connection.transport.run(steps(self, *args, **kwargs))

    return cast("Operation[P, T]", method)
