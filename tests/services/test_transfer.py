"""Export and import, over HTTP."""

import io
import json
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from palmid.capture import encode_roi
from palmid.encryption import Keyring
from palmid.files.archive import Archive, ArchiveError
from tests.live import palm_png
from tests.protection import KEY, NEW_KEY, REMARK, contents, export, fill, load
from tests.replicas import fault, run_replica, shots, sqlite_only


def members(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as source:
        return {name: source.read(name) for name in source.namelist()}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as output:
        for name, data in files.items():
            output.writestr(name, data)
    return buffer.getvalue()


def codes(report):
    return [entry["code"] for entry in report["skipped"] + report["refused"]]


def test_everything_arrives_as_it_was_by_a_restore_or_a_merge(site, tmp_path):
    with run_replica(data_dir=tmp_path / "old") as old:
        fill(old)
        before, archive = contents(old), export(old)
    assert before[0]["last_seen"] and before[0]["suspended"]
    assert load(site, archive, site.new_key("enroll", "manage")["key"]).json()["added"] == 6
    assert contents(site) == before
    assert load(site, archive, force=True).json()["already_enrolled"] == 6
    site.empty()
    assert load(site, archive, force=True, undo_erasures=True).json()["subjects"] == 2
    assert contents(site) == before
    assert (site.who(1), site.who(3)) == (None, "bob")


@sqlite_only
def test_an_erasure_outlasts_an_import_whatever_happened_in_between(site):
    for identity, name in enumerate(("renamed", "reshot", "afresh", "trimmed", "moved"), 1):
        site.enrol(name, identity)
    archive = export(site)
    site.change("renamed", subject_id="other")
    site.change("moved", subject_id="renamed")
    site.offer("reshot", shots(2, 2)).raise_for_status()
    for name in ("reshot", "reshot", "trimmed"):
        sample = site.get(f"/subjects/{name}")["palms"][0]["samples"][0]
        site.client.delete(f"/subjects/{name}/samples/{sample['id']}").raise_for_status()
    for name in ("other", "reshot", "afresh"):
        site.client.delete(f"/subjects/{name}").raise_for_status()
    site.enrol("afresh", 3, metadata='{"new": true}')
    before = contents(site)
    report = load(site, archive, force=True).json()
    assert (report["added"], codes(report)) == (0, ["erased"] * 7)
    assert contents(site) == before
    assert codes(load(site, export(site)).json()) == []


@sqlite_only
def test_only_an_admin_of_the_whole_site_can_force_or_undo(site):
    archive, manager = export(site), site.new_key("enroll", "manage")["key"]
    local = site.client.post("/keys", json={"name": "n", "scopes": ["admin"], "groups": ["north"]}).json()[
        "key"
    ]
    tries = [(manager, {"force": True}), (manager, {"undo_erasures": True}), (local, {})]
    for key, fields in [*tries, (site.new_key("enroll")["key"], {})]:
        assert fault(load(site, archive, key, **fields)) == (403, "forbidden")


@sqlite_only
def test_one_persons_export_has_their_data_and_history_and_nobody_elses(site):
    site.enrol("alice", 8)
    site.client.delete("/subjects/alice")  # Another person once had the id.
    fill(site)
    files = members(export(site, subject_id="alice"))
    assert json.loads(files["subjects/1/subject.json"])["metadata"]["note"] == REMARK
    assert [data for name, data in files.items() if name.endswith(".png")] == shots(1, 0, 1) + shots(2, 0, 1)
    actions = [entry["action"] for entry in json.loads(files["audit.json"])]
    assert actions == ["enroll", "enroll", "identify", "update_subject", "export"]
    assert b"bob" not in b"".join(files.values())
    assert fault(site.client.get("/export?subject_id=nobody")) == (404, "unknown_subject")
    assert fault(site.client.get("/export?subject_id=")) == (422, "invalid_request")


@sqlite_only
def test_an_encrypted_export_shows_nothing_and_cannot_be_changed(start, tmp_path):
    site = start(encryption_key=KEY)
    fill(site)
    before, archive = contents(site), export(site)
    for data in (archive, export(site, subject_id="alice")):
        assert not any(trace in data for trace in (b"alice", b"north", REMARK.encode(), b"IDAT"))
    files = members(archive)
    swapped = files | {"subjects/1/palm1-1.png.enc": files["subjects/2/palm1-1.png.enc"]}
    planted = files | {"subjects/1/palm1-1.png.enc": palm_png(9)}
    shortened = files | {"manifest.json": files["manifest.json"].replace(b'"subjects": 2', b'"subjects": 1')}
    with run_replica(data_dir=tmp_path / "new", encryption_key=NEW_KEY, old_encryption_keys=KEY) as other:
        for changed in (swapped, planted, shortened):
            assert fault(load(other, zipped(changed))) == (422, "bad_archive")
        assert contents(other) == []
        load(other, archive).raise_for_status()
        assert contents(other) == before
    with run_replica(data_dir=tmp_path / "plain") as other:
        assert "PALMID_ENCRYPTION_KEY is not set" in load(other, archive).json()["detail"]
        load(other, b"".join(Archive(io.BytesIO(archive), Keyring(KEY)).decrypted())).raise_for_status()
        assert contents(other) == before


@sqlite_only
def test_a_faulty_subject_or_image_costs_only_itself(site, tmp_path):
    with run_replica(data_dir=tmp_path / "old") as old:
        for identity in range(1, 6):
            old.enrol(str(identity), identity)
        files = members(export(old))
    files["subjects/1/subject.json"] = files["subjects/1/subject.json"].replace(b'"1"', b'"a/b"')
    files["subjects/2/palm1-1.png"] = files["subjects/2/palm1-1.png"][:900]
    files["subjects/3/palm1-1.png"] = encode_roi(np.zeros((2000, 2000), np.uint8))
    files["subjects/4/palm1-2.png"] = palm_png(9)
    report = load(site, zipped(files)).json()
    assert codes(report) == ["invalid_request"] * 2 + ["unreadable_image"] * 2 + ["palm_mismatch"]
    assert (report["subjects"], report["added"], site.who(9)) == (4, 5, None)
    del files["subjects/5/palm1-2.png"]
    for broken in (b"", b"no zip", zipped(files)):
        assert fault(load(site, broken)) == (422, "bad_archive")


@sqlite_only
@pytest.mark.parametrize("force", [False, True])
def test_a_merge_adds_to_the_right_palm_and_never_to_a_namesake(site, tmp_path, force):
    with run_replica(data_dir=tmp_path / "old") as old:
        fill(old)
        archive = export(old)
    site.offer("alice", shots(2, 3), metadata='{"newer": 1}').raise_for_status()
    site.enrol("bob", 7)
    assert codes(load(site, archive, force=force).json()) == ["palm_mismatch"] * 2
    alice = site.get("/subjects/alice")
    assert ([len(palm["samples"]) for palm in alice["palms"]], alice["metadata"]) == ([3, 2], {"newer": 1})
    assert [site.who(identity) for identity in (1, 3, 7)] == ["alice", None, "bob"]


@sqlite_only
def test_any_damage_to_an_encrypted_export_is_refused_or_harmless(start):
    site = start(encryption_key=KEY)
    site.enrol("alice", 1)
    whole, dice = export(site), random.Random(0)
    subjects = list(Archive(io.BytesIO(whole), Keyring(KEY)))
    # The zip's own headers are at both ends.
    for place in [*range(400), *range(-400, 0), *dice.sample(range(len(whole)), 100)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << dice.randrange(8)
        with suppress(ArchiveError):
            assert list(Archive(io.BytesIO(damaged), Keyring(KEY))) == subjects
