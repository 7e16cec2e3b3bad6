import json
import random
import unicodedata
from urllib.parse import quote

import numpy as np
import pytest

from palmid.capture import decode_roi
from palmid.files.archive import Archive, ArchiveError
from palmid.services import export
from palmid.storage import directory, subjects
from palmid.storage.records import NewPalm, NewSample, NewSubject
from tests.live import palm_png
from tests.replicas import as_text, eventually, fault, shots, sqlite_only

IDS = [
    "Zoë",
    "张 伟",
    "a [b] (c)",
    "100%",
    "%2F",
    "a@b.c",
    "007",
    "7",
    "a?b#c",
    "a\\b",
    "می\u200cرود",
    "...",
    "a+b",
]


def test_any_id_that_enrols_can_be_read_and_deleted(site):
    for identity, name in enumerate(IDS):
        site.enrol(unicodedata.normalize("NFD", name), identity)
    assert site.who(0) == "Zoë"
    for name in IDS:
        path = f"/subjects/{quote(name, safe='')}"
        assert site.get(path)["subject_id"] == name
        assert site.client.delete(path).status_code == 204
        assert fault(site.client.get(path)) == (404, "unknown_subject")
    for name in (
        "",
        ".",
        "..",
        "a/b",
        " a",
        "a\n",
        "a\0b",
        "a\u202eb",
        "a\u200d",
        "\u3164",
        "a\ufe0f",
        "x" * 129,
        7,
    ):
        reply = site.client.post("/enroll", json={"subject_id": name, "images": [as_text(palm_png(1))]})
        assert fault(reply) == (422, "invalid_request"), name


def test_listing_pages_and_searches(site):
    for identity, name in enumerate(["Émile", "emma", "bob", "50%", "carl"]):
        site.enrol(name, identity)
    page, seen = {"next": ""}, []
    while page["next"] is not None:
        page = site.get("/subjects", limit=2, cursor=page["next"])
        assert page["total"] == 5
        seen += [subject["subject_id"] for subject in page["items"]]
    assert sorted(seen) == ["50%", "bob", "carl", "emma", "Émile"]
    for query, expected in (("éMI", ["Émile"]), ("%", ["50%"]), ("_", [])):
        page = site.get("/subjects", query=query)
        assert ([subject["subject_id"] for subject in page["items"]], page["total"]) == (
            expected,
            len(expected),
        )


def test_metadata_is_kept_exactly_and_bounded(site):
    metadata = {"z": [1, 2.5, None, {"nul": "\0"}], "é": 10**30}
    site.enrol("alice", 1, metadata=json.dumps(metadata))
    site.enrol("alice", 1)
    assert site.get("/subjects/alice")["metadata"] == metadata
    assert site.client.patch("/subjects/alice", json={"metadata": {"b": 1}}).json()["metadata"] == {"b": 1}
    deep = '{"a":' * 9 + "1" + "}" * 9
    for bad in (deep, "[" * 5000, json.dumps({"a": "x" * 20_000}), '{"a": NaN}', '{"a": 1e999}', "[]", "{"):
        assert fault(site.offer("alice", shots(1, 0), metadata=bad)) == (422, "invalid_request"), bad[:20]
    assert fault(site.client.patch("/subjects/bob", json={"metadata": {}})) == (404, "unknown_subject")


def test_samples_are_lossless_and_a_subject_goes_with_the_last(site):
    first, second = site.enrol("alice", 1)["sample_ids"]
    site.enrol("bob", 2)
    stored = site.client.get(f"/subjects/alice/samples/{first}/image").content
    assert np.array_equal(decode_roi(stored), decode_roi(palm_png(1, 0)))
    assert fault(site.client.delete(f"/subjects/bob/samples/{first}")) == (404, "unknown_sample")
    site.client.delete(f"/subjects/alice/samples/{first}").raise_for_status()
    assert site.who(1) == "alice"
    site.client.delete(f"/subjects/alice/samples/{second}").raise_for_status()
    assert site.who(1) is None
    assert site.get("/subjects")["total"] == 1


def files(folder):
    return b"".join(file.read_bytes() for file in folder.glob("gallery.db*") if file.suffix != ".db-shm")


@sqlite_only
def test_erased_bytes_leave_the_files_even_past_a_reader(site, tmp_path):
    site.enrol("alice", 1, metadata='{"note": "a private remark"}')
    site.enrol("bob", 2)
    (template, png), *_ = site.sql(
        "SELECT template, png FROM samples JOIN rois ON id = sample_id ORDER BY id"
    )
    traces = [template[-32:], png[-64:-32], b"a private remark"]
    assert all(trace in files(tmp_path) for trace in traces)
    with site.service.database.read() as reader:
        directory.count(reader)
        site.client.delete("/subjects/alice").raise_for_status()
    eventually(lambda: not any(trace in files(tmp_path) for trace in traces))


@sqlite_only
def test_no_trace_of_a_deleted_row_survives_the_reshuffling_of_pages(site, tmp_path):
    dice, database = random.Random(0), site.service.database
    site.service._upkeep.stop()  # These rows are no palms.
    marks = {f"s{dice.random()}": dice.randbytes(8).hex() for _ in range(600)}
    with database.write() as connection:
        for name, mark in marks.items():
            subject = NewSubject(name, {"note": mark * dice.randint(1, 20)})
            png, template = (mark.encode() * dice.randint(*size) for size in ((100, 900), (300, 301)))
            subjects.add(connection, [subject], [NewPalm(name, [NewSample(b"", png, 1, template)])])
    erased = dice.sample(sorted(marks), 450)
    with database.write(erasing=True) as connection:
        for name in erased:
            subject = subjects.find(connection, name)
            subjects.remove_samples(connection, subject, [subject.palms[0].samples[0].id])
    data = files(tmp_path).replace(b"\0", b"")
    assert {name for name, mark in marks.items() if mark.encode() in data} == set(marks) - set(erased)


def test_an_export_has_everything_as_of_one_moment(site, tmp_path, monkeypatch):
    site.enrol("alice", 1, hand="left", metadata='{"a": 1}')
    site.enrol("alice", 2, new_palm="true")
    site.enrol("bob", 3)
    site.client.post("/train", json={"subspaces": 9})
    site.work()

    def delete_bob_midway(*arguments, original=export.samples.pngs):
        site.client.delete("/subjects/bob")
        return original(*arguments)

    monkeypatch.setattr(export, "PAGE", 1)
    monkeypatch.setattr(export.samples, "pngs", delete_bob_midway)
    path = tmp_path / "export.zip"
    path.write_bytes(site.client.get("/export").content)
    assert site.who(3) is None
    with Archive(path) as archive:
        alice, bob = archive
        assert archive.manifest.recipe["subspaces"] == 9
    assert (alice.details["metadata"], [palm.hand for palm in alice.palms]) == ({"a": 1}, ["left", None])
    assert [sample.png for sample in bob.palms[0].samples] == shots(3, 0, 1)

    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ArchiveError):
        Archive(path)
