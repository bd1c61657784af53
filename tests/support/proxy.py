"""A loopback TCP proxy that cuts connections and loses replies."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = set()
        self._deaf = set()
        self._trap = None
        self.lost_replies = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def cut(self):
        for end in list(self._sockets):
            _shut(end)

    def lose_reply_to(self, marker):
        """Pass on the next request that holds these bytes, and cut its connection when the reply comes."""
        self._trap = marker

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
                for source, sink in [(client, server), (server, client)]:
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(source)
                    threading.Thread(target=self._pump, args=(source, sink, source is client), daemon=True).start()

    def _pump(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_request and (trap := self._trap) and trap in data:
                    self._trap = None
                    self._deaf.add(sink)
                if source in self._deaf:
                    self.lost_replies += 1
                    break
                sink.sendall(data)
        _shut(sink)
        _shut(source)
        self._sockets.discard(source)
        self._deaf.discard(source)
        source.close()


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
