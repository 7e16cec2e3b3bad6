import os
import stat
from pathlib import Path

import numpy as np
import pytest

from palmid.capture import encode_roi
from palmid.files.archive import Archive
from palmid.library.gallery import Gallery
from tests.cli.files import shots, wipe, write
from tests.live import palm_png, serve


def gallery(server):
    """Each subject's palms, as (hand, number of samples)."""
    return {
        subject["subject_id"]: sorted((palm["hand"] or "", len(palm["samples"])) for palm in subject["palms"])
        for subject in server.client.get("/subjects").json()["items"]
    }


def named(server, identity):
    return server.client.post("/identify", files={"image": palm_png(identity, 99)}).json()["subject_id"]


def codes(entries):
    return {Path(entry["file"]).name: entry["code"] for entry in entries}


@pytest.fixture
def imported(palmid, server):
    """Import `staff`, then again: the second run must change nothing."""

    def run(*options):
        first = palmid("import", "staff", "--json", *options)
        before = server.client.get("/subjects").json()
        again = palmid("import", "staff", "--json", *options)
        assert server.client.get("/subjects").json() == before
        assert (again.code, again.json["added"]) == (first.code, 0)
        assert codes(again.json["refused"]).keys() == codes(first.json["refused"]).keys()
        return first

    return run


def test_clutter_is_skipped_and_images_are_known_by_content(imported, server):
    shots("staff/007 Zoë/", 1, range(2))
    write("staff/007 Zoë/capture.dat", palm_png(1, 2))
    clutter = ["007 Zoë/Thumbs.db", "007 Zoë/._00.png", "notes.txt", "__MACOSX"]
    for name in clutter[:3]:
        write(f"staff/{name}", b"clutter")
    shots("staff/__MACOSX/", 2, [0])
    Path("staff/007 Zoë/loop").symlink_to("..")
    done = imported()
    assert (done.code, gallery(server)) == (0, {"007 Zoë": [("", 3)]})
    assert set(codes(done.json["skipped"])) == {Path(name).name for name in clutter} | {"loop"}


def test_bad_captures_are_listed_and_the_good_ones_kept(imported, palmid, server):
    write("staff/alice/0-misfiled.png", palm_png(2))
    write("staff/alice/0-cut\x1b.png", palm_png(1, 9)[:200])
    write("staff/alice/0-dark.png", encode_roi(np.zeros((128, 128), np.uint8)))
    shots("staff/alice/a", 1, range(3))
    done = imported()
    assert (done.code, gallery(server)) == (4, {"alice": [("", 3)]})
    assert codes(done.json["refused"]) == {
        "0-misfiled.png": "palm_mismatch",
        "0-cut\x1b.png": "unreadable_image",
        "0-dark.png": "poor_quality",
    }
    assert (named(server, 1), named(server, 2)) == ("alice", None)
    assert r"Refused staff/alice/0-cut\x1b.png: " in palmid("import", "staff").out


def test_a_palm_keeps_twenty_of_many_images(imported, server):
    shots("staff/alice/", 1, range(25))
    done = imported()
    assert (done.code, gallery(server)) == (0, {"alice": [("", 20)]})
    assert list(codes(done.json["skipped"]).values()) == ["palm_full"] * 5


def test_images_too_large_for_one_request_all_arrive(imported, server):
    for shot in range(5):
        write(f"staff/alice/{shot}.png", palm_png(1, shot) + bytes(400_000))
    assert (imported().code, gallery(server)) == (0, {"alice": [("", 5)]})


def test_hands_named_by_folder_or_file_are_two_palms(imported, server):
    shots("staff/alice/Left/", 1, range(2))
    shots("staff/alice/right_", 2, range(3))
    assert (imported().code, gallery(server)) == (0, {"alice": [("left", 2), ("right", 3)]})


def test_an_enrolled_subject_gains_their_other_hand(imported, server):
    server.enrol("alice", 2, hand="right")
    shots("staff/alice/left/", 1, range(2))
    shots("staff/alice/right/", 2, range(3))
    assert (imported().code, gallery(server)) == (0, {"alice": [("left", 2), ("right", 3)]})


def test_an_unlabelled_second_palm_joins_only_when_asked(imported, server):
    shots("staff/alice/a", 1, range(22))
    others = shots("staff/alice/b", 2, range(9))
    misfiled = {file.name for file in shots("staff/alice/misfiled", 3, range(2))}
    assert set(codes(imported().json["refused"])) == misfiled | {other.name for other in others}
    assert named(server, 2) is None
    assert set(codes(imported("--two-hands").json["refused"])) == misfiled
    assert gallery(server) == {"alice": [("", 9), ("", 20)]}


def test_a_folder_with_no_main_palm_enrols_nobody(imported, server):
    for identity in range(8):
        shots(f"staff/everyone/{identity}/", identity, range(2))
    shots("staff/pair/a", 10, [0])
    shots("staff/pair/b", 11, [0])
    for identity in range(12, 14):  # As when the import is started one level too high.
        shots(f"staff/team/{identity}/", identity, range(3))
    assert (imported().code, gallery(server)) == (4, {})


def test_a_namesake_is_not_merged_and_a_known_palm_is_not_doubled(imported, server):
    server.enrol("alice", 1)
    shots("staff/alice/left/", 3, range(2))
    shots("staff/alice/right/", 4, range(2))
    shots("staff/alias/a", 1, range(5, 8))
    done = imported("--two-hands")
    assert gallery(server) == {"alice": [("", 2)]}
    assert [entry["code"] for entry in done.json["refused"]].count("duplicate_palm") == 3


def test_a_name_that_cannot_be_an_id_costs_only_its_own_folder(imported, server):
    shots(os.fsdecode(b"staff/Zo\xeb/a"), 1, [0])
    shots("staff/line\nbreak/b", 2, [0])
    shots("staff/carol/", 3, [0])
    assert (len(imported().json["refused"]), gallery(server)) == (2, {"carol": [("", 1)]})


def test_a_wrong_address_is_not_blamed_on_the_captures(palmid, server, monkeypatch):
    shots("staff/alice/", 1, range(2))
    monkeypatch.setenv("PALMID_URL", f"{server.url}/api")
    assert palmid("import", "staff").code == 1


def test_a_folder_without_subjects_is_a_mistake(palmid, server):
    shots("alice/", 1, range(2))
    assert palmid("import", "alice").code == 2


@pytest.fixture
def backup(palmid, server):
    """An export with two hands, metadata and a forced twin."""
    server.enrol("alice", 1, hand="left", metadata='{"name": "Zoë", "floors": [1, 2.5, null]}')
    server.enrol("alice", 2, hand="right", new_palm=True)
    server.enrol("bob", 3)
    server.enrol("twin", 3, force=True)
    assert palmid("export", "backup.zip", "--json").json["subjects"] == 3
    return Path("backup.zip")


def test_a_restore_brings_back_the_gallery_even_after_an_interruption(palmid, server, backup):
    def state():
        metadata = server.client.get("/subjects/alice").json()["metadata"]
        return gallery(server), metadata, [named(server, identity) for identity in range(1, 5)]

    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    exported = state()
    wipe(server)
    assert (palmid("import", backup).code, state()) == (0, exported)
    server.client.delete("/subjects/twin")
    again = palmid("import", backup, "--json")
    assert (again.code, again.json["added"], len(again.json["skipped"])) == (0, 0, 2)
    again = palmid("import", backup, "--json", "--undo-erasures")
    assert (again.code, again.json["added"], state()) == (0, 2, exported)


def test_a_restore_trains_by_the_exported_recipe(palmid, server):
    server.enrol("alice", 1)
    server.train(subspaces=64)
    palmid("export", "backup.zip")
    job = palmid("import", "backup.zip", "--json").json["training_job"]
    assert server.client.get(f"/jobs/{job}").json()["recipe"]["subspaces"] == 64


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_export_from_sqlite_gives_the_same_answers_on_postgresql(
    palmid, server, backup, database_url, tmp_path, monkeypatch
):
    def answers(site):
        site.train(subspaces=8)
        searches = [
            site.client.post("/identify", files={"image": palm_png(n, 9)}).json() for n in range(1, 5)
        ]
        return [(search["subject_id"], round(search["score"], 6)) for search in searches]

    with serve(tmp_path, database_url=database_url, admin_key=server.key) as other:
        monkeypatch.setenv("PALMID_URL", other.url)
        assert palmid("import", backup).code == 0
        assert (gallery(other), answers(other)) == (gallery(server), answers(server))


def test_an_archive_is_merged_with_every_check(palmid, server, backup):
    wipe(server)
    server.enrol("alice", 8)
    server.enrol("robert", 3)
    done = palmid("import", backup, "--json")
    assert (done.code, done.json["added"], done.json["training_job"]) == (4, 0, None)


def test_importing_again_keeps_newer_metadata(palmid, server, backup):
    server.client.patch("/subjects/bob", json={"metadata": {"team": "lab"}})
    assert palmid("import", backup).code == 0
    assert server.client.get("/subjects/bob").json()["metadata"] == {"team": "lab"}


def test_a_restore_does_not_merge_a_namesake(palmid, server, backup):
    wipe(server)
    server.enrol("alice", 8)
    assert palmid("import", backup).code == 4
    assert [named(server, identity) for identity in (1, 2, 8)] == [None, None, "alice"]


def test_a_restore_does_not_merge_a_namesake_who_enrols_meanwhile(palmid, server, backup, monkeypatch):
    def after_a_newcomer(*arguments, original=Gallery.whoami):
        server.enrol("alice", 8)
        return original(*arguments)

    wipe(server)
    monkeypatch.setattr(Gallery, "whoami", after_a_newcomer)
    assert palmid("import", backup).code == 4
    assert [named(server, identity) for identity in (1, 8)] == [None, "alice"]


def test_a_damaged_archive_writes_nothing(palmid, server, backup):
    wipe(server)
    data = bytearray(backup.read_bytes())
    data[data.rindex(b"IDAT") + 50] ^= 1
    backup.write_bytes(data)
    failed = palmid("import", backup, "--json")
    assert (failed.code, failed.json["code"], gallery(server)) == (1, "bad_archive", {})


def test_an_archive_larger_than_a_request_goes_in_parts(palmid, server, backup, monkeypatch):
    exported = gallery(server)
    wipe(server)
    monkeypatch.setattr("palmid.files.archive.PART_BYTES", 40_000)
    with Archive(backup) as archive:
        assert [subjects for subjects, _ in archive.parts()] == [1, 2]
    assert (palmid("import", backup).code, gallery(server)) == (0, exported)


def test_a_folder_does_not_bring_back_what_was_erased(palmid, server):
    shots("staff/alice/", 1, range(3))
    shots("staff/bob/", 2, range(3))
    palmid("import", "staff")
    server.client.patch("/subjects/alice", json={"subject_id": "alicia"})
    server.client.delete("/subjects/alicia")
    sample = server.client.get("/subjects/bob").json()["palms"][0]["samples"][0]
    server.client.delete(f"/subjects/bob/samples/{sample['id']}")
    again = palmid("import", "staff", "--json")
    assert (again.code, [entry["code"] for entry in again.json["skipped"]]) == (0, ["erased"] * 4)
    assert gallery(server) == {"bob": [("", 2)]}
    assert palmid("import", "staff", "--json", "--undo-erasures").json["added"] == 4


def test_images_that_were_refused_do_not_bring_back_an_erased_subject(palmid, server):
    shots("staff/alice/left/", 1, range(2))
    shots("staff/alice/", 2, range(2))  # Her other hand, which is refused without --two-hands.
    assert palmid("import", "staff", "--json").json["added"] == 2
    server.client.delete("/subjects/alice")
    again = palmid("import", "staff", "--json")
    assert (gallery(server), [entry["code"] for entry in again.json["skipped"]]) == ({}, ["erased"] * 4)
