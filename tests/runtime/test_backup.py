import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from palmid.runtime import backup
from palmid.runtime.setup import replace_admin_key, settle_admin_key
from palmid.settings import Settings
from palmid.storage import backups
from palmid.storage.database import SetupError, StorageError
from tests.live import palm_png
from tests.protection import KEY, NEW_KEY, REMARK, back_up, contents, fill, restore, works
from tests.replicas import eventually, run_replica, sqlite_only


def history(site, **filters):
    return [entry["action"] for entry in reversed(site.get("/audit", limit=1000, **filters)["items"])]


def test_a_restore_under_a_running_server_turns_back_all_but_erasures_revocations_and_the_log(site):
    fill(site)
    carol = site.enrol("carol", 4)
    site.enrol("dave", 5)
    door, stolen = site.new_key("identify"), site.new_key("identify")
    file = back_up(site)
    alice, bob, *_ = contents(site)

    site.change("dave", subject_id="david")
    site.client.delete("/subjects/david")
    site.client.delete(f"/subjects/carol/samples/{carol['sample_ids'][0]}")
    site.client.delete(f"/keys/{stolen['id']}")
    site.change("alice", subject_id="alicia", metadata={}, suspended=False)
    late, late_key = site.enrol("alice", 6), site.new_key("identify")
    cursor = site.get("/events", limit=1000)["next"]
    assert restore(site.service.settings, file) == backup.Restored(3, 1, 1)

    assert [entry["action"] for entry in site.get("/events", cursor=cursor)["items"]] == ["restore"]
    assert contents(site)[:2] == [alice, bob]
    assert [site.who(identity) for identity in (1, 3, 4, 5, 6)] == [None, "bob", "carol", None, None]
    assert len(site.get("/subjects/carol")["palms"][0]["samples"]) == 1
    assert [works(site, key["key"]) for key in (door, stolen, late_key)] == [True, False, False]
    assert site.client.post("/keys", json={"name": late_key["name"], "scopes": ["read"]}).status_code == 409
    assert "rename_subject" in history(site, subject_id="alice")
    assert site.enrol("dave", 5)["sample_ids"][0] > late["sample_ids"][-1]

    restore(site.service.settings, back_up(site, "later"))  # He enrolled afresh, with the same images.
    assert site.who(5) == "dave"


@sqlite_only
def test_an_admin_can_undo_erasures_and_revocations_each_apart(site):
    site.enrol("alice", 1)
    key, file = site.new_key("identify"), back_up(site)
    site.client.delete("/subjects/alice")
    site.client.delete(f"/keys/{key['id']}")
    restore(site.service.settings, file, undo_revocations=True)
    assert (site.who(1), works(site, key["key"])) == (None, True)
    restore(site.service.settings, file, undo_erasures=True)
    assert (site.who(1), works(site, key["key"])) == ("alice", False)
    restore(site.service.settings, back_up(site, "later"))
    assert site.who(1) == "alice"


@sqlite_only
def test_erasing_a_twin_spares_the_subject_with_the_same_images(site):
    site.enrol("bob", 3)
    site.enrol("twin", 3, force="true")
    file = back_up(site)
    site.client.delete("/subjects/twin")
    restore(site.service.settings, file)
    assert site.who(3) == "bob"


@sqlite_only
def test_an_admin_key_that_was_reset_stays_reset(start):
    site = start(admin_key=None)
    database, settings = site.service.database, site.service.settings
    old, file = (settings.data_dir / "gallery.admin-key").read_text().strip(), back_up(site)
    new = replace_admin_key(database, settings).read_text().strip()
    restore(settings, file)
    assert settle_admin_key(database, settings) is None
    assert (works(site, old), works(site, new)) == (False, True)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_encrypted_backup_moves_a_site_between_databases_and_keys(start, tmp_path):
    site = start(encryption_key=KEY)
    fill(site)
    key, before = site.new_key("identify")["key"], contents(site)
    file = back_up(site)
    log = site.get("/events", limit=1000)["items"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not any(trace in file.read_bytes() for trace in (b"SQLite", b"alice", REMARK.encode(), b"IDAT"))
    for keys, cause in (({}, "is not set"), ({"encryption_key": NEW_KEY}, "another key")):
        with pytest.raises(SetupError, match=cause):
            restore(Settings(data_dir=tmp_path / "refused", **keys), file)

    with run_replica(data_dir=tmp_path / "new", encryption_key=NEW_KEY, old_encryption_keys=KEY) as moved:
        restore(moved.service.settings, file)
        assert moved.get("/events", limit=1000)["items"][: len(log)] == log
        assert history(moved)[-2:] == ["encrypt", "restore"]
        assert (contents(moved), works(moved, key), moved.who(3)) == (before, True, "bob")


def test_a_backup_is_of_one_moment_and_a_failed_restore_changes_nothing(site, monkeypatch):
    site.enrol("alice", 1)
    newcomers = iter(range(2, 6))

    def enrol_meanwhile(table, source, target, original=backups._copy):
        if table.name in ("palms", "samples"):
            site.enrol(table.name, next(newcomers))
        original(table, source, target)

    with monkeypatch.context() as patch, site.service.database.read() as reader:
        reader.exec_driver_sql("SELECT * FROM state").all()
        patch.setattr(backups, "_copy", enrol_meanwhile)
        file = back_up(site)
    site.enrol("bob", 7)
    before = contents(site)

    def fail_midway(table, source, target, original=backups._copy):
        if table.name == "rois":
            raise StorageError("the disk is full", full=True)
        original(table, source, target)

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(backups, "_copy", fail_midway)
        restore(site.service.settings, file)
    assert contents(site) == before
    assert restore(site.service.settings, file).subjects == 1
    assert [site.who(identity) for identity in (1, 2, 7)] == ["alice", None, None]


@sqlite_only
@pytest.mark.parametrize("key", [None, KEY])
def test_a_file_that_is_no_whole_backup_changes_nothing(start, tmp_path, key):
    site = start(encryption_key=key)
    site.enrol("alice", 1)
    whole = back_up(site).read_bytes()
    site.enrol("bob", 2)
    middle = whole.find(palm_png(1)[2000:2016]) if key is None else len(whole) // 2
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE other (x)")
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for data in (b"", whole[:-3000], flipped, palm_png(1), (tmp_path / "other").read_bytes()):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(SetupError, match="damaged"):
            restore(site.service.settings, tmp_path / "bad")
    assert site.get("/subjects")["total"] == 2
    assert not list(tmp_path.glob("*.scratch"))


@sqlite_only
def test_a_backup_never_replaces_the_database_nor_stands_for_a_missing_one(site, tmp_path):
    with pytest.raises(SetupError, match="database itself"):
        back_up(site, "gallery.db")
    with pytest.raises(SetupError, match="no gallery"):
        backup.back_up(Settings(data_dir=tmp_path / "mistyped"), tmp_path / "backup")


def test_erasures_outlast_the_loss_of_the_database_and_a_copy_put_back_by_hand(tmp_path):
    with run_replica(data_dir=tmp_path) as site:
        site.enrol("alice", 1)
        site.enrol("bob", 2)
        key, file = site.new_key("identify"), back_up(site)
        site.service._upkeep.stop()  # The ledger is written before the answer, not some time later.
        site.client.delete("/subjects/alice")
        site.client.delete(f"/keys/{key['id']}")
        assert len((tmp_path / "palmid.db.erasures").read_text().split()) == 2 * 3
    (tmp_path / "palmid.db").unlink()
    assert restore(site.service.settings, file) == backup.Restored(1, 1, 1)

    shutil.copy(file, tmp_path / "palmid.db")
    with run_replica(data_dir=tmp_path) as site:
        assert (site.who(1), site.who(2), works(site, key["key"])) == (None, "bob", False)
        assert history(site, subject_id="alice")[-1] == "delete_subject"
        site.enrol("carol", 3)
        shutil.copy(file, tmp_path / "copy").replace(tmp_path / "palmid.db")
        eventually(lambda: site.client.get("/subjects").json().get("total") == 1)
        assert (site.who(1), site.who(2)) == (None, "bob")


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_data_folder_that_cannot_be_written_fails_no_erasure(start, tmp_path):
    (tmp_path / "a file").touch()
    site = start(data_dir=tmp_path / "a file" / "data")
    site.enrol("alice", 1)
    assert site.client.delete("/subjects/alice").status_code == 204
