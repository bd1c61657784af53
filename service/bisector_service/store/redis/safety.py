"""Whether a Redis server keeps what it has acknowledged."""

from collections.abc import Callable
from typing import Any

from redis.exceptions import ResponseError

from bisector_service.errors import FailedPrecondition

_NEEDED = {"appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


def parse_info(reply: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in reply.decode(errors="replace").splitlines() if ":" in line)


def parse_pairs(reply: list[bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in zip(reply[::2], reply[1::2], strict=True)}


def refuse_unsafe(info: dict[str, str], call: Callable[..., Any]) -> None:
    """Raise unless the server with this INFO, which `call` sends commands to, syncs every write and evicts none."""
    fixes = []
    if info.get("aof_enabled") != "1":
        fixes.append("set `appendonly yes`")
    # A volatile-* policy takes only keys with an expiry, and no key that a project needs has one.
    if not info.get("maxmemory_policy", "").startswith(("noeviction", "volatile-")):
        fixes.append("set `maxmemory-policy noeviction`")
    try:
        config = parse_pairs(call("CONFIG", "GET", *_NEEDED))
    except ResponseError:
        fixes.append("allow `CONFIG GET`, so that `appendfsync always` can be checked")
    else:
        fixes += [f"set `{name} {value}`" for name, value in _NEEDED.items() if config.get(name) != value]
    if fixes:
        raise FailedPrecondition(
            "REDIS_UNSAFE",
            f"this Redis could lose acknowledged labels: {' and '.join(fixes)}, on its replicas too. "
            "If it is a managed service that keeps writes in its own way, pass --redis-accept-unsafe",
        )
