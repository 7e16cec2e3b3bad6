import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, make_url

from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage import samples
from palmid.storage.database import Database, SetupError, StorageError
from palmid.storage.tables import schema
from tests.live import PALMID, environment, palm_png, serve
from tests.replicas import eventually, fault, shots, sqlite_only


def test_what_one_replica_acknowledges_holds_on_another_at_once(start):
    one, other = start(), start()
    other.service._upkeep.stop()  # So that only its requests can have brought it up to date.
    for identity in range(3):
        one.enrol("alice", identity)
        assert other.who(identity) == "alice"
        one.client.delete("/subjects/alice")
        assert other.who(identity) is None
    key = one.new_key("identify")
    assert other.send("/identify", palm_png(1), key["key"]).status_code == 200
    one.client.delete(f"/keys/{key['id']}")
    assert fault(other.send("/identify", palm_png(1), key["key"])) == (401, "unauthorized")


def test_replicas_racing_to_enrol_one_palm_admit_one(start):
    replicas = [start(), start()]

    def race(identity, runner):
        return replicas[runner % 2].offer(f"{identity}-{runner}", shots(identity, runner)).status_code

    with ThreadPoolExecutor(4) as pool:
        for identity in range(10, 15):
            assert sorted(pool.map(race, [identity] * 4, range(4))) == [201, 409, 409, 409]


def test_migrations_run_once_and_give_the_declared_schema(database_url, tmp_path):
    settings = Settings(database_url=database_url)
    variables = environment(database_url=database_url, data_dir=tmp_path)
    racers = [subprocess.Popen([*PALMID, "reset-admin-key"], env=variables) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    database = open_database(settings)
    with database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema) == []
        assert len(connection.exec_driver_sql("SELECT * FROM state").all()) == 1
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(SetupError, match="newer palmid"):
        open_database(settings)
    database.close()


def test_a_catch_up_that_breaks_off_loses_nothing(start, monkeypatch):
    one, other = start(), start()
    other.service._upkeep.stop()
    one.enrol("alice", 1)
    one.enrol("bob", 2)

    def first_batch_only(*arguments, original=samples.added_since):
        yield next(original(*arguments))[:2]
        raise StorageError("the connection dropped")

    with monkeypatch.context() as broken:
        broken.setattr(samples, "added_since", first_batch_only)
        assert fault(other.send("/identify", palm_png(1))) == (503, "database_unavailable")
    assert (other.who(1), other.who(2)) == ("alice", "bob")


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_database_that_is_down_gives_503_and_then_recovers(site, postgres, database_url):
    site.enrol("alice", 1)
    name = make_url(database_url).database
    postgres.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.exec_driver_sql(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    )
    for reply in (
        site.send("/identify", palm_png(1)),
        site.offer("bob", shots(2, 0)),
        site.client.get("/health/ready"),
    ):
        assert fault(reply) == (503, "database_unavailable")
    assert site.client.get("/health/live").status_code == 200
    postgres.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    eventually(lambda: site.client.get("/health/ready").is_success)
    assert site.who(1) == "alice"


@sqlite_only
def test_a_full_disk_refuses_writes_whole_and_still_opens_doors(site):
    site.enrol("alice", 1)
    pages = 1  # SQLite takes this to mean "no more than now", and then reports a full disk.

    @event.listens_for(site.service.database._backend.engine, "checkout")
    def limit_size(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {pages}")

    assert fault(site.offer("bob", shots(2, 0, 1))) == (503, "storage_full")
    assert (site.who(1), site.who(2), site.get("/subjects")["total"]) == ("alice", None, 1)
    pages = 10**6
    site.enrol("bob", 2)
    assert len(site.get("/audit", action="identify")["items"]) == 2


def test_searches_go_on_across_model_swaps(site):
    site.enrol("alice", 1)
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(site.who, [1] * 160)
        for features in ("lines", "pixels", "lines"):
            site.client.post("/train", json={"features": features, "subspaces": 20})
            site.work()
        assert set(answers) == {"alice"}


@sqlite_only
def test_no_request_reads_a_whole_table(site):
    site.enrol("alice", 1)
    statements = []

    @event.listens_for(site.service.database._backend.engine, "before_cursor_execute")
    def note(_connection, _cursor, statement, parameters, _context, many):
        if not many and statement.startswith(("SELECT", "UPDATE", "DELETE")):
            statements.append((statement, parameters))

    site.enrol("bob", 2)
    site.who(2)
    site.get("/subjects", cursor="alice")
    site.client.delete("/subjects/bob")
    site.who(2)
    with site.service.database.connect() as connection:
        plans = [
            connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all()
            for sql, values in statements[:]
        ]
    scans = {step.detail for plan in plans for step in plan if step.detail.startswith("SCAN")}
    assert "SCAN state" in scans
    assert scans <= {"SCAN state", "SCAN clock", "SCAN encryption", "SCAN failure_runs"}


@pytest.mark.slow
@sqlite_only
@pytest.mark.skipif(not psutil.POSIX, reason="signals")
def test_kill_loses_no_enrolment_and_a_clean_stop_no_audit_entry(start, tmp_path):
    with serve(tmp_path, train=False) as server:
        server.enrol("alice", 1)
    with serve(tmp_path, train=False) as server:
        reply = server.client.post("/identify", files={"image": palm_png(1, 5)})
        assert reply.json()["subject_id"] == "alice"
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 0
    assert len(start().get("/audit", action="identify")["items"]) == 1


def test_a_new_sqlite_file_opens_while_another_process_is_setting_it_up(tmp_path):
    with closing(sqlite3.connect(tmp_path / "gallery.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.2, other.rollback).start()
        database = Database(f"sqlite:///{tmp_path}/gallery.db")
        with database.connect() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    database.close()
