"""A server whose clock is ten years out."""

import sqlite3
import sys
from contextlib import closing
from functools import partial

from tests.live import serve
from tests.replicas import eventually

AHEAD = """
import time, time_machine, palmid.cli
time_machine.travel(time.time() + 3.2e8).start()
palmid.cli.main()
"""


def test_a_restart_under_a_wrong_clock_erases_nothing(tmp_path):
    start = partial(serve, tmp_path, train=False, audit_retention_days=0.003, erase_unseen_days=0.003)
    with start() as server:
        server.enrol("alice", 1)

    def steady():
        with closing(sqlite3.connect(tmp_path / "gallery.db")) as database:
            return database.execute("SELECT steady FROM clock").fetchone()

    before = steady()
    with start(command=(sys.executable, "-c", AHEAD)) as server:
        eventually(lambda: steady() != before)
        assert "Check the clock" in server.log.read_text()
        assert server.client.get("/subjects/alice").is_success
        assert server.client.get("/events").json()["items"][0]["action"] == "enroll"
