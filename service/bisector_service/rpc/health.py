"""The standard health service, on threads of its own so that it answers while every worker is busy."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from bisector_service import metrics
from bisector_service.errors import ServiceError
from bisector_service.store.port import Store

log = logging.getLogger(__name__)

# Serving as long as the process is: a restart would not mend the store.
LIVENESS = "liveness"
_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


class Health:
    """The whole server, "", and `service` are serving while the store answers and the replica is not draining."""

    def __init__(self, service: str, store: Store) -> None:
        self._names = ("", service)
        self._store = store
        self._ready = True
        self._draining = False
        self._watches: set[grpc.ServicerContext] = set()
        self._statuses = health.HealthServicer()
        self._statuses.set(LIVENESS, _SERVING)
        self._publish()

    def add_to(self, server: grpc.Server, threads: ThreadPoolExecutor) -> None:
        statuses, watches = self._statuses, self._watches

        class Servicer(health_pb2_grpc.HealthServicer):  # type: ignore[misc]
            def Check(self, request: Any, context: grpc.ServicerContext) -> Any:
                return statuses.Check(request, context)

            def Watch(self, request: Any, context: grpc.ServicerContext, send: Any) -> None:
                watches.add(context)
                if not context.add_callback(lambda: watches.discard(context)):
                    watches.discard(context)
                    return
                statuses.Watch(request, context, send)

        vars(Servicer.Check).update(experimental_thread_pool=threads)
        vars(Servicer.Watch).update(experimental_thread_pool=threads, experimental_non_blocking=True)
        health_pb2_grpc.add_HealthServicer_to_server(Servicer(), server)

    def follow_store(self) -> None:
        was_ready = self._ready
        try:
            self._store.ping()
        except ServiceError as error:
            self._ready = False
            if was_ready:
                log.error("store_down", extra={"cause": str(error)})
        else:
            self._ready = True
            if not was_ready:
                log.info("store_up")
        if self._ready != was_ready:
            self._publish()

    def drain(self) -> None:
        self._draining = True
        self._publish()

    def end_watches(self) -> None:
        """A watch never ends by itself, and would hold up a graceful stop."""
        for context in list(self._watches):
            context.cancel()

    def _publish(self) -> None:
        serving = self._ready and not self._draining
        metrics.READY.set(serving)
        for name in self._names:
            self._statuses.set(name, _SERVING if serving else _NOT_SERVING)
