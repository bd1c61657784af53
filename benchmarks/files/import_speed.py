"""`bisector import` of 100,000 CSV rows, against Arrow's CSV reader followed by the SDK's upload.

Run: python -m benchmarks.files.import_speed
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bisector import Client

ROWS = 100_000
REPEATS = 3


def tables():
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz,"), 6)) for _ in range(20_000)])
    ids = [f"{row:06}" for row in range(ROWS)]

    def texts(length):
        return [" ".join(row) for row in words[rng.integers(len(words), size=(ROWS, length))].tolist()]

    def labels(count):
        return [f"class {row % 5}" if row < count else "" for row in range(ROWS)]

    short = texts(12)
    yield "texts of 12 words, 1,000 labelled", {"id": ids, "text": short, "label": labels(1_000)}
    yield "texts of 12 words, all labelled", {"id": ids, "text": short, "label": labels(ROWS)}
    yield "texts of 100 words, no ids, 1,000 labelled", {"text": texts(100), "label": labels(1_000)}
    numbers = {f"f{column}": rng.normal(size=ROWS).astype(np.float32) for column in range(64)}
    yield "64 numbers, 1,000 labelled", {"id": ids, **numbers, "label": labels(1_000)}


def by_sdk(address, path):
    """The shortest program that does the job for a file known to be clean."""
    text_columns = pyarrow.csv.ConvertOptions(column_types={"id": pa.string(), "label": pa.string()})
    table = pyarrow.csv.read_csv(path, convert_options=text_columns)
    ids = table["id"].to_pylist() if "id" in table.column_names else range(len(table))
    if "text" in table.column_names:
        inputs = {"texts": table["text"].to_pylist()}
    else:
        inputs = {"vectors": np.column_stack([table[name] for name in table.column_names if name[0] == "f"])}
    with Client(address) as client:
        project = client.create_project("timed")
        project.add(ids, **inputs)
        project.label({item: label for item, label in zip(ids, table["label"].to_pylist(), strict=True) if label})


def seconds(arguments, client, folder):
    # Both sides keep their compiled modules, as an installed package does.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True, env=environment)
    took = time.perf_counter() - began
    assert client.project("timed").info().item_count == ROWS
    client.delete_project("timed")
    return took


def main():
    from tests.support.service import Replica

    print("| 100,000 rows | file | reader and SDK | `bisector import` | ratio |\n|---|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Replica("--data", folder) as replica,
        Client(replica.address) as client,
    ):
        path = Path(folder, "items.csv")
        sdk = [__spec__.name, replica.address, path]
        command = ["bisector_cli", "import", "timed", path, "--server", replica.address]
        for name, columns in tables():
            pyarrow.csv.write_csv(pa.table(columns), path)
            base, ours = np.median(
                [[seconds(each, client, folder) for each in (sdk, command)] for _ in range(REPEATS)], axis=0
            )
            print(f"| {name} | {path.stat().st_size / 1e6:.0f} MB | {base:.2f} s | {ours:.2f} s | {ours / base:.2f} |")


if __name__ == "__main__":
    by_sdk(*sys.argv[1:]) if sys.argv[1:] else main()
