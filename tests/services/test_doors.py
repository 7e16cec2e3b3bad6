"""Who may enter where: groups, suspension, end dates, and what keys are told."""

import io
import zipfile

from tests.live import palm_png
from tests.replicas import ADMIN_KEY, bearer, fault, shots, sqlite_only

NOBODY = {"decision": "no_match", "subject_id": None, "candidates": []}


def test_a_bar_holds_on_every_replica_and_only_explain_tells_which(start):
    site, other = start(), start()
    site.enrol("alice", 1, groups="north")
    door = site.new_key("identify", groups=["north"])["key"]
    desk = site.new_key("identify", "explain", groups=["north"])["key"]

    def answers(key):
        return [
            other.send("/identify", palm_png(1, 5), key).json(),
            other.send("/verify", palm_png(1, 5), key, subject_id="alice").json(),
        ]

    for bar, lifted, reason in [
        ({"suspended": True}, {"suspended": False}, "suspended"),
        ({"valid_until": "2020-01-01T00:00:00+09:00"}, {"valid_until": None}, "expired"),
        ({"groups": ["south"]}, {"groups": ["south", "north"], "valid_until": "9999-12-31"}, "not_in_group"),
    ]:
        site.change("alice", **bar).raise_for_status()
        assert answers(door) == [NOBODY, {"decision": "no_match"}]
        assert [(each["decision"], each["reason"]) for each in answers(desk)] == [("no_match", reason)] * 2
        assert fault(other.offer("again", shots(1, 3))) == (409, "duplicate_palm")
        entry = other.get("/audit", action="identify")["items"][0]
        assert (entry["subject_id"], entry["outcome"], entry["detail"]) == ("alice", "no_match", reason)
        site.change("alice", **lifted).raise_for_status()
        assert [each["decision"] for each in answers(door)] == ["match"] * 2
    assert other.send("/identify", palm_png(2), desk).json()["reason"] == "unknown"

    site.change("alice", suspended=True)
    assert start().who(1) is None
    site.client.delete("/subjects/alice")
    site.enrol("alice", 1)
    assert other.who(1) == "alice"


@sqlite_only
def test_somebody_barred_is_still_a_rival(site):
    site.enrol("alice", 1, groups="north")
    site.offer("twin", shots(1, 2, 3), force="true", groups="south").raise_for_status()
    site.change("twin", suspended=True)
    desk = site.new_key("identify", "explain", groups=["north"])["key"]
    answer = site.send("/identify", palm_png(1, 5), desk).json()
    assert (answer["subject_id"], answer["reason"]) == (None, "ambiguous")


def test_no_answer_names_a_subject_outside_the_keys_groups(site):
    site.enrol("alice", 1, groups="north")
    hidden = site.enrol("secret-1", 2, groups="North", metadata='{"name": "secret alice"}')
    site.enrol("secret-2", 3)
    site.enrol("secret-3", 4, groups="south")
    site.offer("secret-4", shots(1, 2), force="true").raise_for_status()
    site.client.delete("/subjects/secret-3")
    site.client.post("/train", json={"subspaces": 9})
    site.work()
    key = site.new_key("admin", groups=["north"])["key"]

    def ask(method, path, **more):
        return site.client.request(method, path, headers=bearer(key), **more)

    sample = f"/subjects/secret-1/samples/{hidden['sample_ids'][0]}"
    missing = [ask(method, "/subjects/secret-1", json={}) for method in ("GET", "PATCH", "DELETE")]
    missing += [ask("DELETE", sample), ask("GET", f"{sample}/image")]
    assert {fault(reply) for reply in missing} == {(404, "unknown_subject")}
    conflicts = [site.offer("new", shots(2, 3), key), site.offer("secret-1", shots(2, 3), key)]
    conflicts.append(site.change("alice", key, subject_id="secret-1"))
    assert [fault(reply)[1] for reply in conflicts] == ["duplicate_palm", "id_taken", "id_taken"]
    answers = [site.send("/identify", palm_png(palm, 5), key, per_subspace="true") for palm in (1, 2, 3)]
    assert len(answers[1].json()["ballots"]) == 9
    claims = [site.send("/verify", palm_png(palm, 5), key, subject_id="secret-1") for palm in (1, 2)]
    assert claims[0].json() == claims[1].json()
    lists = ["/subjects", "/subjects?query=alice", "/duplicates", "/audit", "/audit?format=csv", "/events"]
    pages = [ask("GET", path).raise_for_status() for path in lists]
    assert [page.json()["total"] for page in pages[:2]] == [1, 1]
    assert all("alice" in page.text for page in pages[3:])
    for reply in (*missing, *conflicts, *answers, *claims, *pages):
        assert "secret" not in reply.text, reply.url
    with zipfile.ZipFile(io.BytesIO(ask("GET", "/export").content)) as export:
        texts = b"".join(map(export.read, export.namelist()))
    assert b"alice" in texts
    assert b"secret" not in texts
    assert fault(ask("POST", "/train")) == (403, "forbidden")


def test_a_branch_cannot_force_in_a_twin_of_another_branchs_member(site):
    site.enrol("alice", 1, groups="north")
    site.enrol("secret", 2, groups="south")
    key = site.new_key("admin", groups=["north"])["key"]
    for subject_id in ("twin", "alice"):
        refused = site.offer(subject_id, shots(2, 2, 3), key, force="true")
        assert (fault(refused), "secret" in refused.text) == ((409, "duplicate_palm"), False)
    assert site.who(2) == "secret"
    site.offer("twin", shots(1, 2), key, force="true").raise_for_status()


@sqlite_only
def test_a_key_gives_and_takes_only_its_own_groups(site):
    key = site.new_key("enroll", "manage", groups=["north", "pool"])["key"]
    site.offer("alice", shots(1, 0), key).raise_for_status()
    site.offer("bob", shots(2, 0), key, groups=["pool"]).raise_for_status()
    assert [each["groups"] for each in site.get("/subjects")["items"]] == [["north", "pool"], ["pool"]]
    assert fault(site.offer("carol", shots(3, 0), key, groups="south")) == (403, "forbidden")
    site.change("alice", groups=["north", "south"])
    for groups in (["north"], ["north", "south", "east"]):
        assert fault(site.change("alice", key, groups=groups, metadata={"a": 1})) == (403, "forbidden")
    changed = site.change("alice", key, groups=["south", "pool", "pool"]).json()
    assert (changed["groups"], changed["metadata"]) == (["pool", "south"], {})


@sqlite_only
def test_read_adds_metadata_to_a_match_only(site):
    site.enrol("alice", 1, metadata='{"name": "Alice"}')
    key = site.new_key("identify", "read")["key"]
    for path, fields in (("/identify", {}), ("/verify", {"subject_id": "alice"})):
        assert site.send(path, palm_png(1, 5), key, **fields).json()["metadata"] == {"name": "Alice"}
    site.change("alice", suspended=True)
    assert site.send("/identify", palm_png(1, 5), key).json() == NOBODY


def test_keys_expire_keep_their_names_and_leave_an_admin(start, tmp_path):
    site = start(admin_key=None)
    (file,) = tmp_path.glob("*.admin-key")
    site.client.headers.update(bearer(file.read_text().strip()))
    (first,) = site.get("/keys")["items"]

    def revoke(key, by=None):
        return site.client.delete(f"/keys/{key['id']}", headers=bearer(by))

    lapsed, passing = (site.new_key("admin", expires_at=day) for day in ("2020-01-01", "2999-01-01"))
    assert fault(site.client.get("/whoami", headers=bearer(lapsed["key"]))) == (401, "unauthorized")
    assert site.get("/whoami", passing["key"])["expires_at"] == "2999-01-01T23:59:59.999999Z"

    branch = site.new_key("admin", groups=["north"])
    assert fault(revoke(first)) == (409, "last_admin_key")
    assert fault(revoke(passing, branch["key"])) == (404, "unknown_key")
    door = {"name": "door", "scopes": ["identify"]}
    wider = site.client.post("/keys", json=door | {"groups": ["south"]}, headers=bearer(branch["key"]))
    assert fault(wider) == (403, "forbidden")
    made = site.client.post("/keys", json=door, headers=bearer(branch["key"])).json()
    assert made["groups"] == ["north"]
    assert [key["id"] for key in site.get("/keys", branch["key"])["items"]] == [branch["id"], made["id"]]

    revoke(made).raise_for_status()
    site.sql("DELETE FROM audit")
    assert fault(site.client.post("/keys", json=door)) == (409, "name_taken")
    second = site.new_key("admin")
    revoke(first).raise_for_status()
    assert fault(revoke(second, second["key"])) == (409, "last_admin_key")
    assert start(admin_key=ADMIN_KEY).client.delete(f"/keys/{second['id']}").status_code == 204
