"""The latency of each store operation, as a metric."""

from collections.abc import Callable
from time import perf_counter
from types import SimpleNamespace
from typing import Any, cast

from bisector_service.metrics import STORE_SECONDS
from bisector_service.store.port import Store


def timed(store: Store) -> Store:
    operations = [name for name in vars(Store) if not name.startswith("_")]
    return cast(Store, SimpleNamespace(**{name: _timed(name, getattr(store, name)) for name in operations}))


def _timed(name: str, operation: Callable[..., Any]) -> Callable[..., Any]:
    observe = STORE_SECONDS.labels(name).observe

    def call(*args: Any, **kwargs: Any) -> Any:
        start = perf_counter()
        try:
            return operation(*args, **kwargs)
        finally:
            observe(perf_counter() - start)

    return call
