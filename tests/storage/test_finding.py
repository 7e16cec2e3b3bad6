"""The directory and the audit log's stretches, each against a plain search of the same data."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest

from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage import audit, directory, feed, subjects
from palmid.storage.records import Event, NewPalm, NewSample, NewSubject, Standing
from tests.replicas import sqlite_only

START = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def database(database_url, tmp_path):
    with closing(open_database(Settings(database_url=database_url, data_dir=tmp_path))) as opened:
        yield opened


def add(connection, subject_id, metadata, *groups):
    palm = NewPalm(subject_id, [NewSample(b"", b"", 1, b"")])
    subjects.add(connection, [NewSubject(subject_id, metadata, Standing(groups))], [palm])


def test_the_directory_follows_every_change_and_is_made_anew_when_lost(database, monkeypatch):
    monkeypatch.setattr(directory, "PAGES", 3)
    dice, people = random.Random(0), {}

    def check(connection):
        for query in ("ß", "SS", "1", "n-2", "é", "name", "a\\"):
            wanted = directory.fold(query)
            found = sorted(id for id, name in people.items() if wanted in directory.fold(f"{id}\n{name}"))
            page = directory.search(connection, query, groups=(), after="P-2", limit=4)
            assert page == ([id for id in found if id > "P-2"][:4], len(found))

    with database.write() as connection:
        for step in range(60):
            new_id, name = f"P-{step}", dice.choice(["Strauß", "E\u0301mile", "a\\b", "n-2\0", ""])
            subject = subjects.find(connection, dice.choice([*people, "nobody"]))
            if subject is None or step % 5 < 2:
                add(connection, new_id, {"name": [name]})
                people[new_id] = name
            elif step % 5 == 2:
                subjects.set_metadata(connection, subject.subject_id, {"name": name})
                people[subject.subject_id] = name
            elif step % 5 == 3:
                subjects.rename(connection, subject, new_id)
                people[new_id] = people.pop(subject.subject_id)
            else:
                subjects.remove_samples(connection, subject, subject.sample_ids)
                del people[subject.subject_id]
        check(connection)
        connection.exec_driver_sql("DELETE FROM directory WHERE number = 1")
        directory.mend(connection)
        check(connection)


def test_stretches_of_the_log_miss_and_repeat_nothing(database, monkeypatch):
    monkeypatch.setattr(audit, "FIRST_STRETCH", 2)
    monkeypatch.setattr(audit, "LONGEST_STRETCH", 7)
    monkeypatch.setattr(feed, "LONGEST_STRETCH", 7)
    dice = random.Random(0)
    times = [
        START + timedelta(seconds=dice.randrange(20)) for _ in range(60)
    ]  # Out of order, and many alike.
    events = [Event(at, dice.choice("aab"), "verify", dice.choice("xyz"), dice.choice("op")) for at in times]
    with database.write() as connection:
        add(connection, "x", {}, "north")
        audit.add(connection, events)
    log = sorted(enumerate(events, 1), key=lambda entry: (entry[1].at, entry[0]), reverse=True)
    since, until = START + timedelta(seconds=3), START + timedelta(seconds=17)
    with database.read() as connection:
        values = {"actor": "a", "subject_id": "x", "outcome": "o"}.items()
        for equal in (dict(some) for size in range(4) for some in combinations(values, size)):
            wanted, found = audit.Filter(equal, "", since, until), []
            while page := [
                entry.id
                for entries, _ in audit.page(connection, wanted, before=found[-1] if found else None, limit=5)
                for entry in entries
            ]:
                found += page
            assert found == [
                id for id, one in log if since <= one.at < until and equal.items() <= one._asdict().items()
            ]
        entries, _ = feed.read(connection, feed.START, 100, ["north"])
        assert [entry.id for entry in entries] == sorted(id for id, one in log if one.subject_id == "x")


@sqlite_only
def test_a_search_that_takes_long_gives_short_pages_and_loses_nothing(site, monkeypatch):
    monkeypatch.setattr(audit, "FIRST_STRETCH", 3)
    monkeypatch.setattr("palmid.services.audit.PAGE_SECONDS", -1)
    with site.service.database.write() as connection:
        audit.add(
            connection, [Event(datetime.now(UTC), actor, "verify") for actor in ["rare", *["door"] * 7]]
        )
    pages = [site.get("/audit", query="rare")]
    while pages[-1]["next"]:
        pages.append(site.get("/audit", query="rare", cursor=pages[-1]["next"]))
    assert (pages[0]["items"], [entry["actor"] for page in pages for entry in page["items"]]) == (
        [],
        ["rare"],
    )
    assert site.client.get("/audit", params={"query": "rare", "format": "csv"}).text.count("rare") == 1
