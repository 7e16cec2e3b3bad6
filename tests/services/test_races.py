"""Enrolment searches before it takes the lock. Here another replica's write lands exactly in between."""

import pytest

from palmid.recognition.duplicates import DuplicateSearch
from palmid.services.admission import Admission
from tests.recognition.support import enrolled, probe, sample
from tests.replicas import fault, shots, sqlite_only


@pytest.fixture
def meanwhile(monkeypatch):
    """Run something once, after the next enrolment's search and before its write."""
    waiting, search = [], Admission.__init__

    def interrupted(*arguments, **options):
        search(*arguments, **options)
        if waiting:
            waiting.pop()()

    monkeypatch.setattr(Admission, "__init__", interrupted)
    return waiting.append


def test_a_palm_that_arrives_during_the_search_is_a_duplicate(start, meanwhile):
    one, other = start(), start()
    one.offer("old", shots(1, 0))
    meanwhile(lambda: other.offer("first", shots(2, 1)).raise_for_status())  # So the lock was free.
    reply = one.offer("second", shots(2, 0))
    assert (fault(reply), reply.json()["subject_id"]) == ((409, "duplicate_palm"), "first")

    meanwhile(lambda: (other.offer("gone", shots(3, 1)), other.client.delete("/subjects/gone")))
    assert one.offer("third", shots(3, 0)).status_code == 201


@sqlite_only
def test_the_subjects_own_changes_during_the_search_count(start, meanwhile):
    one, other = start(), start()
    meanwhile(lambda: other.offer("alice", shots(1, 0)))
    assert fault(one.offer("alice", shots(2, 0))) == (409, "palm_mismatch")

    meanwhile(lambda: other.offer("alice", shots(1, 1)))
    assert one.offer("alice", shots(1, 1)).json()["added"] == 0

    meanwhile(lambda: other.change("alice", subject_id="alicia"))
    assert one.offer("alice", shots(1, 2)).json()["subject_id"] == "alicia"  # A duplicate's owner.

    meanwhile(lambda: other.client.delete("/subjects/alicia"))
    assert one.offer("alicia", shots(1, 3)).json()["added"] == 1
    assert [len(palm["samples"]) for palm in one.get("/subjects/alicia")["palms"]] == [1]


@sqlite_only
def test_a_palm_that_a_restore_brings_back_during_the_search_is_a_duplicate(start, meanwhile):
    one, other = start(), start()
    one.service._upkeep.stop()  # A real restore is one transaction, and cannot be seen half done.

    def restore():  # What it brings has an old revision, and the history begins anew.
        other.offer("first", shots(2, 1))
        other.sql("UPDATE samples SET revision = 0")
        other.sql("DELETE FROM history")

    meanwhile(restore)
    assert fault(one.offer("second", shots(2, 0))) == (409, "duplicate_palm")


@sqlite_only
def test_a_key_with_groups_cannot_force_a_twin_of_someone_who_has_just_left_them(start, meanwhile):
    one, other = start(), start()
    one.offer("first", shots(2, 1), groups="north")
    key = one.client.post("/keys", json={"name": "n", "scopes": ["admin"], "groups": ["north"]}).json()["key"]
    meanwhile(lambda: other.change("first", groups=["south"]))
    assert fault(one.offer("second", shots(2, 0), key, force=True)) == (409, "duplicate_palm")


@sqlite_only
@pytest.mark.parametrize("force", [False, True])
def test_an_import_sees_what_arrives_during_its_search(start, meanwhile, force):
    one, other = start(), start()
    one.offer("alice", shots(1, 0))
    export = one.client.get("/export").content
    one.client.delete("/subjects/alice")
    one.offer("alice", shots(1, 1))
    meanwhile(lambda: (other.client.delete("/subjects/alice"), other.offer("alice", shots(2, 0))))
    report = one.client.post(
        "/import", files={"archive": export}, data={"undo_erasures": True, "force": force}
    )
    assert [entry["code"] for entry in report.json()["refused"]] == ["palm_mismatch"]


def test_a_search_brought_up_to_date_finds_what_a_new_one_does():
    before, probes = enrolled(6), [probe(2, 10), probe(2, 11)]
    arrived = [sample(9), sample(2, 3, subject="twin")]
    gone = {one.id for one in before.gallery.of_subject("subject-2")}
    search = DuplicateSearch(before, "new", probes)
    assert {twin.subject_id for twin in search.twins()} == {"subject-2"}
    anew = list(DuplicateSearch(enrolled(6).changed(arrived, gone), "new", probes).twins())
    assert list(search.twins(arrived, gone)) == anew
    assert {twin.subject_id for twin in anew} == {"twin"}
