import grpc
import pytest

import bisector
from bisector import Client
from bisector_service.config import Config
from bisector_service.errors import ResourceExhausted
from bisector_service.rpc.admission import RequestMemory
from bisector_service.server import serving
from tests.support.probes import held_calls, is_serving, metric
from tests.support.redis import eventually


def test_a_full_replica_refuses_at_once_stays_healthy_and_recovers(tmp_path):
    with (
        serving(Config(data=tmp_path, port=0, metrics_port=0)) as server,
        grpc.insecure_channel(server.address) as channel,
        Client(server.address, retry_seconds=0, timeout=10) as client,
    ):
        overloads = metric(server.metrics_address, "bisector_rpc_overloads_total")
        with held_calls(channel, Config.workers) as calls:
            eventually(lambda: metric(server.metrics_address, "bisector_rpc_in_flight") == Config.workers)
            for _ in range(200):
                with pytest.raises(bisector.ResourceExhausted) as refusal:
                    client.create_project("news")
                assert refusal.value.reason == "OVERLOADED"
            assert is_serving(server.address)
            assert metric(server.metrics_address, "bisector_rpc_overloads_total") == overloads + 200
            # A caller that gives up frees its worker, though no handler ever ran.
            calls.pop().cancel()
            eventually(lambda: list(client.projects()) == [], ignoring=bisector.ResourceExhausted)
        assert {call.code() for call in calls} == {grpc.StatusCode.OK}
        eventually(lambda: metric(server.metrics_address, "bisector_rpc_in_flight") == 0)


def test_stalled_health_checks_hold_up_neither_calls_nor_the_health_port(tmp_path):
    with (
        serving(Config(data=tmp_path, port=0, metrics_port=None, health_port=0)) as server,
        grpc.insecure_channel(server.address) as channel,
        Client(server.address, retry_seconds=0, timeout=10) as client,
        held_calls(channel, 270, "grpc.health.v1.Health/Check") as calls,
    ):
        eventually(lambda: any(call.done() for call in calls))
        assert {call.code() for call in calls if call.done()} == {grpc.StatusCode.RESOURCE_EXHAUSTED}
        assert list(client.projects()) == []
        assert is_serving(server.health_address)


def test_large_requests_share_a_bound_and_one_alone_always_passes():
    memory = RequestMemory(100)
    with memory.hold(60), memory.hold(40), pytest.raises(ResourceExhausted, match="100 bytes"), memory.hold(1):
        pass
    with memory.hold(500), pytest.raises(ResourceExhausted, match="500 bytes"), memory.hold(1):
        pass
