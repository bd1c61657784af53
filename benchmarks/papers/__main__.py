"""Reproduce the experiments of the two papers: print the tables of docs/experiments.md and draw its figures."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.papers import defaults, thesis, tong_koller
from tests.support.data import ROOT

EXPERIMENTS = {
    "reuters": tong_koller.reuters,
    "newsgroups": tong_koller.newsgroups,
    "thesis": thesis.all_figures,
    "defaults": defaults.compare,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
parser.add_argument("--only", choices=EXPERIMENTS)
parser.add_argument("--runs", type=int, default=30)
parser.add_argument("--images", type=Path, default=ROOT / "docs" / "images")
options = parser.parse_args()
options.images.mkdir(parents=True, exist_ok=True)
with threadpool_limits(1):
    for name in [options.only] if options.only else EXPERIMENTS:
        EXPERIMENTS[name](options.runs, options.images)
