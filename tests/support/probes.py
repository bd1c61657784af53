"""What an operator sees of a replica: its health, metrics and log."""

import json
import threading
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

SERVICE = "bisector.v1.ActiveLearning"


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read().decode()


def samples(metrics_address):
    families = text_string_to_metric_families(fetch(f"http://{metrics_address}/metrics"))
    return [sample for family in families for sample in family.samples]


def metric(metrics_address, name, **labels):
    """The sum of the series that have these labels."""
    found = [one for one in samples(metrics_address) if one.name == name and labels.items() <= one.labels.items()]
    return sum(one.value for one in found)


def is_serving(address, service=""):
    with grpc.insecure_channel(address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=30)
    return reply.status == health_pb2.HealthCheckResponse.SERVING


def log_lines(replica):
    return [json.loads(line) for line in replica.log.read_text().splitlines()]


def bearer(token):
    return [("authorization", f"Bearer {token}")]


@contextmanager
def held_calls(channel, count, method=f"{SERVICE}/ListProjects"):
    """Calls whose empty request is sent only on the way out, so that each holds a worker until then."""
    release = threading.Event()

    def request():
        release.wait()
        yield b""

    method = channel.stream_unary(f"/{method}")
    # Kept here, since gRPC cancels a call that nothing refers to.
    calls = [method.future(request(), timeout=120) for _ in range(count)]
    try:
        yield calls
    finally:
        release.set()
