"""`bisector label`, as a process of its own on a pseudo-terminal."""

import os
import signal
import sys
import termios

import pexpect
import pytest


def _as_in_the_foreground():
    """Tests that were started in the background, or under nohup, would hand down these signals as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    def __init__(self, address, project, *options):
        environment = {**os.environ, "BISECTOR_SERVER": address, "TERM": "xterm", "NO_COLOR": "1"}
        arguments = ["-m", "bisector_cli", "label", project, *options]
        self.process = pexpect.spawn(
            sys.executable, arguments, env=environment, encoding="utf-8", timeout=40, preexec_fn=_as_in_the_foreground
        )
        self.process.delaybeforesend = None

    def item(self, keys=""):
        """Press `keys`, and return the id of the item that shows next."""
        self.process.send(keys)
        self.process.expect(r"Item (\S+) ")
        item = self.process.match[1]
        self.process.expect("quit")
        self.screen = self.process.before
        return item

    def end(self, keys=""):
        self.process.send(keys)
        self.process.expect(pexpect.EOF)
        self.process.wait()
        return self.process.exitstatus


@pytest.fixture
def start(address, client, name):
    terminals = []

    def call(*options, texts=None, **settings):
        project = client.create_project(name, **settings)
        texts = texts or [f"text number {number}" for number in range(12)]
        project.add(range(len(texts)), texts=texts)
        terminals.append(Terminal(address, name, *options))
        return project, terminals[-1]

    yield call
    for terminal in terminals:
        terminal.process.close(force=True)


def test_new_classes_keys_skip_and_undo(start):
    project, terminal = start("--annotator", "ana")
    first = terminal.item()
    second = terminal.item("ngoox\x7fd\r")
    third = terminal.item("nbäd\r")
    # Arrow and function keys, Enter and a key without a class do nothing.
    fourth = terminal.item("\x1b[A\x1b[12~\x1bOP\r91")
    assert project.labels() == {first: "good", second: "bäd", third: "good"}
    terminal.item("s")
    assert terminal.item("u") == fourth
    assert terminal.item("u") == third
    assert third not in project.labels()
    terminal.item("2")
    assert terminal.end("q") == 0
    answers = {(each.id, *each.classes, each.annotator) for each in project.records()}
    assert answers == {(first, "good", "ana"), (second, "bäd", "ana"), (third, "bäd", "ana")}
    assert project.progress(counts_only=True).counts.leased == 0


def test_sets_of_classes_and_finding_one_of_many(start):
    project, terminal = start(
        classes=[f"topic {letter}{letter}" for letter in "abcdefghijklmnopqrstuvwxyzαβγδεζηθικ"], multi_label=True
    )
    first = terminal.item()
    second = terminal.item("\r122/κκ\r\r")
    terminal.item("-")
    terminal.end("q")
    assert {item: sorted(classes) for item, classes in project.labels().items()} == {
        first: ["topic aa", "topic κκ"],
        second: [],
    }


def test_a_digit_is_its_own_key_and_the_last_label_can_be_undone(start):
    project, terminal = start(texts=["\x1b]0;owned\x07[red]x"], classes=["7", "0", "1"])
    terminal.item()
    assert r"\x1b]0;owned\x07[red]x" in terminal.screen
    terminal.process.send("1")
    terminal.process.expect("Nothing is left")
    assert project.labels() == {"0": "1"}
    terminal.item("u")
    assert terminal.end("0q") == 0
    assert project.labels() == {"0": "0"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "hang-up"])
def test_leases_come_back_however_the_loop_ends(start, ending):
    project, terminal = start(classes=["yes", "no"])
    terminal.item()
    terminal.item("1")
    assert project.progress(counts_only=True).counts.leased == 1
    if ending == "hang-up":
        terminal.process.ptyproc.fileobj.close()
        terminal.process.wait()
    else:
        terminal.process.kill(ending)
        terminal.process.expect(pexpect.EOF)
        assert "Traceback" not in terminal.process.before
        assert termios.tcgetattr(terminal.process.child_fd)[3] & termios.ECHO
    counts = project.progress(counts_only=True).counts
    assert (counts.leased, counts.labelled) == (0, 1)


def test_three_commands_lead_from_a_csv_to_predictions(bisector, address, name, tmp_path):
    moods = [f"{mood} {number}" for mood in ("lovely fresh food", "awful slow service") for number in range(10, 18)]
    (tmp_path / "in.csv").write_text("text\n" + "\n".join(moods))
    bisector("import", name, "in.csv", "--class", "good", "--class", "bad")
    terminal = Terminal(address, name)
    terminal.item()
    for _ in range(4):
        terminal.item("1" if "lovely" in terminal.screen else "2")
    assert "Model: " in terminal.screen
    terminal.item(" ")
    terminal.end("q")
    assert "5 labelled, 11 predicted" in bisector("export", name, "out.csv", "--predictions").out
    for line in (tmp_path / "out.csv").read_text().splitlines()[1:]:
        assert ("lovely" in line) == ('"good"' in line) != ('"bad"' in line)
