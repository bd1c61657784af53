"""How a replica behaves around its work: starting, refusing, and answering beside an index build."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np

import bisector
from bisector_service.config import Config
from tests.support.probes import held_calls, metric
from tests.support.redis import eventually
from tests.support.service import Replica

TEXTS = 50_000


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def row(what, times):
    median, slow = 1000 * np.quantile(times, [0.5, 0.99])
    print(f"| {what} | {median:,.1f} ms | {slow:,.1f} ms | {len(times):,} |")


def main():
    rng = np.random.default_rng(0)
    print("| | Median | 99th percentile | Samples |\n|---|---:|---:|---:|")
    with Replica() as replica:
        row("From start to ready, kernels compiled", [(replica.kill(), seconds(replica.start))[1] for _ in range(3)])
        with bisector.Client(replica.address, retry_seconds=0, progress=False) as client:
            small = client.create_project("small", strategy="simple_margin")
            small.add([str(number) for number in range(20_000)], vectors=rng.normal(size=(20_000, 16)))
            small.label({"0": "a", "1": "b"})

            def predict():
                small.predict(ids=["2"])

            predict()
            row("`Predict` of one item, idle replica", [seconds(predict) for _ in range(1000)])

            large = client.create_project("large", reproducible=True)
            texts = [" ".join(f"w{word}" for word in words) for words in rng.zipf(1.3, (TEXTS, 60)).tolist()]
            large.add([str(number) for number in range(TEXTS)], texts=texts)
            with ThreadPoolExecutor(1) as background:
                building, times = background.submit(large.suggest, 1), []
                while not building.done():
                    times.append(seconds(predict))
                building.result()
            row(f"The same, while another project indexes {TEXTS:,} texts", times)

            def refused():
                with suppress(bisector.ResourceExhausted):
                    predict()
                    raise AssertionError("a full replica served a call")

            def busy():
                return metric(replica.metrics_address, "bisector_rpc_in_flight")

            # A worker is freed just after its reply is sent.
            eventually(lambda: busy() == 0)
            with grpc.insecure_channel(replica.address) as channel, held_calls(channel, Config.workers):
                eventually(lambda: busy() == Config.workers)
                row("A refusal while every worker is busy", [seconds(refused) for _ in range(1000)])


if __name__ == "__main__":
    main()
