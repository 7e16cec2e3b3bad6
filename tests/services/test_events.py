"""The audit log by time, as CSV and as a feed."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from palmid.services import audit as audit_service
from palmid.storage import audit
from palmid.storage.records import Event
from tests.replicas import fault, sqlite_only


def write(site, *events):
    with site.service.database.write() as connection:
        audit.add(connection, events)


def event(detail, at=None, actor="door"):
    return Event(at or datetime.now(UTC), actor, "export", detail=detail)


def details(page):
    return [entry["detail"] for entry in page["items"]]


def test_the_log_is_filtered_by_time_and_by_parts_of_its_texts(site):
    times = [
        "2999-03-01T23:59:59Z",
        "2999-03-02T09:00:00+09:00",
        "2999-03-02T23:59:59.5Z",
        "2999-03-03T00:00Z",
    ]
    actors = ["Front Door", "Élise's desk", "back_door", "backXdoor"]
    write(site, *(event(str(n), datetime.fromisoformat(at), actors[n]) for n, at in enumerate(times)))
    for query, found in {
        "since=2999-03-02&until=2999-03-02": "21",
        "since=2999-03-02T00:00:00Z&until=2999-03-03T00:00:00Z": "21",
        "until=2999-03-02T01:00:00+01:00": "0",
        "since=2999-03-02T18:59:59.6-05:00": "3",
        "query=DOOR&until=2999-03-02": "20",
        "query=élise&since=&until=": "1",
        "query=k_d": "2",
    }.items():
        assert details(site.client.get(f"/audit?{query}").json()) == list(found), query
    for bad in ("yesterday", "2999-03-02T10:00:00", "1700000000"):
        assert fault(site.client.get("/audit", params={"since": bad})) == (422, "invalid_request")


@sqlite_only
def test_the_csv_is_whole_and_holds_no_formula(site, monkeypatch):
    monkeypatch.setattr(audit_service, "CSV_BATCH", 7)
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "a;=1", '李, "Li"', *map(str, range(60))]
    write(site, *(event(None, actor=name) for name in names))
    reply = site.client.get("/audit", params={"format": "csv", "action": "export"})
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert [row["actor"] for row in reversed(rows)] == [
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        "a;'=1",
        *names[5:],
    ]
    assert rows[0]["at"] == site.get("/audit")["items"][0]["at"]


def test_a_follower_misses_nothing_that_replicas_write_at_once(start):
    replicas = [start(), start()]
    key = replicas[0].new_key("admin")["key"]
    cursor, seen = replicas[0].get("/events", key)["next"], []

    def write_many(writer):
        for number in range(25):  # Each is dated earlier than the last, as a waiting entry can be.
            write(
                replicas[writer % 2], event(f"{writer}/{number}", datetime.now(UTC) - timedelta(hours=number))
            )

    with ThreadPoolExecutor(4) as pool:
        writers, finished = [pool.submit(write_many, writer) for writer in range(4)], False
        while not finished:
            done = all(writer.done() for writer in writers)
            page = replicas[len(seen) % 2].get("/events", key, cursor=cursor, limit=7)
            finished = done and not page["items"] and page["next"] == cursor
            cursor, seen = page["next"], seen + details(page)
    assert sorted(seen) == sorted(f"{writer}/{number}" for writer in range(4) for number in range(25))


@sqlite_only
def test_a_follower_misses_nothing_when_ids_are_given_again(site):
    write(site, event("old", datetime.now(UTC) - timedelta(hours=1)), event("lost"), event("lost"))
    cursor = site.get("/events")["next"]
    site.sql("DELETE FROM audit WHERE detail = 'lost'")  # As after a failover to a standby that lagged.
    site.sql("UPDATE sqlite_sequence SET seq = 1 WHERE name = 'audit'")
    assert site.get("/events", cursor=cursor) == {"items": [], "next": cursor}
    for number in range(3):
        write(site, event(str(number)))
        assert details(site.get("/events", cursor=cursor)) == list("012"[: number + 1])


def test_a_branch_keeps_the_events_of_an_erased_member_but_not_of_the_ids_next_owner(site):
    north, south = (site.new_key("events", groups=[name])["key"] for name in ("north", "south"))
    site.enrol("7", 1, groups="north,pool")
    with site.service.audit._flushing:
        site.who(1)
        site.client.delete("/subjects/7")
    site.enrol("7", 2, groups="south")

    def actions(key):
        return sorted(entry["action"] for entry in site.get("/events", key)["items"] if entry["subject_id"])

    assert (actions(north), actions(south)) == (["delete_subject", "enroll", "identify"], ["enroll"])
    assert site.get("/events", north)["next"] == site.get("/events")["next"]


def test_a_branch_sees_entries_about_nobody_only_from_its_own_keys(site):
    north, south = (site.new_key("admin", groups=[name]) for name in ("north", "south"))
    for key in (site.key, south["key"], north["key"]):
        site.get("/subjects", key)  # Its entry counts the subjects that the key sees.
    for path in ("/events", "/audit"):
        seen = [(entry["actor"], entry["action"]) for entry in site.get(path, north["key"])["items"]]
        assert seen == [(north["name"], "list_subjects")]
