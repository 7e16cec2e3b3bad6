"""A gallery that outgrows the caches: it is loaded from pages of keys, and its samples are fetched."""

import pytest

from palmid.runtime import key_pages
from palmid.runtime.cache import Cache
from palmid.storage import samples, state
from tests.databases import as_if_large
from tests.protection import KEY, back_up, restore
from tests.replicas import eventually, shots, sqlite_only


@pytest.fixture(autouse=True)
def large(monkeypatch):
    as_if_large(monkeypatch)


def packed(site):
    while key_pages.pack(site.service.database):
        pass
    return [number for (number,) in site.sql("SELECT number FROM key_pages ORDER BY number")]


def filled(site):
    """Samples 1 to 6: a subject's lie in two pages, and the last page is unfinished."""
    site.service._upkeep.stop()
    for palm, name in enumerate(("alice", "bob", "carol"), 1):
        site.enrol(name, palm)
    assert packed(site) == [0, 1, 2]
    return site


def everybody(site):
    return [site.who(palm) for palm in (1, 2, 3)]


def test_a_start_reads_only_the_templates_that_are_in_no_page(start, monkeypatch):
    filled(start(encryption_key=KEY))
    read = []

    def noting(connection, ids, original=samples.within):
        read.append(ids)
        return original(connection, ids)

    monkeypatch.setattr(samples, "within", noting)
    monkeypatch.delattr(samples, "added_since")
    assert everybody(start(encryption_key=KEY)) == ["alice", "bob", "carol"]
    assert read == [range(6, 8)]


def test_changes_hold_on_running_replicas_and_after_a_start(start):
    one, other = filled(start()), start()
    other.service._upkeep.stop()
    assert everybody(other) == ["alice", "bob", "carol"]
    one.change("carol", suspended=True).raise_for_status()
    assert other.who(3) is None
    one.change("carol", suspended=False).raise_for_status()
    one.change("bob", subject_id="robert").raise_for_status()
    one.client.delete("/subjects/alice").raise_for_status()
    assert one.sql("SELECT number FROM key_pages") == []
    assert packed(one) == [0, 1, 2]
    for replica in (other, start()):
        assert everybody(replica) == [None, "robert", "carol"]
        gallery = replica.service.replica.current().recognizer.gallery
        assert [len(gallery), len(gallery.of_subject("robert")), len(gallery.of_subject("bob"))] == [4, 2, 0]


@sqlite_only
@pytest.mark.parametrize("key", [None, KEY])
def test_no_key_is_left_in_the_files_once_it_is_erased_or_encrypted(start, key):
    site = filled(start())
    gallery = site.service.replica.current().recognizer.gallery
    pieces = [sample.template[32:48] for sample in gallery.of_subject("bob")]
    file = site.service.database.file

    def copies():
        site.service.database.scrub()  # A background read can keep it from emptying the log.
        data = b"".join(part.read_bytes() for part in file.parent.glob(f"{file.name}*"))
        return [data.count(piece) for piece in pieces]

    eventually(lambda: copies() == [2, 2], 60)
    if key:
        site = start(encryption_key=key)
        assert site.who(2) == "bob"
    else:
        site.client.delete("/subjects/bob").raise_for_status()
    assert packed(site) == [0, 1, 2]
    eventually(lambda: copies() == [0, 0], 60)


@sqlite_only
def test_a_model_on_pixels_polls_samples_that_were_never_held(start):
    site = filled(start())
    site.client.post("/train", json={"features": "pixels", "subspaces": 4}).raise_for_status()
    site.work()
    answer = start().send("/identify", *shots(2, 0)).json()
    assert (answer["subject_id"], answer["samples_polled"]) == ("bob", 6)


@sqlite_only
def test_a_damaged_page_is_read_from_the_samples(start):
    filled(start(encryption_key=KEY)).sql("UPDATE key_pages SET entries = substr(entries, 1, 100)")
    assert everybody(start(encryption_key=KEY)) == ["alice", "bob", "carol"]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_no_page_is_kept_in_which_a_restored_database_could_number_a_sample(start, tmp_path):
    old = filled(start(database_url=f"sqlite:///{tmp_path}/old.db"))
    old.client.delete("/subjects/carol/samples/5").raise_for_status()
    assert packed(old) == [0, 1, 2]
    old.client.delete("/subjects/carol").raise_for_status()
    new = start()
    restore(new.service.settings, back_up(old))
    new.offer("carol", shots(3, 0)).raise_for_status()
    assert everybody(start()) == ["alice", "bob", "carol"]


@sqlite_only
def test_a_row_is_cached_only_if_it_is_of_the_revision_that_is_followed(site):
    database, reads = site.service.database, []

    def read(_database, ids):
        reads.append(*ids)
        if ids == ["changing"]:
            with database.write() as connection:
                state.advance(connection)
        return dict.fromkeys(ids, "row")

    site.service._upkeep.stop()
    cache = Cache(database, read, lambda: site.service.replica.last_seen.stamp)
    for name in ("kept", "pushes out", "kept", "changing", "behind"):
        assert [cache.of([name]), cache.of([name])] == 2 * [{name: "row"}]
    assert reads == ["kept", "pushes out", "kept", "changing", "changing", "behind", "behind"]
