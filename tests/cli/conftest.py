import json
import sys
from dataclasses import dataclass

import pytest

from palmid.cli import main
from tests.cli.files import wipe
from tests.live import serve


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("cli"), retrain_delay_seconds=3600, max_body_mb=1) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    """An empty gallery, which the environment points at."""
    wipe(running)
    monkeypatch.setenv("PALMID_URL", running.url)
    monkeypatch.setenv("PALMID_KEY", running.key)
    return running


@pytest.fixture
def palmid(monkeypatch, capsys, tmp_path):
    """Run the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["palmid", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *capsys.readouterr())

    return run
