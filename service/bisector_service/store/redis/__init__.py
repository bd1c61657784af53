"""The store for deployments: a single Redis, one behind Sentinel, or a Cluster."""

from bisector_service.store.redis.store import RedisStore

__all__ = ["RedisStore"]
