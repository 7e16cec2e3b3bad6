"""The database under a running replica becomes one with another past."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from palmid.storage import samples, sqlite_log, state
from palmid.storage.database import StorageError
from tests.live import palm_png
from tests.replicas import eventually, fault, shots, sqlite_only

pytestmark = sqlite_only


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


def vacuum_into(source, target):
    with closing(sqlite3.connect(source)) as database:
        database.execute("VACUUM INTO ?", [str(target)])


def copy_over(backup, file):
    subprocess.run(["cp", backup, file], check=True)


def restore_in_place(backup, file):
    copy_database(backup, file)


def move_over(backup, file):
    backup.replace(file)


def delete_and_copy(backup, file):
    for part in file.parent.glob(f"{file.name}*"):
        part.unlink()
    shutil.copy(backup, file)


@pytest.mark.parametrize("restore", [restore_in_place, move_over, delete_and_copy, copy_over])
def test_replicas_follow_a_restore_although_revisions_repeat(start, tmp_path, restore):
    one, other = start(), start()
    for replica in (one, other):
        replica.service._upkeep.stop()  # So that the other sees nothing until the numbers have caught up.
    file, backup = one.service.database.file, tmp_path / "backup"
    one.enrol("alice", 1)
    copy_database(file, backup)
    one.enrol("lost", 2)
    assert other.who(2) == "lost"
    revision = one.sql("SELECT revision FROM state")

    if restore is copy_over:
        one.service.database.scrub()  # As the upkeep does twice a second.
    restore(backup, file)
    one.enrol("carol", 3)
    assert one.sql("SELECT revision FROM state") == revision
    for replica in (other, one):
        assert [replica.who(identity) for identity in (1, 2, 3)] == ["alice", None, "carol"]
    other.enrol("dave", 4)
    assert one.who(4) == "dave"
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT id FROM subjects").fetchall() == [("alice",), ("carol",), ("dave",)]
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_file_that_is_moved_away_takes_no_write_and_loses_none(site, tmp_path):
    file, aside = site.service.database.file, tmp_path / "aside"
    site.enrol("alice", 1)
    copy_database(file, tmp_path / "backup")
    site.enrol("bob", 2)
    file.rename(aside)
    assert fault(site.offer("carol", shots(3, 0))) == (503, "database_unavailable")
    assert fault(site.client.get("/health/ready")) == (503, "database_unavailable")
    assert not file.exists()

    (tmp_path / "backup").rename(file)
    assert (site.who(1), site.who(2)) == ("alice", None)
    with closing(sqlite3.connect(aside)) as database:
        assert database.execute("SELECT id FROM subjects").fetchall() == [("alice",), ("bob",)]


@pytest.mark.parametrize("make", [copy_database, vacuum_into])
def test_a_larger_file_may_be_copied_over_slowly(start, tmp_path, make):
    large = start(database_url=f"sqlite:///{tmp_path}/large.db")
    for identity in (2, 3):
        large.enrol(str(identity), identity)
    make(tmp_path / "large.db", tmp_path / "backup")
    site, data = start(), (tmp_path / "backup").read_bytes()
    site.enrol("alice", 1)
    file = site.service.database.file
    eventually(lambda: not Path(f"{file}-wal").stat().st_size)
    # Another process must write it: closing a file in this one would drop SQLite's locks on it.
    for size in (0, 50_000, len(data)):
        subprocess.run(["cp", "/dev/stdin", file], input=data[:size], check=True)
        if size < len(data):
            assert fault(site.offer("bob", shots(4, 0))) == (503, "database_unavailable")
    eventually(lambda: site.client.get("/health/ready").is_success, 30)
    site.enrol("bob", 4)
    assert [site.who(identity) for identity in (1, 2, 3, 4)] == [None, "2", "3", "bob"]
    assert site.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("logged", [False, True])
def test_a_vacuumed_copy_is_used_at_once(site, tmp_path, logged):
    database = site.service.database
    site.service._upkeep.stop()
    site.enrol("alice", 1)
    vacuum_into(database.file, tmp_path / "backup")
    database.scrub()
    site.enrol("lost", 2)
    if not logged:
        database.scrub()
    copy_over(tmp_path / "backup", database.file)
    site.enrol("carol", 3)
    assert [site.who(identity) for identity in (1, 2, 3)] == ["alice", None, "carol"]


@pytest.mark.parametrize("reading", [False, True])
def test_a_copy_over_a_file_with_writes_in_its_log_is_used_whole(start, tmp_path, reading):
    one, other = start(), start()
    for replica in (one, other):
        replica.service._upkeep.stop()
    database = one.service.database
    one.enrol("alice", 1)
    copy_database(database.file, tmp_path / "backup")
    one.enrol("lost", 2)
    database.scrub()
    with database.read() if reading else nullcontext() as export:
        if export:
            state.read(export)
        one.enrol("logged", 3)
        copy_over(tmp_path / "backup", database.file)
        assert fault(one.offer("carol", shots(4, 0))) == (503, "database_unavailable")
    eventually(lambda: all([replica.client.get("/health/ready").is_success for replica in (one, other)]))  # noqa: C419
    one.enrol("carol", 4)
    database.scrub()
    assert [other.who(identity) for identity in (1, 2, 3, 4)] == ["alice", None, None, "carol"]
    assert one.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_write_whose_file_is_copied_over_meanwhile_is_not_acknowledged(site, tmp_path):
    database = site.service.database
    site.service._upkeep.stop()
    copy_database(database.file, tmp_path / "backup")
    site.enrol("lost", 2)
    database.scrub()
    with pytest.raises(StorageError), database.write() as connection:
        state.advance(connection)
        copy_over(tmp_path / "backup", database.file)
    site.enrol("alice", 1)
    assert (site.who(1), site.who(2), site.sql("PRAGMA integrity_check")) == ("alice", None, [("ok",)])


@pytest.mark.parametrize("part", ["wal", "shm"])
def test_writes_reach_the_disk_after_the_log_is_deleted(site, tmp_path, part):
    file = site.service.database.file
    site.service._upkeep.stop()
    site.enrol("alice", 1)
    Path(f"{file}-{part}").unlink()
    site.enrol("bob", 2)
    (crash := tmp_path / "crash").mkdir()
    subprocess.run(["cp", file, f"{file}-wal", crash], check=True)
    with closing(sqlite3.connect(crash / file.name)) as database:
        assert database.execute("SELECT id FROM subjects").fetchall() == [("alice",), ("bob",)]


def test_a_log_that_is_deleted_for_a_copy_is_not_written_into_it(site, tmp_path):
    file = site.service.database.file
    site.service._upkeep.stop()
    copy_database(file, tmp_path / "backup")
    site.enrol("lost", 2)
    site.service.database.scrub()
    site.enrol("logged", 3)
    for part in ("wal", "shm"):
        Path(f"{file}-{part}").unlink()
    copy_over(tmp_path / "backup", file)
    site.enrol("alice", 1)
    assert site.sql("SELECT id FROM subjects") == [("alice",)]
    assert site.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_checkpoint_of_part_of_the_log_is_not_taken_for_a_copy(site, monkeypatch):
    site.service._upkeep.stop()
    monkeypatch.setattr(sqlite_log, "_is_sound", lambda _: pytest.fail("The whole file would be read."))
    site.service.database.scrub()
    site.enrol("alice", 1)
    with closing(sqlite3.connect(site.service.database.file)) as other, site.service.database.read() as held:
        state.read(held)
        site.enrol("bob", 2)
        ((_, logged, filed),) = other.execute("PRAGMA wal_checkpoint").fetchall()
        assert 0 < filed < logged
        assert (site.who(1), site.who(2)) == ("alice", "bob")


def test_a_write_whose_file_goes_meanwhile_is_not_acknowledged(site):
    database = site.service.database
    with pytest.raises(StorageError, match="replaced during a write"), database.write() as connection:
        state.advance(connection)
        Path(database.file).unlink()


def test_half_a_catch_up_is_undone_when_its_writes_are_lost(start, tmp_path, monkeypatch):
    one, other = start(), start()
    other.service._upkeep.stop()
    copy_database(one.service.database.file, tmp_path / "backup")
    one.enrol("lost", 2)

    def then_fail(*arguments, original=samples.added_since):
        yield from original(*arguments)
        raise StorageError("the connection dropped")

    with monkeypatch.context() as broken:
        broken.setattr(samples, "added_since", then_fail)
        assert other.send("/identify", palm_png(2)).status_code == 503
    copy_database(tmp_path / "backup", one.service.database.file)
    assert other.who(2) is None


def test_a_replica_that_is_behind_by_more_than_is_remembered_reloads(start, monkeypatch):
    monkeypatch.setattr(state, "REMEMBERED", 10)
    one, other = start(), start()
    other.service._upkeep.stop()
    one.enrol("alice", 1)
    with one.service.database.write() as connection:
        while state.advance(connection) < 1000:
            pass
    assert one.sql("SELECT count(*) FROM history") == [(11,)]
    assert other.who(1) == "alice"
