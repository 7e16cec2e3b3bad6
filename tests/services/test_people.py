"""Renaming, finding and describing subjects."""

import json
import re

import pytest

from palmid.services import duplicates
from tests.live import palm_png
from tests.protection import KEY
from tests.replicas import fault, shots, sqlite_only


def history(site, subject_id):
    return [entry["action"] for entry in reversed(site.get("/audit", subject_id=subject_id)["items"])]


def test_palms_and_history_follow_a_rename(start):
    site, other = start(), start()
    site.enrol("al", 3)
    site.client.delete("/subjects/al")
    site.enrol("al", 1, groups="north", metadata='{"a": 1}')
    site.enrol("bob", 2)
    before = site.get("/subjects")["items"][0]
    with other.service.audit._flushing:  # The other replica's entry is still waiting at the rename.
        assert other.who(1) == "al"
        assert fault(site.change("al", subject_id="bob", suspended=True)) == (409, "id_taken")
        assert site.change("al", subject_id="ali").json() == before | {"subject_id": "ali"}
        site.change("ali", subject_id="Alice").raise_for_status()
        site.change("bob", subject_id="al", suspended=True).raise_for_status()
    assert history(other, "Alice") == ["enroll", "identify", "rename_subject", "rename_subject"]
    assert history(other, "al") == ["enroll", "delete_subject", "enroll", "rename_subject", "update_subject"]

    door = site.new_key("identify", groups=["north"])["key"]
    assert other.send("/identify", palm_png(1, 5), door).json()["subject_id"] == "Alice"
    assert (other.who(2), site.get("/subjects", query="alice")["total"]) == (None, 1)
    assert len(other.service.replica.current().recognizer.gallery) == 4
    site.change("Alice", subject_id="gone")
    site.client.delete("/subjects/gone")
    assert (other.who(1), len(other.service.replica.current().recognizer.gallery)) == (None, 2)


def test_last_seen_is_the_last_match_and_reading_is_audited(site):
    site.enrol("alice", 1)
    site.send("/verify", palm_png(2), subject_id="alice")
    assert site.get("/subjects/alice")["last_seen"] is None
    for _ in range(2):
        site.who(1)
        assert (
            site.get("/subjects/alice")["last_seen"] == site.get("/audit", outcome="match")["items"][0]["at"]
        )
    assert history(site, "alice").count("read_subject") == 3


@pytest.mark.parametrize(
    ("database_url", "key"),
    [("sqlite", None), ("sqlite", KEY), ("postgres", None)],
    indirect=["database_url"],
)
def test_subjects_are_found_by_a_value_of_their_metadata(start, key):
    site = start(encryption_key=key)
    people = {
        "a": {"name": "Élise Straße"},
        "b": {"cards": [{"no": 40417}], "vip": True, "kin": "IVAN a/b"},
        "elise": {},
    }
    people["d"] = {"name": "E\u0301LISE 100%"}
    for palm, (subject_id, metadata) in enumerate(people.items()):
        site.enrol(subject_id, palm, metadata=json.dumps(metadata))
    found = {"élise": "ad", "STRASSE": "a", "4041": "b", "%": "d", "ivan A/": "b", "name": "", "true": ""}
    for query, ids in found.items():
        assert [each["subject_id"] for each in site.get("/subjects", query=query)["items"]] == list(ids)
    first = site.get("/subjects", query="lise", limit=2)
    second = site.get("/subjects", query="lise", limit=2, cursor=first["next"])
    assert (first["total"], second["total"], second["next"]) == (3, 3, None)
    assert [each["subject_id"] for each in second["items"]] == ["elise"]


@sqlite_only
def test_enrolling_adds_to_a_subject_and_drops_nothing(site):
    site.enrol(
        "alice", 1, metadata='{"a": 1, "home": {"town": "Ely"}}', groups='["x"]', valid_until="2999-01-01"
    )
    site.change("alice", suspended=True)

    def offer(metadata, key=None, **fields):
        return site.offer("alice", shots(1, 0), key, metadata=json.dumps(metadata), **fields)

    desk = site.new_key("enroll")["key"]
    assert offer({"a": 1}, desk, groups="x").status_code == 201
    for metadata, fields in (({"a": True}, {}), ({}, {"groups": "y"}), ({}, {"valid_until": "3000-01-01"})):
        assert fault(offer(metadata, desk, **fields)) == (403, "forbidden")
    offer({"a": True, "home": {"street": "High"}, "long": "x" * 9000}, groups=["y", "z"]).raise_for_status()
    offer({}).raise_for_status()
    for lossy in ({"home": None}, {"longer": "x" * 9000}):
        assert fault(offer(lossy)) == (422, "invalid_request")
    alice = site.get("/subjects/alice")
    assert alice["metadata"] == {"a": 1, "home": {"town": "Ely", "street": "High"}, "long": "x" * 9000}
    assert alice["metadata"]["a"] is True
    assert (alice["groups"], alice["suspended"], alice["valid_until"][:4]) == (["x", "y", "z"], True, "2999")

    for bad in ({"metadata": None}, {"groups": None}, {"groups": ["a,b"]}, {"subject_id": ""}):
        assert fault(site.change("alice", **bad)) == (422, "invalid_request")
    for time in ("2030-01-31T18:00", "2030-02-30", "2030", 1900000000, ""):
        assert fault(site.change("alice", valid_until=time)) == (422, "invalid_request")
    assert site.change("alice").json() == alice


@sqlite_only
def test_the_examples_in_the_docs_change_nothing(site):
    site.enrol("alice", 1, metadata='{"a": 1}')

    def everything():
        return [site.get(path) for path in ("/subjects", "/keys", "/jobs")]

    before, sent = everything(), 0
    for template, methods in site.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            assert not any("examples" in each["schema"] for each in operation.get("parameters", ()))
            bodies = operation.get("requestBody", {}).get("content", {})
            if form := bodies.get("multipart/form-data"):
                fields = {
                    name: field["examples"][0]
                    for name, field in form["schema"]["properties"].items()
                    if "examples" in field
                }
                if template == "/enroll":
                    assert fields.keys() >= {"metadata", "groups", "valid_until"}
                    site.offer(images=shots(1, 0), **fields | {"subject_id": "alice"}).raise_for_status()
            elif bodies:
                for example in bodies["application/json"]["schema"]["examples"]:
                    site.client.request(method, template.format(subject_id="alice"), json=example)
                    sent += 1
    assert sent >= 3
    assert everything() == before


@sqlite_only
def test_the_examples_in_the_descriptions_work(site):
    site.enrol("alice", 1)
    replies = [
        site.client.request(method, template.format(subject_id="alice"), json=json.loads(example))
        for template, methods in site.get("/openapi.json")["paths"].items()
        for method, operation in methods.items()
        for example in re.findall(r"For example: `(.*?)`", operation.get("description", ""))
    ]
    assert sorted(reply.status_code for reply in replies) == [200, 201, 202]


@pytest.mark.parametrize(
    ("database_url", "seconds"), [("sqlite", 0), ("postgres", 600)], indirect=["database_url"]
)
def test_each_pair_of_duplicates_is_reported_once(site, monkeypatch, seconds):
    monkeypatch.setattr(duplicates, "PAGE_SECONDS", seconds)
    for subject_id, palm in (("a", 1), ("b", 2), ("c", 3)):
        site.enrol(subject_id, palm)
    site.enrol("c", 4, new_palm="true")
    for subject_id, images in (("d", shots(1, 2)), ("e", shots(1, 4)), ("Z", shots(4, 2))):
        site.offer(subject_id, images, force="true").raise_for_status()
    page, pairs = {"next": ""}, []
    while page["next"] is not None:
        page = site.get("/duplicates", cursor=page["next"])
        pairs += ["".join(pair["subject_ids"]) for pair in page["items"]]
    assert sorted(pairs) == ["Zc", "ad", "ae", "de"]
