"""The way from gRPC to a handler: access, admission, parsing, errors and metrics.

They are one interceptor rather than a chain, since each link would cost every call several Python frames.
"""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from bisector.v1 import active_learning_pb2
from bisector_service import limits, metrics
from bisector_service.errors import ServiceError
from bisector_service.rpc.access import EVERYTHING, Grant, Tokens
from bisector_service.rpc.admission import RequestMemory, Workers
from bisector_service.rpc.parsing import parse
from bisector_service.rpc.status import fail

log = logging.getLogger(__name__)

SERVICE = active_learning_pb2.DESCRIPTOR.services_by_name["ActiveLearning"]
_HEALTH_PATHS = {"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"}
_LARGE_REQUEST = limits.MIB // 4
_NO_HOLD = nullcontext()


class _Method:
    """One RPC. It takes and gives bytes: gRPC would parse on its polling thread, and call bad bytes INTERNAL."""

    def __init__(self, descriptor: MethodDescriptor, servicer: object, memory: RequestMemory) -> None:
        self.name = descriptor.name
        self._request_class = GetMessageClass(descriptor.input_type)
        self._streams = descriptor.server_streaming
        self._servicer = servicer
        self._memory = memory
        self._seconds = metrics.RPC_SECONDS.labels(self.name)
        # Series that exist from the start let `increase` see the first failure.
        self._calls = {code: metrics.RPC_CALLS.labels(self.name, code.name) for code in grpc.StatusCode}

    def handler(self, grant: Grant) -> "grpc.RpcMethodHandler[Any, Any]":
        if self._streams:
            return grpc.unary_stream_rpc_method_handler(partial(self._stream, grant, perf_counter()))
        return grpc.unary_unary_rpc_method_handler(partial(self._unary, grant, perf_counter()))

    def record(self, code: grpc.StatusCode, start: float) -> None:
        seconds = perf_counter() - start
        self._seconds.observe(seconds)
        self._calls[code].inc()
        if log.isEnabledFor(logging.DEBUG):
            log.debug("call", extra={"method": self.name, "code": code.name, "seconds": round(seconds, 6)})

    def _unary(self, grant: Grant, start: float, data: bytes, context: grpc.ServicerContext) -> bytes:
        code, reply = grpc.StatusCode.OK, b""
        try:
            with self._memory.hold(len(data)) if len(data) > _LARGE_REQUEST else _NO_HOLD:
                reply = self._call(grant, data, context).SerializeToString()
        except Exception as error:
            code = fail(context, self.name, error)
        self.record(code, start)
        return reply

    def _stream(self, grant: Grant, start: float, data: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        # gRPC drops the generator of a call that is cancelled.
        code = grpc.StatusCode.CANCELLED
        try:
            for piece in self._call(grant, data, context):
                yield piece.SerializeToString()
            code = grpc.StatusCode.OK
        except Exception as error:
            code = fail(context, self.name, error)
        finally:
            self.record(code, start)

    def _call(self, grant: Grant, data: bytes, context: grpc.ServicerContext) -> Any:
        request = parse(self._request_class, data)
        grant.check_request(self.name, request)
        return getattr(self._servicer, self.name)(request, context)


class Interceptor(grpc.ServerInterceptor):
    """Decides on a call from its headers alone, so that a refused one costs no worker and its body is never read."""

    def __init__(
        self,
        servicer: object,
        tokens: Tokens | None,
        memory: RequestMemory,
        *,
        workers: Workers,
        probes: Workers,
        refusals: ThreadPoolExecutor,
    ) -> None:
        self._methods = {f"/{SERVICE.full_name}/{rpc.name}": _Method(rpc, servicer, memory) for rpc in SERVICE.methods}
        self._tokens = tokens
        self._workers = workers
        self._probes = probes
        self._refusals = refusals

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        path = handler_call_details.method
        method = self._methods.get(path)
        if method is None:
            standard = continuation(handler_call_details)
            if standard is None:
                return None
        try:
            # A kubelet's probe has no token.
            if path in _HEALTH_PATHS:
                self._probes.check_vacancy()
                return standard
            grant = self._tokens.grant(handler_call_details.invocation_metadata) if self._tokens else EVERYTHING
            grant.check_method(method.name if method else path.rpartition("/")[2])
            self._workers.check_vacancy()
        except ServiceError as error:
            return self._refusal(method, error)
        return method.handler(grant) if method else standard

    def _refusal(self, method: _Method | None, error: ServiceError) -> "grpc.RpcMethodHandler[Any, Any]":
        start = perf_counter()

        def refuse(_requests: object, context: grpc.ServicerContext) -> Iterator[bytes]:
            code = fail(context, "", error)
            if method:
                method.record(code, start)
            return iter(())

        refuse.experimental_thread_pool = self._refusals  # type: ignore[attr-defined]
        # As a streaming handler it runs without waiting for a request.
        return grpc.stream_stream_rpc_method_handler(refuse)
