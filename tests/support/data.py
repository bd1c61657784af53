"""Public data sets, kept outside the repository as gzipped JSON Lines. docs/development.md says where."""

import functools
import gzip
import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("BISECTOR_TEST_DATA", ROOT.parent / "shared"))

needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data sets are not there")


@functools.cache
def records(name):
    with gzip.open(SHARED / "data" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
