"""Which server holds a key: the only one, the one that Sentinel names, or the owner of its Cluster slot."""

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from redis import exceptions
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from bisector_service.errors import FailedPrecondition
from bisector_service.store.redis.node import Call, Node
from bisector_service.store.redis.safety import parse_info, parse_pairs, refuse_unsafe
from bisector_service.store.redis.url import Address, RedisUrl

T = TypeVar("T")

# A primary that was replaced while it was cut off goes on answering, so the layout is asked for again at this age.
LAYOUT_SECONDS = 5.0


class Shard(NamedTuple):
    last_slot: int
    primary: Node
    # Whether a replica could be promoted in the primary's place, even one that is down now.
    replicated: bool
    replicas: Sequence[Node] = ()


class Topology:
    """A single server. Subclasses discover their shards."""

    def __init__(self, url: RedisUrl, accept_unsafe: bool, timeout: float) -> None:
        self._url = url
        self._accept_unsafe = accept_unsafe
        self._timeout = timeout
        self._nodes: dict[Address, Node] = {}
        self._shards: list[Shard] = []
        self._discovered = 0.0
        self._doubted = True

    def shard(self, key: bytes) -> Shard:
        shards = self.shards()
        if len(shards) == 1:
            return shards[0]
        return shards[min(bisect_left(shards, key_slot(key), key=lambda shard: shard.last_slot), len(shards) - 1)]

    def primaries(self) -> list[Node]:
        return list(dict.fromkeys(shard.primary for shard in self.shards()))

    def shards(self) -> list[Shard]:
        if self._doubted:
            # Meanwhile other calls go on with the known layout.
            self._doubted = not self._shards
            try:
                self.refresh()
            except (exceptions.RedisError, FailedPrecondition):
                # The known primary may serve well while Sentinel is away.
                if not self._shards:
                    raise
        return self._shards

    def refresh(self) -> None:
        self._discovered = time.monotonic()
        self._shards = self._discover()

    def doubt(self, only_if_old: bool = False) -> None:
        """Have the layout asked for again before it is next used."""
        if not only_if_old or time.monotonic() - self._discovered > LAYOUT_SECONDS:
            self._doubted = True

    def examine(self) -> None:
        """Raise if any server is unfit. A replica counts too, since it would be refused once promoted."""
        for shard in self.shards():
            shard.primary.call("PING")
            for replica in shard.replicas:
                with suppress(exceptions.ConnectionError, exceptions.TimeoutError):
                    replica.call("PING")

    def check_serving(self, call: Call) -> None:
        """Raise if a primary that answers would still refuse every key."""

    def moved(self, source: Node) -> None:
        """Take note that `source` no longer owns a slot."""
        self.doubt()

    def node(self, address: Address) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(address, self._url.tls, self._url.server_options, self._timeout, self._admit)
        return self._nodes[address]

    def close(self) -> None:
        for node in list(self._nodes.values()):
            node.close()

    def _discover(self) -> list[Shard]:
        return [Shard(REDIS_CLUSTER_HASH_SLOTS - 1, self.node(self._url.addresses[0]), replicated=False)]

    def _admit(self, call: Call) -> None:
        info = parse_info(call("INFO"))
        mode = info.get("redis_mode") or info.get("server_mode", "standalone")
        if mode != ("cluster" if self._url.topology == "cluster" else "standalone"):
            scheme = "redis" if mode == "standalone" else f"redis+{mode}"
            raise FailedPrecondition("REDIS_MODE", f"this Redis runs in {mode} mode, so its URL begins {scheme}://")
        if int(info.get("redis_version", "7").partition(".")[0]) < 7:
            raise FailedPrecondition("REDIS_TOO_OLD", f"this is Redis {info['redis_version']}; 7.0 or later is needed")
        if not self._accept_unsafe:
            refuse_unsafe(info, call)


class Sentinel(Topology):
    def __init__(self, url: RedisUrl, accept_unsafe: bool, timeout: float) -> None:
        super().__init__(url, accept_unsafe, timeout)
        self._sentinels = [Node(at, url.tls, url.sentinel_options, timeout, lambda _: None) for at in url.addresses]

    def close(self) -> None:
        super().close()
        for sentinel in self._sentinels:
            sentinel.close()

    def _discover(self) -> list[Shard]:
        return first_answer(self._sentinels, self._ask)

    def _ask(self, sentinel: Node) -> list[Shard]:
        # During a fail-over only this command names the new primary at once.
        primary = sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._url.service)
        if primary is None:
            raise FailedPrecondition("REDIS_UNKNOWN_SERVICE", "Sentinel doesn't watch the service that the URL names")
        listed = (parse_pairs(pairs) for pairs in sentinel.call("SENTINEL", "REPLICAS", self._url.service))
        replicas = [self.node(Address(replica["ip"], int(replica["port"]))) for replica in listed]
        node = self.node(Address(primary[0].decode(), int(primary[1])))
        return [Shard(REDIS_CLUSTER_HASH_SLOTS - 1, node, bool(replicas), replicas)]


class Cluster(Topology):
    def __init__(self, url: RedisUrl, accept_unsafe: bool, timeout: float) -> None:
        super().__init__(url, accept_unsafe, timeout)
        self._members: list[Address] = []

    def moved(self, source: Node) -> None:
        # Other members may not have heard yet.
        self._shards = self._ask(source)

    def check_serving(self, call: Call) -> None:
        if parse_info(call("CLUSTER", "INFO"))["cluster_state"] != "ok":
            raise exceptions.ResponseError(status_code="CLUSTERDOWN")

    def _discover(self) -> list[Shard]:
        addresses = dict.fromkeys(self._members + self._url.addresses)
        return first_answer([self.node(address) for address in addresses], self._ask)

    def _ask(self, member: Node) -> list[Shard]:
        def address(entry: list[Any]) -> Address:
            # An empty endpoint stands for the host that was asked.
            return Address((entry[0] or b"").decode() or member.address.host, entry[1])

        ranges = sorted(member.call("CLUSTER", "SLOTS"), key=lambda slots: slots[0])
        if not ranges:
            raise exceptions.ConnectionError
        # CLUSTER SLOTS leaves out replicas that are down. A line of CLUSTER NODES has its primary's id fourth.
        followed = {line.split()[3] for line in member.call("CLUSTER", "NODES").splitlines()}
        self._members = list(dict.fromkeys([member.address] + [address(at) for slots in ranges for at in slots[2:]]))
        return [
            Shard(last, self.node(address(primary)), primary[2] in followed, [self.node(address(r)) for r in replicas])
            for _, last, primary, *replicas in ranges
        ]


def connect(url: RedisUrl, accept_unsafe: bool, timeout: float) -> Topology:
    return {"": Topology, "sentinel": Sentinel, "cluster": Cluster}[url.topology](url, accept_unsafe, timeout)


def first_answer(nodes: list[Node], ask: Callable[[Node], T]) -> T:
    """Ask each node in turn. One that fails moves to the end of the list, so that the next search is quick."""
    *others, last = nodes
    for node in others:
        try:
            return ask(node)
        except (exceptions.ConnectionError, exceptions.TimeoutError):
            nodes[:] = sorted(nodes[:], key=lambda other: other is node)
    return ask(last)
