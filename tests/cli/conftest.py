from dataclasses import dataclass

import pytest

from bisector_cli.main import run


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def bisector(address, capsys, monkeypatch, tmp_path):
    """Run a command in this process, in an empty folder, against the shared service."""
    monkeypatch.setenv("BISECTOR_SERVER", address)
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            run([str(argument) for argument in arguments])
        result = Result(ended.value.code, *capsys.readouterr())
        assert status in (None, result.status), result
        return result

    return call
