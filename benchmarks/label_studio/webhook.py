"""How long the webhook keeps an annotator's Submit waiting, timed by a relay between Label Studio and the connector."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.speed.stand import duration, print_table
from bisector_label_studio.hooks import SECRET_HEADER
from tests.support.label_studio import Connector, LabelStudio
from tests.support.labelling_team import Corpus, work
from tests.support.redis import free_port
from tests.support.service import Replica

TEXTS, EACH = 5_000, 70


def start_relay(http, port, seconds):
    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            start = time.perf_counter()
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {SECRET_HEADER: self.headers[SECRET_HEADER]}
            status = http.post(f"http://127.0.0.1:{port}/", content=body, headers=headers).status_code
            if b'"ANNOTATION_CREATED"' in body:
                seconds.append(time.perf_counter() - start)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{relay.server_port}/"


def main():
    corpus, port, seconds = Corpus.load("reuters", TEXTS), free_port(), []
    with (
        TemporaryDirectory() as data,
        Replica("--data", data) as replica,
        LabelStudio() as studio,
        httpx.Client() as http,
    ):
        people = [studio.sign_up(f"annotator{number}") for number in (1, 2, 3)]
        project, rows = corpus.create_project(studio)
        url = start_relay(http, port, seconds)
        start = time.perf_counter()
        with Connector(studio, project, replica.address, "--webhook-port", port, "--webhook-url", url):
            ready = time.perf_counter() - start
            work(people, project, lambda task: corpus.labels[rows[task]], EACH)
    print_table(
        f"{TEXTS:,} Reuters stories, three annotators without a pause",
        ["First start", "Webhooks", "Median", "p99", "Slowest"],
        [[duration(ready), len(seconds), *map(duration, np.percentile(seconds, [50, 99, 100]))]],
    )


if __name__ == "__main__":
    main()
