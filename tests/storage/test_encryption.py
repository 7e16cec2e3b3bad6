import hashlib

import pytest
from pydantic import ValidationError

from palmid.encryption import Keyring
from palmid.runtime.access import digest
from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage import subjects
from palmid.storage.database import SetupError, StorageError
from palmid.synthetic.palm import generate_palm
from tests.live import palm_png
from tests.protection import KEY, NEW_KEY, REMARK, contents, fill, works
from tests.replicas import eventually, fault, run_replica, sqlite_only


def stored(site):
    """The bytes of the database's files. PostgreSQL's write-ahead log is not among them."""
    if file := site.service.database.file:
        return b"".join(part.read_bytes() for part in file.parent.glob(f"{file.name}*"))
    site.sql("CHECKPOINT")
    folder = "'base/' || (SELECT oid FROM pg_database WHERE datname = current_database())"
    read = f"pg_read_binary_file({folder} || '/' || name, 0, 1e8::int, true)"
    listing = f"SELECT {read} FROM pg_ls_dir({folder}) name"
    return b"".join(data or b"" for (data,) in site.sql(listing))


def traces(site):
    """A short piece of each kind of secret, as it is stored now."""
    queries = ("template FROM samples", "png FROM rois", "data FROM models")
    values = [site.sql(f"SELECT {query}")[0][0] for query in queries]
    return [value[start : start + 16] for value, start in zip(values, (64, 300, 48), strict=True)]


def test_turning_on_and_rotating_keep_everything_and_leave_nothing(database_url, tmp_path):
    place = {"database_url": database_url, "data_dir": tmp_path}
    with run_replica(**place) as site:
        fill(site)
        key = site.new_key("identify")["key"]
        site.client.post("/train", json={"subspaces": 4})
        site.work()
        before = contents(site)
        digests = [hashlib.sha256(generate_palm(1).tobytes()).digest()[:16], digest(key)[:16]]
        gone = [*traces(site), *digests, REMARK.encode()]
        if not site.service.database.file:
            with site.service.database.connect() as connection:
                connection.exec_driver_sql("ANALYZE")
        data = stored(site)
        assert [trace in data for trace in gone] == [True] * 6
    for keys in ({"encryption_key": KEY}, {"encryption_key": NEW_KEY, "old_encryption_keys": KEY}):
        with run_replica(**place, **keys) as site:
            assert contents(site) == before
            assert works(site, key) and site.get("/model")["subspaces"] == 4
            data = stored(site)
            assert [trace for trace in gone if trace in data] == []
            gone += traces(site)
    with run_replica(**place, encryption_key=NEW_KEY) as site:
        assert site.who(3) == "bob"
        assert site.get("/subjects", query="private")["total"] == 1
        assert len(site.get("/audit", action="encrypt")["items"]) == 2


@pytest.mark.parametrize("key, cause", [(None, "is not set"), (NEW_KEY, "another key")])
def test_a_wrong_or_missing_key_changes_nothing(tmp_path, key, cause):
    open_database(Settings(data_dir=tmp_path, encryption_key=KEY)).close()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(SetupError, match=cause):
        open_database(Settings(data_dir=tmp_path, encryption_key=key))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"encryption_key": KEY[:-4]}, "32 bytes in base64"),
        ({"encryption_key": "ab" * 32}, "32 bytes in base64"),
        ({"encryption_key": "é" * 44}, "32 bytes in base64"),
        ({"encryption_key": KEY, "old_encryption_keys": f"{NEW_KEY},short"}, "32 bytes in base64"),
        ({"old_encryption_keys": KEY}, "needs the new key"),
    ],
)
def test_settings_that_would_not_protect_are_refused_without_showing_a_key(settings, cause):
    with pytest.raises(ValidationError, match=cause) as refused:
        Settings(**settings)
    assert KEY[:20] not in str(refused.value)


def test_a_key_may_be_spelt_as_any_tool_prints_it():
    spellings = (KEY, f"{KEY}\r\n", KEY.replace("+", "-").replace("/", "_"), KEY.rstrip("="))
    assert len({Settings(encryption_key=key).keyring.key_id for key in spellings}) == 1


def test_a_replica_left_running_without_the_key_stores_nothing_and_loses_no_audit_entry(start):
    old = start()
    old.enrol("alice", 1)
    old.service._upkeep.stop()
    assert old.who(1) == "alice"
    new = start(encryption_key=KEY)
    assert fault(old.send("/identify", palm_png(1, 5))) == (503, "database_unavailable")
    assert old.client.get("/health/ready").status_code == 503
    with pytest.raises(StorageError, match="key has changed"), old.service.database.write() as connection:
        subjects.set_metadata(connection, "alice", {"note": REMARK})  # As a request under way would.
    old.service.audit.flush()
    assert len(new.get("/audit", action="identify")["items"]) == 1
    assert new.get("/subjects/alice")["metadata"] == {}


@sqlite_only
def test_a_changed_value_is_never_used(start):
    site = start(encryption_key=KEY)
    first, second = site.enrol("alice", 1)["sample_ids"]
    site.enrol("bob", 2)
    site.sql(f"UPDATE rois SET png = X'{palm_png(2).hex()}' WHERE sample_id = {first}")
    site.sql(f"UPDATE rois SET png = (SELECT max(template) FROM samples) WHERE sample_id = {second}")
    site.sql("UPDATE subjects SET metadata = '{}' WHERE id = 'bob'")
    for path in (f"alice/samples/{first}/image", f"alice/samples/{second}/image", "bob"):
        assert site.client.get(f"/subjects/{path}").status_code == 503


@sqlite_only
def test_a_damaged_model_is_retrained(start):
    site = start(encryption_key=KEY)
    site.enrol("alice", 1)
    site.client.post("/train", json={"subspaces": 4})
    site.work()
    site.sql("UPDATE models SET data = substr(data, 1, 500)")
    other = start(encryption_key=KEY)
    assert eventually(other.work)["status"] == "succeeded"
    assert other.who(1) == "alice"


@sqlite_only
def test_a_search_decrypts_only_the_metadata_that_it_shows(start, monkeypatch):
    site = start(encryption_key=KEY)
    site.enrol("alice", 1)
    door, opened = site.new_key("identify")["key"], []
    site.service._upkeep.stop()
    assert site.who(1) == "alice"

    def counting(keyring, value, label, original=Keyring.open):
        opened.append(label)
        return original(keyring, value, label)

    monkeypatch.setattr(Keyring, "open", counting)
    assert site.send("/identify", palm_png(1, 5), door).json()["subject_id"] == "alice"
    assert opened == []
    assert (site.who(1), opened) == ("alice", [b"metadata"])
