"""Turning PALMID_SHORTLIST=pgvector on. The API's own tests run in this mode too."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import make_url

from palmid.runtime import stored_gallery
from palmid.storage import search_keys
from palmid.storage.database import SetupError
from tests.examples import documented
from tests.faults.support import repeating
from tests.live import PALMID, environment, palm_png
from tests.replicas import fault, shots, sqlite_only

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
INDEXES = "SELECT indisvalid FROM pg_index WHERE starts_with(indexrelid::regclass::text, 'ix_search_keys_')"


@on_postgres
def test_an_existing_gallery_is_indexed_and_replicas_in_memory_keep_it_so(start, monkeypatch):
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
def test_others_write_during_a_build_and_one_that_is_cut_short_leaves_nothing(start, monkeypatch):
    plain, build = start(), search_keys._build
    plain.enrol("alice", 1)
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(search_keys, "_build", lambda *arguments: build(*arguments) or 1 / 0)
        start(shortlist="pgvector")
    assert plain.sql("SELECT to_regclass('search_keys')") == [(None,)]

    def build_among_writes(*arguments):
        build(*arguments)
        plain.enrol("bob", 2)
        plain.client.delete("/subjects/alice").raise_for_status()

    monkeypatch.setattr(search_keys, "_build", build_among_writes)
    assert start(shortlist="pgvector").who(2) == "bob"
    assert plain.sql("SELECT sample_id FROM search_keys ORDER BY 1") == [(3,), (4,)]


@on_postgres
def test_what_is_dropped_is_restored_and_no_search_misses_a_palm_meanwhile(start):
    site = start(shortlist="pgvector")
    site.service._upkeep.stop()
    for identity, slip in enumerate(
        [
            "DROP TRIGGER copy_search_key ON samples",
            "ALTER TABLE samples DISABLE TRIGGER copy_search_key",
            "ALTER TABLE search_keys DROP CONSTRAINT fk_search_keys_sample_id",
            documented("scaling.md", "sql"),
        ]
    ):
        site.sql(slip)
        site.offer(str(identity), shots(identity, 0), force=True)
        if identity < 3:  # Without the table, the enrolment itself may be refused.
            assert site.send("/identify", palm_png(identity, 5)).status_code == 503
            assert site.client.get("/health/ready").status_code == 503
        for _ in range(2):
            site.service._follow()
        site.offer(str(identity), shots(identity, 0)).raise_for_status()
        assert [site.who(palm) for palm in range(identity + 1)] == [*map(str, range(identity + 1))]
        assert site.sql(INDEXES) == [(True,)]


@on_postgres
def test_the_extension_may_be_in_another_schema(start, monkeypatch):
    monkeypatch.setattr(stored_gallery, "FULL_SCAN", 0)
    start().sql('CREATE SCHEMA "Add Ons"; CREATE EXTENSION vector SCHEMA "Add Ons"')
    site = start(shortlist="pgvector")
    site.enrol("alice", 1)
    monkeypatch.delattr(search_keys, "scan")
    assert site.who(1) == "alice"


@on_postgres
def test_the_keys_of_an_earlier_release_are_replaced(start):
    old = start()
    old.enrol("alice", 1)
    old.service._upkeep.stop()
    old.sql("""
        UPDATE samples SET template_version = 0, template = digest;
        CREATE TABLE search_keys AS SELECT id AS sample_id, template_version, template AS key FROM samples;
        CREATE INDEX ix_search_keys_v0 ON search_keys (key)
    """)
    site = start(shortlist="pgvector")
    assert (site.who(1), site.sql(INDEXES)) == ("alice", [(True,)])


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
