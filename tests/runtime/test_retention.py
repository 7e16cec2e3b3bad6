"""Audit retention and automatic erasure, on a real database under clocks that the test sets."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from palmid.runtime import retention
from palmid.runtime.audit_writer import AuditWriter
from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage import audit, subjects
from palmid.storage.records import Event, NewPalm, NewSample, NewSubject
from tests.replicas import eventually, sqlite_only

DAY, DECADE = timedelta(days=1), timedelta(days=3650)


class Machine:
    """Keeps entries for 20 days and the unseen for 10."""

    def __init__(self, database_url, monkeypatch):
        self.settings = Settings(database_url=database_url, audit_retention_days=20, erase_unseen_days=10)
        self.database, self.wall, self.uptime = open_database(self.settings), datetime.now(UTC), 0.0
        monkeypatch.setattr(retention, "LONGEST_STEP", DAY)
        monkeypatch.setattr(retention, "time", SimpleNamespace(monotonic=lambda: self.uptime))
        monkeypatch.setattr(retention, "datetime", SimpleNamespace(now=lambda zone: self.wall))
        for module in ("clock", "standings"):
            monkeypatch.setattr(f"palmid.storage.{module}.now", lambda: self.wall)
        self.restart()

    def restart(self, replicas=1):
        self.writer = AuditWriter(self.database)
        self.replicas = [
            retention.Retention(self.database, self.writer, self.settings) for _ in range(replicas)
        ]
        self.run(0)

    def run(self, days):
        for day in range(days + 1):
            if day:
                self.wall, self.uptime = self.wall + DAY, self.uptime + DAY.total_seconds()
            for replica in self.replicas:
                replica.run()

    def enrol(self, name):
        with self.database.write() as connection:
            palm = NewPalm(name, [NewSample(b"", b"", 1, bytes(128))])
            subjects.add(connection, [NewSubject(name, {})], [palm])
            audit.add(connection, [Event(self.wall, "desk", "enroll", name)])

    def see(self, name):
        self.writer.add(Event(self.wall, "door", "identify", name, "match", revision=0))

    def kept(self):
        """The subjects, and those whose enrolment is still in the log."""
        with self.database.read() as connection:
            people = subjects.page(connection, after=None, limit=9)
            ((entries, _),) = audit.page(connection, audit.Filter({"action": "enroll"}), before=None, limit=9)
        return ["".join(sorted(each.subject_id for each in found)) for found in (people, entries)]


@pytest.fixture
def machine(database_url, monkeypatch):
    machine = Machine(database_url, monkeypatch)
    machine.enrol("a")
    machine.enrol("b")
    yield machine
    machine.database.close()


def test_the_unseen_and_old_entries_go_in_time(machine):
    machine.restart(replicas=3)
    machine.run(9)
    assert machine.kept() == ["ab", "ab"]
    machine.see("b")  # It is still waiting to be written when the time is up.
    machine.run(2)
    assert machine.kept() == ["b", "ab"]
    machine.run(8)
    assert machine.kept() == ["b", "ab"]
    machine.run(3)
    assert machine.kept() == ["", ""]


@sqlite_only
@pytest.mark.parametrize("jump", [DECADE, -DECADE])
def test_a_jump_of_the_clock_destroys_nothing_across_restarts(machine, jump, caplog):
    machine.wall += jump
    for _ in range(10):
        machine.restart(replicas=3)
    machine.enrol("c")
    machine.see("a")
    machine.writer.flush()
    machine.run(1)
    assert "Check the clock" in caplog.text
    machine.wall -= jump
    machine.run(1)
    machine.restart()
    assert machine.kept() == ["abc", "abc"]
    machine.run(10)
    assert "b" not in machine.kept()[0]


@sqlite_only
def test_time_spent_stopped_is_made_up_but_ages_nobody_who_came_since(machine):
    machine.wall += 24 * DAY
    machine.restart()
    machine.enrol("c")
    machine.see("b")
    machine.writer.flush()
    assert machine.kept() == ["abc", "abc"]
    machine.run(7)
    assert machine.kept() == ["bc", "c"]


@sqlite_only
def test_a_server_erases_the_unseen_only_when_told_to(start):
    site = start(audit_retention_days=1e-6)
    site.enrol("alice", 1)
    eventually(lambda: not site.get("/audit")["items"])
    assert site.sql("SELECT id FROM subjects") == [("alice",)]
    start(erase_unseen_days=1e-6)
    eventually(lambda: not site.sql("SELECT id FROM subjects"))
    assert site.who(1) is None
