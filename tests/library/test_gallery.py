"""One suite for `palmid.open` and `palmid.connect`."""

import base64
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import palmid
from palmid.api.main import create_app
from palmid.settings import Settings, sqlite_url
from palmid.synthetic.palm import generate_palm
from tests.live import palm_png
from tests.replicas import shots, sqlite_only

DARK = b"P5 128 128 255 " + bytes(128 * 128)


def refusal(call, *arguments, **options):
    with pytest.raises(palmid.RefusalError) as caught:
        call(*arguments, **options)
    return caught.value


def test_palms_are_enrolled_identified_and_verified(gallery):
    metadata = {"team": "nuit é", "floors": [1, None]}
    assert gallery.enroll("alice", shots(1, 0, 1), hand="left", metadata=metadata).added == 2
    assert gallery.enroll("alice", palm_png(1, 0)).added == 0
    gallery.enroll("bob", shots(2, 0, 1))
    found, stranger = gallery.identify(palm_png(1, 5), top_k=1), gallery.identify([palm_png(3)])
    assert (bool(found), found.subject_id, found.metadata) == (True, "alice", metadata)
    assert [(one.subject_id, one.hand) for one in found.candidates] == [("alice", "left")]
    assert (bool(stranger), stranger.decision, stranger.subject_id) == (False, "no_match", None)
    assert gallery.verify("alice", palm_png(1, 5))
    assert not gallery.verify("alice", palm_png(2, 5))
    entries = list(gallery.audit(actor=gallery.whoami().name))
    assert [(entry.action, entry.subject_id, entry.outcome) for entry in entries[:4]] == [
        ("verify", "alice", "no_match"),
        ("verify", "alice", "match"),
        ("identify", None, "no_match"),
        ("identify", "alice", "match"),
    ]
    assert len({entry.request_id for entry in entries}) == len(entries)


@sqlite_only
def test_several_frames_are_one_presentation(gallery):
    gallery.enroll("alice", shots(1, 0, 1))
    gallery.enroll("bob", shots(2, 0, 1))
    stack = np.stack([generate_palm(identity=1, shot=shot) for shot in (4, 5)])
    for frames in (stack, iter(shots(1, 4, 5)), [DARK, b"no picture", palm_png(1, 5)]):
        assert gallery.identify(frames).subject_id == "alice"
    assert gallery.verify("alice", [DARK, palm_png(1, 5)])
    assert not gallery.verify("bob", stack)
    assert not gallery.identify([palm_png(1, 5), palm_png(2, 5)])
    assert len(list(gallery.audit(action="identify"))) == 4
    assert refusal(gallery.identify, shots(1, *range(6))).code == "invalid_request"
    unusable = refusal(gallery.identify, [DARK, b"no picture"], kind="roi")
    assert (unusable.code, unusable.image) == ("poor_quality", 0)


@sqlite_only
def test_the_guards_refuse_and_store_nothing(gallery):
    gallery.enroll("alice", shots(1, 0, 1))
    before = list(gallery.subjects())
    for code, image, call, *arguments in (
        ("duplicate_palm", 0, gallery.enroll, "twin", shots(1, 2)),
        ("palm_mismatch", 2, gallery.enroll, "bob", shots(2, 0, 1) + shots(3, 0)),
        ("unreadable_image", 1, gallery.enroll, "bob", [palm_png(2), palm_png(2, 1)[:200]]),
        ("invalid_request", None, gallery.enroll, "bob", []),
        ("invalid_request", None, gallery.enroll, "b\udcffb", shots(2, 0)),
        ("invalid_request", None, gallery.identify, []),
        ("invalid_request", None, gallery.delete_subject, "alice/samples/1"),
        ("invalid_request", None, gallery.delete_sample, "alice", "../.."),
        ("invalid_request", None, gallery.create_key, "door", ["everything"]),
        ("unknown_subject", None, gallery.verify, "bob", palm_png(2)),
        ("unknown_sample", None, gallery.sample_image, "alice", 99),
        ("unknown_job", None, gallery.job, 99),
        ("unknown_key", None, gallery.revoke_key, 99),
        ("no_model", None, gallery.model),
    ):
        refused = refusal(call, *arguments)
        assert (refused.code, refused.image) == (code, image)
    assert list(gallery.subjects()) == before
    assert [entry.subject_id for entry in gallery.audit(outcome="duplicate_palm")] == ["twin"]
    assert refusal(lambda: list(gallery.audit(subject="alice"))).code == "invalid_request"
    assert refusal(gallery.train, subspaces=0).detail.startswith("subspaces: ")

    poor = refusal(gallery.identify, DARK, kind="roi")
    assert (poor.code, poor.reasons[0]) == ("poor_quality", "too_dark")
    copy = pickle.loads(pickle.dumps(poor))
    assert (vars(copy), str(copy)) == (vars(poor), poor.detail)


@sqlite_only
def test_subjects_are_listed_changed_exported_and_erased(gallery, monkeypatch, tmp_path):
    monkeypatch.setattr("palmid.library.gallery.MAX_LIMIT", 2)
    names = ["50% é?#", "b {id}", "c"]
    first, *_ = (gallery.enroll(name, shots(number, 0, 1)) for number, name in enumerate(names))
    assert [subject.subject_id for subject in gallery.subjects()] == names
    assert [subject.subject_id for subject in gallery.subjects("%")] == names[:1]
    assert gallery.update_subject(names[0], metadata={"a": 1}) == gallery.subject(names[0])
    assert gallery.subject(names[0]).metadata == {"a": 1}
    roi = base64.b64decode(gallery.inspect(palm_png(0, 0)).roi)
    assert gallery.sample_image(names[0], first.sample_ids[0]) == roi
    assert gallery.export(tmp_path / "all.zip") == 3

    gallery.delete_sample(names[0], first.sample_ids[0])
    assert [sample.id for sample in gallery.subject(names[0]).palms[0].samples] == first.sample_ids[1:]
    gallery.delete_subject(names[1])
    assert refusal(gallery.subject, names[1]).code == "unknown_subject"
    assert not gallery.identify(palm_png(1, 0))


@sqlite_only
def test_keys_and_jobs(gallery):
    key = gallery.create_key("door", ["identify"])
    assert [(one.id, one.scopes) for one in gallery.keys()] == [(key.id, ["identify"])]  # noqa: SIM118
    gallery.revoke_key(key.id)
    assert list(gallery.keys()) == []
    job = gallery.start_training(subspaces=7)
    assert (job.status, job.recipe["subspaces"]) == ("queued", 7)
    assert list(gallery.jobs()) == [job] == [gallery.job(job.id)]


@sqlite_only
@pytest.mark.slow
def test_training_gives_votes(reach):
    gallery = reach(train=True, retrain_delay_seconds=3600)
    gallery.enroll("alice", shots(1, 0, 1))
    job = gallery.train(subspaces=7)
    found = gallery.identify(palm_png(1, 5), per_subspace=True)
    assert job.model_version == gallery.model().version == found.model.version
    assert found.candidates[0].votes == len(found.ballots) == 7


@sqlite_only
def test_comparing_is_verifying_against_one_sample_and_stores_nothing(gallery):
    same, different = (gallery.compare(palm_png(identity, 1), palm_png(1, 0)) for identity in (1, 2))
    assert (same.decision, different.decision) == ("match", "no_match")
    assert same == palmid.compare(palm_png(1, 1), palm_png(1, 0))
    assert (list(gallery.audit()), list(gallery.subjects())) == ([], [])
    assert refusal(gallery.compare, palm_png(1), DARK, kind="roi").image == 1
    gallery.enroll("alice", palm_png(1, 0))
    verified = gallery.verify("alice", palm_png(1, 1))
    assert (verified.score, verified.threshold) == (same.score, same.threshold)


@sqlite_only
def test_threads_share_a_gallery_and_one_palm_gets_one_id(gallery):
    def enrolled(shot):
        try:
            return gallery.enroll(f"person {shot}", palm_png(1, shot)).added
        except palmid.RefusalError as refused:
            return refused.code

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(enrolled, range(3)), key=str) == [1, "duplicate_palm", "duplicate_palm"]


@sqlite_only
def test_a_closed_gallery_says_so(gallery):
    gallery.close()
    with pytest.raises(RuntimeError, match="closed"):
        gallery.whoami()


def test_every_route_has_a_method(tmp_path):
    app = create_app(Settings(database_url=sqlite_url(tmp_path / "gallery.db")))
    app.state.gate.service.database.close()
    routes = {
        f"{method.upper()} {path}"
        for path, operations in app.openapi()["paths"].items()
        for method, operation in operations.items()
        if "monitoring" not in operation["tags"]
    }
    source = Path(palmid.library.gallery.__file__).read_text()
    assert routes == set(re.findall(r'"([A-Z]+ /\S+)"', source))
