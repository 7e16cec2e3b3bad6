"""What release 0.1.0 wrote opens whole. See release-0.1.0/README.md."""

import json
import lzma
import re
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import make_url

from palmid.runtime.backup import back_up
from palmid.settings import Settings
from palmid.storage.database import Database
from tests.protection import KEY, contents, load, restore, works
from tests.replicas import bearer, eventually

RELEASE = Path(__file__).with_name("release-0.1.0")
ANSWERS = json.loads((RELEASE / "answers.json").read_text(encoding="utf-8"))
EXPORT = (RELEASE / "export.zip").read_bytes()
NAMES = {"alice-left": "alice", "alice-right": "alice", "zoe": "Zoë 100%", "framed": "framed", "erased": None}


@pytest.fixture
def said(database_url):
    """Puts the release's database in place, and gives what the release said of it."""
    url = make_url(database_url)
    if url.get_backend_name() == "sqlite":
        Path(url.database).write_bytes(lzma.decompress((RELEASE / "sqlite.db.xz").read_bytes()))
    else:
        dump = lzma.decompress((RELEASE / "postgresql.sql.xz").read_bytes()).decode()
        database = Database(database_url)
        with database.connect() as connection:
            # Without psql's own commands, and a setting that older servers lack.
            connection.connection.execute(re.sub(r"(?m)^(\\|SET transaction_timeout).*", "", dump))
        database.close()
    return ANSWERS[url.get_backend_name()]


def as_then(now, then):
    """Leave out the fields that have been added since."""
    return [{name: item[name] for name in then[0]} for item in now]


def names(site, key=None):
    shots = {palm: (RELEASE / f"generated-{palm}.png").read_bytes() for palm in NAMES}
    return {palm: site.send("/identify", png, key).json()["subject_id"] for palm, png in shots.items()}


def images(site):
    palms = [palm for subject in contents(site) for palm in subject["palms"]]
    return sorted(sample["png"] for palm in palms for sample in palm["samples"])


def exported_images():
    with zipfile.ZipFile(RELEASE / "export.zip") as archive:
        return sorted(archive.read(name) for name in archive.namelist() if name.endswith(".png"))


def assert_whole(site, said):
    secrets = said["secrets"]
    site.client.headers.update(bearer(secrets["admin"]))
    for name in ("audit", "keys", "subjects", "jobs"):
        listed = site.get(f"/{name}")["items"]
        assert as_then(listed, said[name])[-len(said[name]) :] == said[name]
    assert names(site, secrets["door"]) == NAMES
    assert not works(site, secrets["lost"])
    assert images(site) == exported_images()


@pytest.mark.parametrize(
    "database_url, key",
    [("sqlite", None), ("sqlite", KEY), ("postgres", KEY), ("postgres", None)],
    indirect=["database_url"],
)
def test_a_database_opens_whole(said, start, key):
    site = start(admin_key=None, encryption_key=key)
    assert_whole(site, said)
    site.enrol("newcomer", 50)
    assert eventually(site.work)["recipe"]["subspaces"] == 4
    assert names(site) == NAMES


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_releases_table_for_pgvector_is_dropped(said, start, database_url, monkeypatch):
    with closing(Database(database_url)) as database, database.write() as connection:
        connection.exec_driver_sql("""
            CREATE TABLE search_keys (sample_id bigint PRIMARY KEY REFERENCES samples ON DELETE CASCADE);
            CREATE FUNCTION copy_search_key() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO search_keys VALUES (new.id); RETURN NULL; END $$;
            CREATE TRIGGER copy_search_key AFTER INSERT OR UPDATE OF template, template_version ON samples
            FOR EACH ROW EXECUTE FUNCTION copy_search_key()
        """)
    monkeypatch.setenv("PALMID_SHORTLIST", "pgvector")
    site = start(admin_key=None)
    assert names(site, said["secrets"]["door"]) == NAMES
    assert site.sql("SELECT to_regclass('search_keys'), to_regproc('copy_search_key')") == [(None, None)]


def test_a_backup_from_before_the_upgrade_is_restored_without_those_erased_since(
    said, start, database_url, tmp_path
):
    back_up(Settings(database_url=database_url, data_dir=tmp_path), tmp_path / "backup")
    site = start(admin_key=None)
    site.client.headers.update(bearer(said["secrets"]["admin"]))
    site.change("alice", subject_id="alicia").raise_for_status()
    site.client.delete("/subjects/alicia").raise_for_status()
    site.client.delete(f"/keys/{said['keys'][1]['id']}").raise_for_status()
    restore(site.service.settings, tmp_path / "backup")
    assert not works(site, said["secrets"]["door"])
    assert load(site, EXPORT, force=True).json()["added"] == 0
    assert names(site) == NAMES | {"alice-left": None, "alice-right": None}


def test_an_export_is_restored_with_every_image_exactly(site):
    """One ROI has a black frame, which an enrolment would cut off."""
    assert load(site, EXPORT, force=True).json()["refused"] == []
    assert images(site) == exported_images()
    assert names(site) == NAMES
    metadata = [subject["metadata"] for subject in ANSWERS["sqlite"]["subjects"]]
    assert sorted(map(json.dumps, metadata)) == sorted(json.dumps(one["metadata"]) for one in contents(site))


def test_what_the_release_itself_erased_or_revoked_stays_out_of_older_data(
    said, start, database_url, tmp_path
):
    back_up(Settings(database_url=database_url, data_dir=tmp_path), tmp_path / "backup")
    with closing(Database(database_url)) as database, database.write() as connection:
        for statement in (  # As the release does it.
            "DELETE FROM subjects WHERE id = 'alice'",
            "UPDATE state SET subjects = subjects - 1",
            "DELETE FROM keys WHERE name = 'door'",
            """INSERT INTO audit (at, actor, action, subject_id, outcome, detail) VALUES
               ('2999-01-01 00:00:00.000000', 'admin', 'delete_subject', 'alice', 'ok', NULL),
               ('2999-01-01 00:00:01.000000', 'admin', 'revoke_key', NULL, 'ok', 'door')""",
        ):
            connection.exec_driver_sql(statement)
    site = start()
    assert load(site, EXPORT, force=True).json()["added"] == 0
    assert restore(site.service.settings, tmp_path / "backup").subjects == 2
    assert not works(site, said["secrets"]["door"])
    assert restore(site.service.settings, tmp_path / "backup", undo_erasures=True).subjects == 3
