"""Real Redis servers on free loopback ports: alone, behind Sentinel, or as a Cluster."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis

# Another build to test against, such as Redis 8 or Valkey.
PROGRAM = os.environ.get("BISECTOR_TEST_REDIS_SERVER", "redis-server")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(condition, seconds=60, ignoring=(redis.RedisError,)):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except ignoring:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() <= deadline, f"still false after {seconds} s"
        time.sleep(0.02)


class RedisServer:
    """A server that syncs every write, unless `args` (as on its command line) say otherwise."""

    def __init__(self, directory, *args, password=None):
        if shutil.which(PROGRAM) is None:
            pytest.skip(f"{PROGRAM} is not installed")
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.address}"
        self.admin = redis.Redis.from_url(self.url, password=password, decode_responses=True, protocol=2)
        self._args = [str(arg) for arg in args]
        self._process = None
        # Sentinel records each server's role in this file, so that it survives a restart.
        (self.directory / "redis.conf").write_text(self._config())

    def _config(self):
        return 'appendonly yes\nappendfsync always\nsave ""\nrepl-diskless-sync-delay 0\n'

    def start(self):
        command = [PROGRAM, "./redis.conf", *self._args, "--port", str(self.port), "--bind", "127.0.0.1"]
        with (self.directory / "redis.log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log)
        eventually(self._answers)
        return self

    def _answers(self):
        assert self._process.poll() is None, (self.directory / "redis.log").read_text()
        return self.admin.ping()

    def kill(self):
        self._process.kill()
        self._process.wait()
        self.admin.connection_pool.disconnect()

    @contextmanager
    def frozen(self):
        """The server keeps its connections and answers nothing."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def call(self, *command):
        return self.admin.execute_command(*command)

    def online_replicas(self):
        replicas = (value for value in self.admin.info("replication").values() if isinstance(value, dict))
        return sum(replica.get("state") == "online" for replica in replicas)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def replica_of(primary, directory):
    replica = RedisServer(directory)
    with (replica.directory / "redis.conf").open("a") as config:
        config.write(f"replicaof 127.0.0.1 {primary.port}\n")
    return replica


class _Sentinel(RedisServer):
    def __init__(self, directory, primary):
        self._primary = primary
        super().__init__(directory, "--sentinel")

    def _config(self):
        return (
            f"sentinel monitor main 127.0.0.1 {self._primary.port} 1\n"
            "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 4000\n"
        )


class SentinelGroup(ExitStack):
    """A primary, a replica and a Sentinel."""

    def __init__(self, directory):
        super().__init__()
        self._directory = Path(directory)

    def __enter__(self):
        with ExitStack() as stack:
            primary = stack.enter_context(RedisServer(self._directory / "a"))
            self.servers = [primary, stack.enter_context(replica_of(primary, self._directory / "b"))]
            eventually(primary.online_replicas)
            self.sentinel = stack.enter_context(_Sentinel(self._directory / "sentinel", primary))
            self.url = f"redis+sentinel://{self.sentinel.address}/main"
            self.settle()
            self.push(stack.pop_all())
        return self

    @property
    def primary(self):
        port = int(self.sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1])
        return next(server for server in self.servers if server.port == port)

    @property
    def replica(self):
        primary = self.primary
        return next(server for server in self.servers if server is not primary)

    def settle(self):
        """Wait until the replica follows the primary and Sentinel knows it."""
        eventually(lambda: self.primary.online_replicas())
        eventually(lambda: [replica["flags"] for replica in self.sentinel.admin.sentinel_slaves("main")] == ["slave"])

    def fail_over(self):
        """Kill the primary, and bring it back as the replica of its successor."""
        old, new = self.primary, self.replica
        old.kill()
        eventually(lambda: self.primary is new)
        old.start()
        # Sentinel would do this itself, after eight seconds.
        old.call("REPLICAOF", "127.0.0.1", new.port)
        old.call("CONFIG", "REWRITE")
        self.settle()


class Cluster(ExitStack):
    """Three shards without replicas."""

    def __init__(self, directory):
        super().__init__()
        self._directory = Path(directory)

    def __enter__(self):
        with ExitStack() as stack:
            self.servers = [stack.enter_context(self.new_member(name)) for name in "abc"]
            for server, slots in zip(self.servers, [(0, 5000), (5001, 11000), (11001, 16383)], strict=True):
                server.call("CLUSTER", "ADDSLOTSRANGE", *slots)
                server.call("CLUSTER", "SET-CONFIG-EPOCH", 1 + self.servers.index(server))
            for server in self.servers:
                self.meet(server)
            self.settle()
            self.url = "redis+cluster://" + ",".join(server.address for server in self.servers[:2])
            self.push(stack.pop_all())
        return self

    def new_member(self, name):
        return RedisServer(self._directory / name, "--cluster-enabled", "yes", "--cluster-port", free_port())

    def meet(self, server):
        for other in self.servers:
            server.call(
                "CLUSTER", "MEET", "127.0.0.1", other.port, other.admin.config_get("cluster-port")["cluster-port"]
            )

    def settle(self):
        eventually(lambda: all("cluster_state:ok" in server.call("CLUSTER", "INFO") for server in self.servers))

    def slot(self, project):
        return self.servers[0].call("CLUSTER", "KEYSLOT", project)

    def owner(self, project):
        slot = self.slot(project)
        port = next(at[1] for low, high, at, *_ in self.servers[0].call("CLUSTER", "SLOTS") if low <= slot <= high)
        return next(server for server in self.servers if server.port == port)

    def move(self, project, between_keys=lambda: None):
        """Move a project's slot to the next shard, a key at a time."""
        slot, source = self.slot(project), self.owner(project)
        target = self.servers[(self.servers.index(source) + 1) % len(self.servers)]
        target_id = target.call("CLUSTER", "MYID")
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.call("MIGRATE", "127.0.0.1", target.port, keys[0], 0, 30_000)
            between_keys()
        for server in dict.fromkeys([target, source, *self.servers]):
            server.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)
