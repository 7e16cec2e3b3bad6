"""Turning PALMID_SHORTLIST=pgvector on. The API's own tests run in this mode too."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import make_url

from palmid.matching.template import TEMPLATE_VERSION
from palmid.runtime import stored_gallery
from palmid.storage import search_keys
from palmid.storage.database import SetupError, StorageError
from tests.faults.support import repeating
from tests.live import PALMID, environment, palm_png
from tests.replicas import fault, shots, sqlite_only

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
INDEXES = "SELECT indisvalid FROM pg_index WHERE starts_with(indexrelid::regclass::text, 'ix_search_keys_v')"


@on_postgres
def test_an_existing_gallery_is_indexed_and_replicas_in_memory_keep_it_so(start, monkeypatch):
    monkeypatch.setattr(search_keys, "BACKFILL_BATCH", 3)
    monkeypatch.setattr(stored_gallery, "FULL_SCAN", 0)
    plain = start()
    for identity in range(4):
        plain.enrol(f"p{identity}", identity)
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: start(shortlist="pgvector"), range(2))
    assert [one.who(identity) for identity in range(5)] == ["p0", "p1", "p2", "p3", None]

    plain.enrol("p4", 4)
    plain.client.delete("/subjects/p0")
    assert (other.who(0), other.who(4)) == (None, "p4")
    assert fault(other.offer("twin", shots(4, 7))) == (409, "duplicate_palm")
    assert one.sql("SELECT sample_id FROM search_keys ORDER BY 1") == one.sql(
        "SELECT id FROM samples ORDER BY 1"
    )
    assert one.sql(INDEXES) == [(True,)]


@on_postgres
def test_a_palm_that_the_index_misses_is_still_found_and_still_a_duplicate(start, monkeypatch):
    monkeypatch.setattr(stored_gallery, "FULL_SCAN", 0)
    monkeypatch.setattr(search_keys, "near", lambda *_: [])
    site = start(shortlist="pgvector")
    site.enrol("alice", 1)
    assert site.who(1) == "alice"
    assert fault(site.offer("twin", shots(1, 7, 8, 9))) == (409, "duplicate_palm")


@on_postgres
def test_a_build_that_was_cut_short_is_finished(start, monkeypatch):
    plain = start()
    plain.enrol("alice", 1)

    def cut_short(database):
        with (
            database.connect() as connection,
            pytest.raises(Exception, match="could not create unique index"),
        ):
            invalid = (
                f"CREATE UNIQUE INDEX CONCURRENTLY ix_search_keys_v{TEMPLATE_VERSION} ON samples (palm_id)"
            )
            connection.exec_driver_sql(invalid)
        raise StorageError("the connection dropped")

    with monkeypatch.context() as broken, pytest.raises(StorageError):
        broken.setattr(search_keys, "_backfill", cut_short)
        start(shortlist="pgvector")
    assert plain.sql(INDEXES) == [(False,)]
    assert start(shortlist="pgvector").who(1) == "alice"
    assert plain.sql(INDEXES) == [(True,)]


@on_postgres
def test_a_model_swap_is_atomic_and_leaves_the_index_alone(start, monkeypatch):
    monkeypatch.setattr(stored_gallery, "FULL_SCAN", 0)
    site, image, seen = start(shortlist="pgvector"), palm_png(1, 5), set()
    site.enrol("alice", 1)
    rows = site.sql("SELECT xmin::text, * FROM search_keys")

    def look():
        answer = site.send("/identify", image).raise_for_status().json()
        version = answer["model"]["version"] if answer["model"] else 0
        seen.add((answer["subject_id"], version, answer["subspaces"], answer["candidates"][0]["votes"]))

    look()
    with repeating(*4 * [look]):
        for version in (1, 2, 3):
            site.client.post("/train", json={"subspaces": 10 * version})
            site.work()
            look()
    assert seen == {("alice", version, 10 * version, 10 * version) for version in range(4)}
    assert site.sql("SELECT xmin::text, * FROM search_keys") == rows


@on_postgres
def test_a_model_on_pixels_is_refused(start, caplog):
    plain, site = start(), start(shortlist="pgvector")
    site.enrol("alice", 1)
    refusal = site.client.post("/train", json={"features": "pixels"})
    assert fault(refusal) == (422, "invalid_request")
    assert "PALMID_SHORTLIST=pgvector" in refusal.json()["detail"]

    plain.client.post("/train", json={"features": "pixels", "subspaces": 20})
    plain.work()
    assert site.send("/identify", palm_png(1)).status_code == 503
    assert "A model on pixels" in caplog.text
    with pytest.raises(SetupError, match="A model on pixels"):
        start(shortlist="pgvector")
    plain.client.post("/train")
    plain.work()
    assert site.who(1) == "alice"


@on_postgres
def test_a_missing_extension_is_explained(start, database_url):
    site, role = start(), f"palmid_{secrets.token_hex(6)}"
    site.sql(f"CREATE ROLE {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    unprivileged = make_url(database_url).update_query_dict({"options": f"-c role={role}"})
    try:
        with pytest.raises(SetupError, match="run CREATE EXTENSION vector"):
            start(shortlist="pgvector", database_url=unprivileged.render_as_string(hide_password=False))
    finally:
        site.sql(f"DROP OWNED BY {role}; DROP ROLE {role}")


@sqlite_only
def test_sqlite_is_refused_in_one_line(database_url):
    variables = environment(database_url=database_url, shortlist="pgvector")
    run = subprocess.run(
        [*PALMID, "serve", "--port", "0"], env=variables, capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith("PALMID_SHORTLIST=pgvector needs PostgreSQL")
