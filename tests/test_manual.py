"""The README's examples run, and the manual's links lead somewhere."""

import csv
import os
import re
import subprocess
import sys

import pexpect

from bisector_service import limits
from tests.support.data import ROOT
from tests.support.manual import code_blocks
from tests.support.service import BISECTOR, Replica


def test_the_readme_examples(tmp_path):
    (program,) = code_blocks("README.md", "python")
    _, commands = code_blocks("README.md", "sh")
    (tmp_path / "tickets.csv").write_text("text\nthe app crashes\nwhere is my invoice\nit crashes again\n")
    with Replica("--data", tmp_path / "data") as replica:
        program = program.replace("127.0.0.1:50051", replica.address)
        assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['good']\n"

        env = os.environ | {"BISECTOR_SERVER": replica.address, "PATH": f"{BISECTOR.parent}:{os.environ['PATH']}"}
        terminal = pexpect.spawn("bash", ["-ec", commands], cwd=tmp_path, env=env, timeout=60, encoding="utf-8")
        terminal.expect("quit")
        terminal.send("nbug\r")
        terminal.expect("1 of 3 labelled")
        terminal.expect("quit")
        terminal.send("q")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0
    rows = list(csv.DictReader((tmp_path / "labels.csv").read_text("utf-8-sig").splitlines()))
    assert sorted((row["label"], row["predicted"]) for row in rows) == [("", "bug"), ("", "bug"), ("bug", "")]


def test_every_link_leads_to_a_file():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("clients/*/README.md")]
    links = [(page, to) for page in pages for to in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def test_the_limits_page_has_every_count():
    page = (ROOT / "docs/limits.md").read_text()
    sizes = {"MIB", "PROJECT_BYTES", "MAGNITUDE", "MESSAGE_BYTES", "PAGE_BYTES"}
    counts = {name: value for name, value in vars(limits).items() if name.isupper() and name not in sizes}
    assert [name for name, value in counts.items() if f"| {value:,} " not in page] == []
