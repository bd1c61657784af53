import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from bisector_cli import terminal
from bisector_cli.main import COMMANDS, app
from tests.support.service import Replica


def test_help_loads_no_heavy_library():
    script = "import sys, bisector_cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "grpc", "pyarrow", "redis", "httpx"} & set(loaded)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_has_a_variable_and_none_takes_a_token(command):
    definition = typer.main.get_command(app).commands[command]
    options = [each for each in definition.params if each.param_type_name == "option"]
    assert len({each.envvar for each in options if each.envvar.startswith("BISECTOR_")}) == len(options)
    # Kubernetes sets BISECTOR_PORT for a Service of that name.
    assert "BISECTOR_PORT" not in {each.envvar for each in options}
    assert all(each.is_flag for each in options if each.name.endswith(("token", "tokens", "password")))


def test_without_a_service_the_message_says_how_to_start_one(bisector):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = bisector("configure", "news", "--server", f"127.0.0.1:{deaf.getsockname()[1]}", status=1)
    assert "`bisector serve`" in result.err
    assert result.err.count("\n") == 1


def test_the_token_comes_from_the_environment_or_a_file(bisector, tmp_path, monkeypatch):
    token = "a-token-for-this-test"
    Path("in.csv").write_text("text\na\n")
    Path("token").write_text(token + "\n")
    with Replica("--data", tmp_path / "data", env={"BISECTOR_TOKENS": f"admin {token}"}) as replica:
        monkeypatch.setenv("BISECTOR_SERVER", replica.address)
        assert "BISECTOR_TOKEN" in bisector("import", "news", "in.csv", status=1).err
        bisector("import", "news", "in.csv", "--token-file", "token")
        monkeypatch.setenv("BISECTOR_TOKEN", token)
        bisector("delete", "news", "--yes")


def test_configure_changes_only_what_is_named(bisector, client, name):
    project = client.create_project(name, classes=["a=b", "c", "d"], model={"kernel": "rbf", "gamma": 2})
    project.add(range(3), vectors=[[0, 1], [1, 0], [1, 1]])
    project.label({0: "a=b", 1: "c", 2: "d"})
    bisector("configure", name, "--rename", "a=b=e", "--rename", "c=d", "--add-class", "f", "--c", "3")
    assert project.labels() == {"0": "e", "1": "d", "2": "d"}
    shown = bisector("configure", name, "--reset", "gamma", "--strategy", "simple_margin").out
    settings = project.info().settings
    assert (settings.strategy, settings.classes) == ("simple_margin", ["e", "d", "f"])
    assert (settings.model.kernel, settings.model.gamma, settings.model.c) == ("rbf", None, 3)
    assert "declared: e, d, f" in shown
    assert "simple_margin" in bisector("configure", name, "--strategy", "best", status=1).err


def test_delete_needs_consent(bisector, client, name):
    client.create_project(name).add(["a", "b"], texts=["x", "y"])
    assert "--yes" in bisector("delete", name, status=1).err
    bisector("delete", name, "--item", "a", "--yes")
    assert client.project(name).ids() == ["b"]
    bisector("delete", name, "--yes")
    assert name not in client.projects()


def test_control_codes_and_markup_are_shown_as_text(capsys):
    terminal.table(["[bold]a"], [["\x1b]0;title\x07 \x9b2J [red]:smile:\u202e"]])
    printed = capsys.readouterr().out
    assert r"\x1b]0;title\x07 \x9b2J [red]:smile:\u202e" in printed
    assert "[bold]a" in printed


def test_a_swap_of_classes_does_not_merge_them(bisector, client, name):
    project = client.create_project(name)
    project.add(range(2), texts=["x", "y"])
    project.label({0: "a", 1: "b"})
    assert "spare name" in bisector("configure", name, "--rename", "a=b", "--rename", "b=a", status=1).err
    assert project.labels() == {"0": "a", "1": "b"}
    bisector("configure", name, "--rename", "a=spare", "--rename", "b=a", "--rename", "spare=b")
    assert project.labels() == {"0": "b", "1": "a"}


def test_a_class_that_no_label_has_is_pointed_out(bisector, name):
    Path("in.csv").write_text("id,text,label\n1,x,bug\n2,y,praise\n")
    remark = "No label has the class 'Bug' so far, only 'bug', 'praise'."
    assert remark in bisector("import", name, "in.csv", "--strategy", "find", "--target", "Bug").err
    assert bisector("configure", name, "--target", "bug").err == ""
    assert remark in bisector("configure", name, "--target", "Bug").err
    assert bisector("review", name, "--settle", "1", "--as", "bug").err == ""
    assert remark in bisector("review", name, "--settle", "2", "--as", "Bug").err


def test_a_backup_never_replaces_the_store_and_a_restore_says_where_it_went(bisector, tmp_path):
    with Replica("--data", tmp_path / "data") as replica:
        Path("in.csv").write_text("text\na\n")
        bisector("import", "news", "in.csv", "--server", replica.address)
        for file in ("data/bisector.sqlite3", "data/bisector.sqlite3-wal"):
            assert "store's own" in bisector("backup", file, "--data", "data", "--overwrite", status=1).err
        assert "Saved 1 project" in bisector("backup", "data/all.backup", "--data", "data").out
    assert f"new store in {tmp_path / 'typo'}" in bisector("restore", "data/all.backup", "--data", "typo").err
    assert bisector("restore", "data/all.backup", "--data", "typo", "--replace").err == ""
