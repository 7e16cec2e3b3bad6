"""The slow-down on guessing."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from palmid.errors import RefusalError
from palmid.runtime import throttle
from palmid.runtime.access import Caller
from palmid.storage.database import StorageError
from tests.live import palm_png
from tests.replicas import fault, sqlite_only

DOOR = Caller("door", ("identify",))


@sqlite_only
def test_visitors_wait_for_their_answers_and_a_member_gets_in(start):
    site = start(failure_limit=2, failure_pause_seconds=0.3)
    site.enrol("alice", 1)
    key, visitor, member = site.new_key("identify")["key"], palm_png(2), palm_png(1, 5)
    replies = [site.send("/identify", palm, key) for palm in (*[visitor] * 7, member)]
    assert [reply.json().get("decision") for reply in replies] == [*["no_match"] * 7, "match"]


@pytest.mark.parametrize("patient", [True, False])
def test_no_more_guesses_are_judged_than_there_are_turns(monkeypatch, patient):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: clock.now))
    runs, judged, refused = throttle.FailureRuns(None, limit=20, pause=3), 0, 0
    while clock.now < 600:
        try:
            runs.admit(DOOR, None)
        except RefusalError:
            refused += 1
        else:
            runs.record(DOOR, None, matched=False)
            judged += 1
            assert runs.hold(DOOR) <= 4
        clock.now += 0.02 + patient * runs.hold(DOOR)
    assert 220 <= judged <= 222
    assert bool(refused) != patient


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_slow_down_lasts_while_the_database_refuses_writes(start):
    site = start(failure_limit=3, failure_pause_seconds=600)
    key = site.new_key("identify")["key"]
    site.sql("CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
    site.sql("CREATE TRIGGER refuse BEFORE INSERT ON failure_runs EXECUTE FUNCTION full_disk()")

    def guess():
        reply = site.send("/identify", palm_png(2), key)
        for _ in range(2):
            with suppress(StorageError):
                site.service.failures.sync()
        return reply

    assert [guess().status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    assert not site.sql("SELECT * FROM failure_runs")
    site.sql("DROP TRIGGER refuse ON failure_runs")
    assert fault(guess()) == (429, "slowed_down")
    assert site.sql("SELECT length FROM failure_runs") == [(4,)]
