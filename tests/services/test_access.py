import json
import logging
import stat

import pytest
from pydantic import ValidationError

from palmid.logs import JsonFormatter
from palmid.runtime.setup import replace_admin_key
from palmid.settings import Settings
from tests.live import palm_png
from tests.replicas import ADMIN_KEY, bearer, eventually, fault, shots, sqlite_only

SCOPES = ("identify", "explain", "enroll", "read", "manage", "events", "monitor", "admin")
NEEDS = {
    "identify": ["identify", "verify", "inspect", "compare"],
    "enroll": ["enroll", "import_archive"],
    "read": ["list_subjects", "read_subject", "list_jobs", "read_job", "read_model"],
    "manage": ["update_subject", "delete_subject", "delete_sample", "train", "list_duplicates"],
    "events": ["read_events"],
    "monitor": ["metrics"],
    "admin": ["read_sample_image", "create_key", "list_keys", "revoke_key", "read_audit", "export"],
}  # fmt: skip


def test_every_route_against_every_scope(site):
    keys = {scope: site.new_key(scope)["key"] for scope in SCOPES}
    allowed = {operation: {scope, "admin"} for scope, names in NEEDS.items() for operation in names}
    allowed |= {operation: {"read", "manage", "admin"} for operation in NEEDS["read"]}
    allowed["inspect"].add("enroll")
    allowed["whoami"] = set(SCOPES)
    for template, methods in site.get("/openapi.json")["paths"].items():
        path = template.format(subject_id="x", sample_id=99, job_id=99, key_id=99)
        for method, operation in methods.items():
            strangers = [
                site.client.request(method, path, headers={"Authorization": header})
                for header in ("", "Bearer x")
            ]
            if path.startswith("/health/"):
                assert {reply.status_code for reply in strangers} == {200}
                continue
            assert {fault(reply) for reply in strangers} == {(401, "unauthorized")}
            statuses = {
                scope: site.client.request(method, path, headers=bearer(key)).status_code
                for scope, key in keys.items()
            }
            assert {scope for scope in SCOPES if statuses[scope] != 403} == allowed.pop(
                operation["operationId"]
            )
            assert 401 not in statuses.values()
    assert not allowed


def test_a_reader_on_a_wall_learns_only_the_decision(site):
    site.enrol("alice", 1, hand="left")
    site.enrol("bob", 2)
    key = site.new_key("identify")["key"]
    assert site.send("/identify", palm_png(1, 5), key, per_subspace="true").json() == {
        "decision": "match",
        "subject_id": "alice",
        "candidates": [{"subject_id": "alice", "votes": 0}],
    }
    nobody = {"decision": "no_match", "subject_id": None, "candidates": []}
    assert site.send("/identify", palm_png(3), key).json() == nobody
    for subject_id, decision in (("alice", "match"), ("bob", "no_match"), ("nobody", "no_match")):
        assert site.send("/verify", palm_png(1, 5), key, subject_id=subject_id).json() == {
            "decision": decision
        }
    known, unknown = (
        site.send("/verify", b"junk", key, subject_id=name).json() for name in ("bob", "nobody")
    )
    assert known == unknown
    assert "score" in site.send("/identify", palm_png(3), site.new_key("identify", "explain")["key"]).json()


def test_an_enrolling_key_cannot_learn_or_change_who_someone_is(site):
    key = site.new_key("enroll")["key"]
    for _ in range(2):
        assert site.offer("alice", shots(1, 0), key, metadata='{"door": 1}').status_code == 201
    duplicate = site.offer("mallory", shots(1, 1), key)
    assert fault(duplicate) == (409, "duplicate_palm")
    assert "alice" not in duplicate.text
    assert site.offer("mallory", shots(1, 1)).json()["subject_id"] == "alice"
    for fields in ({"new_palm": "true"}, {"force": "true"}, {"metadata": '{"door": 2}'}):
        assert fault(site.offer("alice", shots(1, 2), key, **fields)) == (403, "forbidden")
    assert len(site.get("/subjects/alice")["palms"][0]["samples"]) == 1


def test_keys_are_hashed_and_named_once(site):
    made = site.client.post("/keys", json={"name": "door", "scopes": ["identify"]}).json()
    assert site.get("/keys")["items"] == [
        {name: made[name] for name in ("id", "name", "scopes", "groups", "expires_at", "created_at")}
    ]
    assert made["key"] not in str(site.sql("SELECT * FROM keys"))
    for name in ("door", "admin"):
        assert fault(site.client.post("/keys", json={"name": name, "scopes": ["admin"]})) == (
            409,
            "name_taken",
        )


def test_the_admin_key_is_generated_once_and_can_be_replaced(start, tmp_path):
    site = start(admin_key=None)
    (file,) = tmp_path.glob("*.admin-key")
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}

    def status(key):
        return site.client.get("/keys", headers=bearer(key)).status_code

    first = file.read_text().strip()
    start(admin_key=None)
    assert status(first) == 200
    second = replace_admin_key(site.service.database, site.service.settings).read_text().strip()
    assert (status(first), status(second)) == (401, 200)
    start(admin_key=ADMIN_KEY)
    assert status(second) == 401


def test_a_short_admin_key_is_refused_and_not_repeated():
    with pytest.raises(ValidationError, match="at least 20") as refusal:
        Settings(admin_key="hunter2")
    assert "hunter2" not in str(refusal.value)


@sqlite_only
def test_device_keys_have_a_rate_limit(start):
    site = start(rate_limit=0.01)
    first, second = (site.new_key("identify")["key"] for _ in range(2))
    assert site.client.get("/whoami", headers=bearer(first)).status_code == 200
    assert fault(site.client.get("/whoami", headers=bearer(first))) == (429, "rate_limited")
    for key in (second, ADMIN_KEY, ADMIN_KEY):
        assert site.client.get("/whoami", headers=bearer(key)).status_code == 200


def test_a_run_of_failures_is_slowed_on_every_replica_until_a_match(start):
    site, other = (start(failure_limit=3, failure_pause_seconds=600) for _ in range(2))
    site.enrol("alice", 1)
    thief, door = site.new_key("identify"), site.new_key("identify")["key"]

    def attempt(replica, key, identity):
        return replica.send("/verify", palm_png(identity, 5), key, subject_id="alice").status_code

    assert [attempt(site, thief["key"], 2) for _ in range(5)] == [200, 200, 200, 200, 429]
    assert fault(site.send("/identify", palm_png(2), thief["key"])) == (429, "slowed_down")
    assert [entry["actor"] for entry in site.get("/audit", outcome="slowed_down")["items"]] == [
        thief["name"]
    ] * 2
    assert {attempt(site, ADMIN_KEY, 2) for _ in range(5)} == {200}

    accomplice = site.new_key("identify")["key"]
    site.service.failures.sync()
    eventually(lambda: len(site.sql("SELECT * FROM failure_runs WHERE length = 4")) == 2)
    other.service.failures.sync()
    assert [attempt(other, accomplice, 2) for _ in range(2)] == [200, 429]
    assert [attempt(site, door, identity) for identity in (1, 2, 1)] == [200, 200, 200]


@sqlite_only
def test_offering_other_palms_for_a_subject_is_slowed_too(start):
    site = start(failure_limit=2, failure_pause_seconds=600)
    site.enrol("alice", 1)
    key = site.new_key("enroll")["key"]
    assert [site.offer("alice", shots(palm, 0), key).status_code for palm in range(2, 6)] == [
        409,
        409,
        409,
        429,
    ]


@sqlite_only
def test_the_audit_log_shows_force_and_metadata_changed_by_an_enrolment(site):
    site.enrol("alice", 1)
    site.offer("alice", shots(1, 4), force="true", metadata='{"a": 1}').raise_for_status()
    enrolled, updated = site.get("/audit")["items"][:2]
    assert (enrolled["detail"], updated["action"]) == ("1 added to palm 1, forced", "update_subject")


def test_the_audit_log_says_who_did_what(site):
    door = site.new_key("identify")
    site.enrol("alice", 1)
    searched = site.send("/identify", palm_png(1, 5), door["key"])
    site.offer("bob", shots(1, 3))
    site.client.get("/export")
    site.client.delete("/subjects/alice")
    page, entries = {"next": "0"}, []
    while page["next"]:
        page = site.get("/audit", limit=2, cursor=page["next"])
        entries += page["items"]
    assert [(e["actor"], e["action"], e["subject_id"], e["outcome"]) for e in reversed(entries)] == [
        ("admin", "create_key", None, "ok"),
        ("admin", "enroll", "alice", "ok"),
        (door["name"], "identify", "alice", "match"),
        ("admin", "enroll", "bob", "duplicate_palm"),
        ("admin", "export", None, "ok"),
        ("admin", "delete_subject", "alice", "ok"),
    ]
    (search,) = site.get("/audit", action="identify", subject_id="alice")["items"]
    assert search["request_id"] == searched.headers["x-request-id"]


def test_a_change_and_its_audit_entry_commit_together(site, monkeypatch):
    site.enrol("alice", 1)
    monkeypatch.setattr("palmid.services.context.audit.add", lambda *_: 1 / 0)
    assert fault(site.client.delete("/subjects/alice")) == (500, "internal_error")
    assert fault(site.offer("bob", shots(2, 0))) == (500, "internal_error")
    monkeypatch.undo()
    assert (site.who(1), site.who(2)) == ("alice", None)


@sqlite_only
def test_logs_and_metrics_tell_what_happened_but_not_to_whom(site, caplog):
    caplog.set_level(logging.INFO, "palmid")
    site.enrol("alice", 1)
    site.who(1)
    site.send("/identify", b"junk")
    site.client.get("/subjects/alice", headers={"X-Request-ID": "from-the-proxy"})
    metrics = site.client.get("/metrics").text
    assert 'palmid_decisions_total{decision="match",operation="identify"} 1.0' in metrics
    assert 'palmid_refusals_total{code="unreadable_image",reason=""} 1.0' in metrics
    assert 'palmid_request_seconds_count{operation="enroll",status="201"} 1.0' in metrics
    assert "palmid_gallery_samples 2.0" in metrics
    lines = [JsonFormatter().format(record) for record in caplog.records]
    assert (
        json.loads(lines[-1]).items()
        >= {"request_id": "from-the-proxy", "status": 200, "key": "admin"}.items()
    )
    assert not any(secret in text for secret in ("alice", ADMIN_KEY) for text in (*lines, metrics))
