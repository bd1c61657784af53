"""Calls spread over replicas as they do behind the chart's headless Service: one name with an address a replica."""

import socket
import socketserver
import struct
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest

from bisector import Client
from tests.support.probes import metric
from tests.support.redis import eventually
from tests.support.service import Replica

A_RECORD = 1


@contextmanager
def name_server(hosts):
    """Answers every question for an IPv4 address with the list `hosts`, as it is at that time."""

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            query, sender = self.request
            question = query[12 : query.index(0, 12) + 5]
            found = list(hosts) if struct.unpack("!H", question[-4:-2]) == (A_RECORD,) else []
            records = [struct.pack("!HHHIH", 0xC00C, A_RECORD, 1, 0, 4) + socket.inet_aton(host) for host in found]
            header = query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0)
            sender.sendto(header + question + b"".join(records), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.skipif(sys.platform != "linux", reason="needs more than one loopback address")
def test_calls_reach_a_new_replica_spread_evenly_and_outlive_an_old_one(redis_url, name):
    def served(replica):
        return metric(replica.metrics_address, "bisector_rpc_calls_total", method="GetProject", code="OK")

    with ExitStack() as stack:
        old = stack.enter_context(Replica("--redis", redis_url, "--max-connection-age", 2))
        port = old.address.split(":")[1]
        new = Replica("--redis", redis_url, "--host", "127.0.0.2")
        new.address = f"127.0.0.2:{port}"
        stack.enter_context(new)
        hosts = ["127.0.0.1"]
        resolver = stack.enter_context(name_server(hosts))
        project = stack.enter_context(Client(f"dns://{resolver}/bisector.test.:{port}")).create_project(name)

        hosts.append("127.0.0.2")
        eventually(lambda: project.info() and served(new))
        before = served(old), served(new)
        for _ in range(200):
            project.info()
        shares = served(old) - before[0], served(new) - before[1]
        assert sum(shares) == 200
        assert min(shares) >= 70, shares

        hosts.remove("127.0.0.1")
        stopping = threading.Thread(target=old.stop)
        stopping.start()
        while stopping.is_alive():
            assert project.info().name == name
