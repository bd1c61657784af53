"""Retries, balancing and credentials, against a real service behind relays that the tests control."""

import asyncio
import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import trustme

import bisector
from bisector import AsyncClient, Client, parts
from bisector.endpoints import parse_endpoints
from tests.support.service import Replica

TOKEN = "a-token-of-enough-length"
OVERLOADED = (("bisector-reason", "OVERLOADED"),)


class Relay(grpc.GenericRpcHandler):
    """Passes calls on to the service. Each of `faults` spoils one reply, after the service has done the work."""

    def __init__(self, channel):
        self._channel = channel
        self.calls, self.faults = [], []

    def service(self, details):
        def relay(request, context):
            self.calls.append(details.method.rpartition("/")[2])
            try:
                reply = self._channel.unary_unary(details.method)(request)
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())
            if self.faults and (fault := self.faults.pop(0)):
                context.set_trailing_metadata(OVERLOADED if fault == "RESOURCE_EXHAUSTED" else ())
                context.abort(grpc.StatusCode[fault], "spoilt on the way back")
            return reply

        return grpc.unary_unary_rpc_method_handler(relay)


@pytest.fixture
def new_relay(address):
    with contextlib.ExitStack() as stack:
        channel = stack.enter_context(grpc.insecure_channel(address))

        def start(port=0):
            relay = Relay(channel)
            relay.server = grpc.server(stack.enter_context(ThreadPoolExecutor(4)), handlers=[relay])
            relay.port = relay.server.add_insecure_port(f"127.0.0.1:{port}")
            relay.address = f"127.0.0.1:{relay.port}"
            relay.server.start()
            stack.callback(lambda: relay.server.stop(0).wait())
            return relay

        yield start


@pytest.fixture
def dead_address():
    """A port that this test holds without listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("fault", ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"])
def test_a_write_whose_reply_is_lost_happens_once(new_relay, name, fault, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 200)
    relay = new_relay()
    with Client(relay.address) as client:
        client.projects()

        def twice(operation, *args, **kwargs):
            relay.faults = [fault]
            result = operation(*args, **kwargs)
            assert relay.calls[-1] == relay.calls[-2]
            relay.calls.clear()
            return result

        project = twice(client.create_project, name)
        assert twice(project.add, [0], vectors=np.ones((1, 9))) == 1
        relay.faults = [fault, None, fault]
        assert project.add(range(1, 40), vectors=np.ones((39, 9))) == 39
        twice(project.label, {0: "a"})
        twice(project.update, rename={"a": "b"})
        assert twice(project.remove, [1, 2]) == 2
        assert len(project.records("history")) == 1
        twice(project.delete)


def test_the_asyncio_client_retries_too(new_relay, name):
    relay = new_relay()

    async def create():
        async with AsyncClient(relay.address) as client:
            await client.projects()
            relay.faults = ["UNAVAILABLE"] * 2
            await client.create_project(name)

    asyncio.run(create())
    assert relay.calls.count("CreateProject") == 3


def test_refusals_are_not_retried_and_retries_end(new_relay):
    relay = new_relay()
    with Client(relay.address) as patient:
        client = patient.with_options(retry_seconds=0.3)
        with pytest.raises(bisector.NotFound):
            client.project("nowhere").info()
        assert relay.calls == ["GetProject"]
        relay.faults = ["UNAVAILABLE"] * 100
        with pytest.raises(bisector.Unavailable, match=relay.address):
            client.projects()
        assert len(relay.faults) > 80


def test_a_call_outlasts_a_restart(new_relay):
    relay = new_relay()
    with Client(relay.address) as client:
        before = client.projects()
        relay.server.stop(0).wait()
        restart = threading.Timer(1.2, new_relay, [relay.port])
        restart.start()
        assert client.projects() == before
        restart.join()


@pytest.mark.parametrize("form", [list, ",".join, lambda addresses: "ipv4:" + ",".join(addresses)])
def test_replicas_take_turns_and_a_dead_one_is_passed_over(new_relay, dead_address, form):
    first, second = new_relay(), new_relay()
    with Client(form([first.address, dead_address, second.address])) as client:
        for _ in range(60):
            client.projects()
        assert min(len(first.calls), len(second.calls)) >= 10
        first.server.stop(0).wait()
        second.calls.clear()
        for _ in range(10):
            client.projects()
        assert len(second.calls) == 10


def test_a_wrong_address_is_named(dead_address):
    with Client(dead_address) as client, pytest.raises(bisector.Unavailable, match=dead_address):
        client.projects()


def test_a_closed_client_says_so(address):
    with Client(address) as client:
        client.projects()
    with pytest.raises(bisector.BisectorError, match="closed"):
        client.projects()


@pytest.mark.parametrize(
    ("address", "loopback"),
    [
        *((address, True) for address in ["localhost", "LOCALHOST:1", "127.8.0.1:1", "[::1]:1", "unix:socket"]),
        *(
            (address, False)
            for address in ["localhost.invalid:1", "127.0.0.1,a.invalid", "unix:1", "dns://a/localhost"]
        ),
        ("ipv4:127.0.0.1:1,0.0.0.0:1", False),
    ],
)
def test_which_addresses_count_as_loopback(address, loopback):
    assert all(endpoint.loopback for endpoint in parse_endpoints(address)) == loopback


def test_a_token_goes_beyond_loopback_only_under_tls_or_by_choice(dead_address):
    address = dead_address.replace("127.0.0.1", "0.0.0.0")
    with pytest.raises(bisector.InvalidArgument, match="unencrypted") as refusal:
        Client(address, token=TOKEN)
    assert TOKEN not in str(refusal.value)
    for client in (Client(address, token=TOKEN, tls=True), Client(address, token=TOKEN, allow_cleartext_token=True)):
        assert TOKEN not in repr(client) + repr(client.project("p")) + repr(vars(client))


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"address": "https://ana:secret@localhost/"}, "address"),
        ({"address": "localhost:port"}, "address"),
        ({"address": []}, "address"),
        ({"token": "secret\nsecond: line"}, "token"),
        ({"cert_file": "client.pem"}, "cert_file"),
        ({"ca_file": "secret"}, "ca_file"),
        ({"timeout": 0}, "timeout"),
    ],
)
def test_a_wrong_option_is_named_without_its_secret(dead_address, options, field):
    with pytest.raises(bisector.InvalidArgument) as refusal:
        Client(**{"address": dead_address} | options)
    assert refusal.value.field == field
    assert "secret" not in str(refusal.value)


def test_mutual_tls_with_a_token(tmp_path):
    authority = trustme.CA()
    ca, server, own = tmp_path / "ca.pem", tmp_path / "server.pem", tmp_path / "client.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("bisector.test").private_key_and_cert_chain_pem.write_to_path(server)
    authority.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path(own)
    options = {"token": TOKEN, "ca_file": ca, "cert_file": own, "key_file": own, "server_name": "bisector.test"}
    arguments = ["--data", tmp_path / "data", "--tls-cert", server, "--tls-key", server, "--tls-client-ca", ca]
    with Replica(*arguments, env={"BISECTOR_TOKENS": f"read-only {TOKEN}"}) as replica:
        with Client(replica.address, **options) as client:
            assert client.projects() == []
            with pytest.raises(bisector.PermissionDenied):
                client.create_project("p")
        for change, error in [
            ({"token": "another-token-of-some-length"}, bisector.Unauthenticated),
            ({"cert_file": None, "key_file": None}, bisector.Unavailable),
            ({"server_name": None}, bisector.Unavailable),
            ({"ca_file": None}, bisector.Unavailable),
        ]:
            with Client(replica.address, **options | change, retry_seconds=0) as client, pytest.raises(error):
                client.projects()
