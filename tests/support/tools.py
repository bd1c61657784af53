"""The programs that deployment tests drive. `.ci/install-deploy-tools` puts them under .tools/deploy."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools/deploy"
CHART = ROOT / "deploy/helm/bisector"


def program(name):
    path = shutil.which(name, path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return path or pytest.skip(f"{name} is not installed; see .ci/install-deploy-tools")


def run(name, *arguments, fails=False, env=None, **options):
    """What the program printed; with `fails`, its complaint."""
    command = [program(name), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)
    assert bool(result.returncode) == fails, result.stdout + result.stderr
    return result.stderr if fails else result.stdout


@contextmanager
def running(log, name, *arguments, env=None, **options):
    command = [program(name), *map(str, arguments)]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | (env or {}), **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def complete_a_loop(client, name):
    """Label 20 suggestions from two clear clusters, and check that the rest are then predicted right."""
    truth = {str(row): "ab"[row % 2] for row in range(200)}
    vectors = np.random.default_rng(0).normal(size=(200, 8)) + 6 * (np.arange(200) % 2 - 0.5)[:, None]
    project = client.create_project(name)
    project.add(list(truth), vectors=vectors)
    for _ in range(20):
        [item] = project.suggest(1)
        project.label({item.id: truth[item.id]})
    assert list(project.predict(ids=list(truth)).labels) == list(truth.values())
    return project
