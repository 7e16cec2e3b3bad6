import base64

import numpy as np

from palmid.capture import decode_roi, encode_roi
from tests.live import palm_png
from tests.replicas import as_text, fault, shots

BLANK = encode_roi(np.full((128, 128), 120, np.uint8))


def test_palms_match_before_the_first_model_and_get_votes_after_it(site):
    assert site.send("/identify", palm_png(1)).json()["decision"] == "no_match"
    site.enrol("alice", 1, hand="Left")
    site.enrol("bob", 2)
    early = site.send("/identify", palm_png(1, 5)).json()
    assert (early["subject_id"], early["model"], early["subspaces"]) == ("alice", None, 0)
    assert fault(site.client.get("/model")) == (404, "no_model")

    site.work()
    answer = site.send("/identify", palm_png(1, 5), per_subspace="true").json()
    assert answer["model"] == {"version": 1, "method": "rss"}
    assert answer["score"] >= answer["threshold"]
    assert [(c["subject_id"], c["hand"]) for c in answer["candidates"]] == [("alice", "left"), ("bob", None)]
    ballots = [ballot["subject_id"] for ballot in answer["ballots"]]
    assert len(ballots) == answer["subspaces"]
    assert ballots.count("alice") == answer["candidates"][0]["votes"]

    stranger = site.send("/identify", palm_png(3), top_k=1).json()
    assert (stranger["decision"], stranger["subject_id"], len(stranger["candidates"])) == (
        "no_match",
        None,
        1,
    )
    assert "ballots" not in stranger


def test_json_gives_what_a_form_gives(site):
    image = palm_png(1, 5)
    body = {"subject_id": "alice", "images": [as_text(shot) for shot in shots(1, 0, 1)], "metadata": {"a": 1}}
    assert site.client.post("/enroll", json=body).status_code == 201
    expected = site.send("/identify", image).json()
    assert expected["subject_id"] == "alice"
    for text in (
        as_text(image),
        base64.encodebytes(image).decode(),
        base64.urlsafe_b64encode(image).decode().rstrip("="),
        f"data:image/png;base64,{as_text(image)}",
    ):
        assert site.client.post("/identify", json={"image": text}).json() == expected


def test_verify_and_inspect(site):
    site.enrol("alice", 1)
    assert site.send("/verify", palm_png(1, 5), subject_id="alice").json()["decision"] == "match"
    impostor = site.send("/verify", palm_png(2), subject_id="alice").json()
    assert impostor["decision"] == "no_match"
    assert impostor["score"] < impostor["threshold"]
    assert fault(site.send("/verify", palm_png(1), subject_id="nobody")) == (404, "unknown_subject")

    good, blank = site.send("/inspect", palm_png(1)).json(), site.send("/inspect", BLANK, kind="roi").json()
    assert good["acceptable"]
    assert np.array_equal(decode_roi(base64.b64decode(good["roi"])), decode_roi(palm_png(1)))
    assert not blank["acceptable"]
    refusal = site.send("/identify", BLANK, kind="roi").json()
    assert refusal["reasons"] == [reason["code"] for reason in blank["quality"]["reasons"]]


def test_a_refused_enrolment_names_the_image_and_stores_nothing(site):
    for bad, expected in (
        (palm_png(1, 2)[:500], (422, "unreadable_image")),
        (BLANK, (422, "poor_quality")),
        (palm_png(2), (409, "palm_mismatch")),
    ):
        reply = site.offer("alice", [*shots(1, 0, 1), bad], kind="roi")
        assert (fault(reply), reply.json()["image"]) == (expected, 2)
    assert site.get("/subjects") == {"items": [], "next": None, "total": 0}
    assert site.sql("SELECT count(*) FROM rois") == [(0,)]


def test_the_same_image_adds_nothing_and_a_palm_is_capped(site):
    first = site.offer("alice", shots(1, 0, 1, 0)).json()
    assert (first["added"], first["sample_ids"]) == (2, [1, 2, 1])
    again = site.offer("alice", shots(1, 1, 0), new_palm="true")
    assert (again.status_code, again.json()) == (201, first | {"added": 0, "sample_ids": [2, 1]})
    assert site.offer("alice", shots(1, *range(20))).json()["added"] == 18
    assert fault(site.offer("alice", shots(1, 20))) == (409, "palm_full")
    assert fault(site.offer("bob", shots(2, *range(21)))) == (422, "invalid_request")


def test_people_are_neither_merged_nor_doubled(site):
    site.enrol("alice", 1)
    duplicate = site.offer("bob", shots(1, 3))
    assert fault(duplicate) == (409, "duplicate_palm")
    assert "alice" in duplicate.text
    assert fault(site.offer("alice", shots(2, 0))) == (409, "palm_mismatch")

    site.enrol("alice", 2, new_palm="true", hand="right")
    assert [palm["hand"] for palm in site.get("/subjects/alice")["palms"]] == [None, "right"]
    assert site.who(1) == site.who(2) == "alice"
    assert fault(site.offer("alice", shots(3, 0), new_palm="true")) == (409, "too_many_palms")
    assert site.offer("bob", shots(1, 3), force="true").status_code == 201
