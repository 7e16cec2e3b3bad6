"""Doors and events from the command line."""

import json
import re

import pytest

from tests.live import palm_png
from tests.replicas import shots


@pytest.fixture(autouse=True)
def pointed(site, monkeypatch, tmp_path):
    monkeypatch.setenv("PALMID_URL", site.url)
    monkeypatch.setenv("PALMID_KEY", site.key)
    for shot in range(1, 5):
        (tmp_path / f"palm-{shot}.png").write_bytes(palm_png(1, shot))


def test_a_subject_is_changed_one_field_at_a_time(palmid, site):
    palmid("enroll", "al", "palm-1.png", "--group", "a", "--group", "b", "--valid-until", "2020-01-31")
    barred = palmid("identify", "palm-2.png")
    assert (barred.code, barred.out.split(" (")[0]) == (3, "No match: expired")
    assert (
        "a, b, SUSPENDED, until 2020-01-31 23:59:59Z" in palmid("subjects", "update", "al", "--suspend").out
    )
    changes = ["--rename", "alice", "--resume", "--valid-until", "forever", "--metadata", '{"name": "Ng"}']
    alice = palmid("subjects", "update", "al", *changes, "--json").json
    assert (alice["groups"], alice["suspended"], alice["valid_until"]) == (["a", "b"], False, None)
    assert '{"name": "Ng"}' in palmid("identify", "palm-2.png").out
    assert palmid("subjects", "update", "alice", "--no-groups", "--json").json["groups"] == []
    assert palmid("subjects", "update", "alice", "--valid-until", "soon").code == 4
    site.offer("twin", shots(1, 3), force="true")
    assert re.search(r"alice +twin", palmid("subjects", "duplicates").out)


def test_events_go_on_from_the_cursor_file(palmid):
    def new_events():
        lines = palmid("events", "--cursor-file", "place").out.splitlines()
        return [json.loads(line)["action"] for line in lines]

    key = palmid(
        "keys", "create", "=door", "--scope", "read", "--group", "a", "--expires-at", "2999-01-01", "--json"
    )
    assert (key.json["groups"], key.json["expires_at"][:10]) == (["a"], "2999-01-01")
    assert (new_events(), new_events()) == (["create_key"], [])
    palmid("enroll", "al", "palm-1.png")
    assert new_events() == ["enroll"]
    assert [entry["action"] for entry in palmid("audit", "DOOR", "--json").json] == ["create_key"]
    assert "added to palm" in palmid("audit", "--subject", "al").out
    assert "'=door" in palmid("audit", "--since", "2020-01-01", "--csv").out
