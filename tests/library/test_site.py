"""Doors and events, in this process and over HTTP."""

from datetime import UTC, date, datetime, timedelta

import pytest

import palmid
from tests.replicas import shots


def test_people_and_events_work_the_same_both_ways(gallery):
    gallery.enroll(
        "al", shots(1, 0, 1), groups=["b", "a"], valid_until=date(2020, 1, 31), metadata={"n": "Ng"}
    )
    assert gallery.identify(shots(1, 5)).reason == "expired"
    alice = gallery.update_subject("al", subject_id="alice", valid_until=None)
    assert (alice.groups, alice.valid_until, alice.metadata) == (["a", "b"], None, {"n": "Ng"})

    cursor, start = gallery.events().next, datetime.now(UTC)
    assert gallery.verify("alice", shots(1, 5)).metadata == {"n": "Ng"}
    (match,) = gallery.events(cursor).items
    assert list(gallery.audit(since=start, until=start + timedelta(hours=1))) == [match]
    assert b"".join(gallery.audit_csv(query="VERIF")).count(b",alice,match,") == 1
    assert [subject.last_seen for subject in gallery.subjects("ng")] == [match.at]

    gallery.enroll("twin", shots(1, 2), force=True)
    assert [pair.subject_ids for pair in gallery.duplicates()] == [["alice", "twin"]]
    key = gallery.create_key("door", ["identify"], groups=["a"], expires_at=start)
    assert (key.groups, key.expires_at) == (["a"], start)
    for mistake in ({"since": datetime(2030, 1, 1)}, {"subject": "alice"}):
        with pytest.raises(palmid.RefusalError, match=next(iter(mistake))):
            gallery.audit_csv(**mistake)
