"""`bisector serve` as an operator meets it."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import grpc
import psutil
import pytest
import typer
from grpc_health.v1 import health_pb2, health_pb2_grpc

import bisector
from bisector import Client
from bisector_cli.main import app
from bisector_service.config import Config, ConfigError
from bisector_service.errors import Unavailable
from bisector_service.server import serving
from tests.support.probes import SERVICE, fetch, held_calls, is_serving, log_lines, metric
from tests.support.redis import RedisServer, eventually
from tests.support.service import BISECTOR, Replica


def test_defaults_drain_and_restart():
    # Kubernetes sets this variable beside a Service named bisector.
    with Replica(
        "--drain-delay", 3, "--memory-budget", "1.5GiB", env={"BISECTOR_PORT": "tcp://bisector:50051"}
    ) as replica:
        assert {one.laddr.ip for one in psutil.Process(replica.pid).net_connections()} <= {
            "127.0.0.1",
            "::ffff:127.0.0.1",
        }
        assert (replica.log.parent / "bisector-data").is_dir()
        assert metric(replica.metrics_address, "bisector_cache_budget_bytes") == 3 << 29
        with grpc.insecure_channel(replica.address) as channel, Client(replica.address, retry_seconds=0) as client:
            watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(service=SERVICE))
            assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
            with held_calls(channel, 1) as [call]:
                eventually(lambda: metric(replica.metrics_address, "bisector_rpc_in_flight") == 1)
                os.kill(replica.pid, signal.SIGTERM)
                assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
                assert is_serving(replica.address, "liveness")
                client.create_project("late")
                with pytest.raises(grpc.RpcError):
                    next(watch)
                with pytest.raises(grpc.RpcError):
                    is_serving(replica.address)
                assert not call.done()
            assert b"late" in call.result()
        assert replica.stop() == 0
        assert [line["event"] for line in log_lines(replica)][-3:] == ["ready", "draining", "stopped"]


def test_no_secret_or_item_is_in_the_log_metrics_arguments_or_errors(tmp_path):
    token, wrong = "hush-" + "t" * 16, "hush-" + "w" * 16
    with RedisServer(tmp_path, "--requirepass", "hush-redis", password="hush-redis") as redis:
        env = {"BISECTOR_REDIS": f"redis://:hush-redis@{redis.address}", "BISECTOR_TOKENS": f"admin {token}"}
        with (
            Replica("--log-level", "debug", env=env) as replica,
            Client(replica.address, token=token, retry_seconds=0) as client,
            Client(replica.address, token=wrong) as stranger,
        ):
            project = client.create_project("hush-project", strategy="simple_margin")
            project.add(["hush-a", "hush-b", "hush-c"], texts=["hush one", "hush two", "hush three"])
            project.label({"hush-a": "hush-x", "hush-b": "hush-y"}, annotator="hush-ana")
            project.suggest(1)
            with pytest.raises(bisector.Unauthenticated) as denied:
                stranger.create_project("other")
            redis.kill()
            with pytest.raises(bisector.Unavailable) as down:
                project.label({"hush-c": "hush-x"})
            eventually(lambda: "store_down" in replica.log.read_text())
            seen = [denied.value, down.value, fetch(f"http://{replica.metrics_address}/metrics"), log_lines(replica)]
            assert "hush" not in "".join(map(str, [*seen, psutil.Process(replica.pid).cmdline()]))
            assert {"SubmitLabel", "SuggestQuery"} <= {line.get("method") for line in log_lines(replica)}


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--redis", "redis://:hush@127.0.0.1:1"], {}, "BISECTOR_REDIS"),
        (["--redis=redis+sentinel://127.0.0.1:1/main?sentinel_password=hush"], {}, "BISECTOR_REDIS"),
        (["--tls-key", "key.pem"], {}, "go together"),
        (["--memory-budget", "lots"], {}, "512MiB"),
        ([], {"BISECTOR_TOKENS": "hush-hush-hush-hush"}, "ROLE TOKEN"),
    ],
)
def test_a_bad_start_names_its_cause_and_no_secret(tmp_path, arguments, env, cause):
    command = [BISECTOR, "serve", "--port", "0", "--metrics-port", "0", *arguments]
    result = subprocess.run(command, env=os.environ | env, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode
    assert cause in result.stderr
    assert not re.search("hush|Traceback|crashed", result.stderr)
    assert not list(tmp_path.iterdir())


def test_a_taken_port_fails(tmp_path):
    with serving(Config(data=tmp_path, port=0, metrics_port=0)) as first:
        port, metrics_port = (int(address.split(":")[1]) for address in (first.address, first.metrics_address))
        for ports, option in [((port, 0), "see --port"), ((0, metrics_port), "see --metrics-port")]:
            with (
                pytest.raises(ConfigError, match=option),
                serving(Config(data=tmp_path, port=ports[0], metrics_port=ports[1])),
            ):
                pass
        assert is_serving(first.address)


def test_readiness_follows_the_store_and_liveness_does_not(tmp_path):
    with (
        RedisServer(tmp_path) as redis,
        serving(Config(redis=redis.url, redis_timeout=1, port=0, metrics_port=0)) as server,
    ):
        assert is_serving(server.address)
        with redis.frozen():
            eventually(lambda: not is_serving(server.address))
        eventually(lambda: is_serving(server.address))
        redis.kill()
        eventually(lambda: not is_serving(server.address, SERVICE))
        assert is_serving(server.address, "liveness")
        assert metric(server.metrics_address, "bisector_ready") == 0
        redis.start()
        eventually(lambda: is_serving(server.address, SERVICE))


def test_a_start_waits_for_redis_if_told_to(tmp_path):
    with RedisServer(tmp_path) as redis:
        redis.kill()
        with pytest.raises(Unavailable), serving(Config(redis=redis.url, port=0, metrics_port=None)):
            pass
        starter = threading.Timer(0.3, redis.start)
        starter.start()
        with serving(Config(redis=redis.url, redis_wait=60, port=0, metrics_port=None)) as server:
            assert is_serving(server.address)
        starter.join()


def test_numpy_is_not_loaded_before_its_threads_are_counted():
    code = (
        "import sys, bisector_cli.main, bisector_service.logs, bisector_service.machine; print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_operations_page_lists_every_option():
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    options = {
        option for parameter in typer.main.get_command(app).commands["serve"].params for option in parameter.opts
    }
    assert set(re.findall(r"^\| `(--[a-z-]+)", page, re.MULTILINE)) == options
