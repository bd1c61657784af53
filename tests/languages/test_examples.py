"""Runs the commands that each language's page gives, against a live service."""

import os
import shutil
import subprocess

import pytest

from tests.support.data import ROOT
from tests.support.manual import code_blocks

pytestmark = pytest.mark.languages

PATH = f"{ROOT / '.tools/languages/bin'}{os.pathsep}{os.environ['PATH']}"


def run_page(page, address, *programs):
    for program in programs:
        if not shutil.which(program, path=PATH):
            pytest.skip(f"{program} is not installed; .ci/install-languages installs it")
    script = "".join(code_blocks(page, "sh"))
    env = {**os.environ, "PATH": PATH, "BISECTOR_SERVER": address}
    done = subprocess.run(["bash", "-ec", script], cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("language", "programs"),
    [("typescript", ["npm"]), ("go", ["go", "protoc-gen-go-grpc"]), ("java", ["javac", "grpc_java_plugin"])],
)
def test_the_example_learns(address, language, programs):
    printed = run_page(f"clients/{language}/README.md", address, "protoc", *programs)
    assert printed.endswith("great music: good\ndull music: bad\n")


def test_the_grpcurl_walk(address):
    printed = "".join(run_page("docs/grpcurl.md", address, "grpcurl").split())
    assert '"status":"POOL_STATUS_AVAILABLE"' in printed
    assert '"labels":["good"]' in printed
    assert '"labelled":2' in printed
