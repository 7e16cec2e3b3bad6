"""Several frames of one presentation, and a reader that marks every palm."""

import base64

import pytest

from palmid.capture import encode_roi
from palmid.synthetic.palm import generate_palm
from tests.live import palm_png
from tests.marks import Reader
from tests.replicas import sqlite_only

pytestmark = sqlite_only


def frames(*images):
    return [("images", image) for image in images]


@pytest.fixture
def door(site):
    site.enrol("alice", 1)
    site.enrol("bob", 2)
    return site.client


def test_unusable_frames_are_passed_over_and_the_rest_are_one_attempt(door):
    shown = frames(b"junk", palm_png(1, 5), palm_png(1, 6))
    assert door.post("/identify", files=shown).json()["subject_id"] == "alice"
    as_json = {"subject_id": "alice", "images": [base64.b64encode(image).decode() for _, image in shown]}
    assert door.post("/verify", json=as_json).json()["decision"] == "match"
    actions = [entry["action"] for entry in door.get("/audit").json()["items"]]
    assert (actions.count("identify"), actions.count("verify")) == (1, 1)


def test_frames_of_two_people_name_nobody(door):
    shown = frames(palm_png(1, 5), palm_png(2, 5))
    assert (
        door.post("/identify", files=shown).json().items()
        >= {"subject_id": None, "reason": "ambiguous"}.items()
    )
    assert door.post("/verify", data={"subject_id": "alice"}, files=shown).json()["reason"] == "ambiguous"


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (frames(b"junk", b"more junk"), "unreadable_image"),
        (frames(*[palm_png(1)] * 6), "invalid_request"),
        ([("image", palm_png(1)), *frames(palm_png(1))], "invalid_request"),
        ([("kind", (None, "roi"))], "invalid_request"),
    ],
)
def test_faulty_presentations_are_refused(site, files, code):
    assert site.client.post("/identify", files=files).json()["code"] == code


def test_a_dirty_reader_is_blamed_by_name(site):
    def shot(palm, number):
        return encode_roi(Reader("film")(generate_palm(palm, number)))

    key = site.new_key("identify", "enroll")
    reader = {"headers": {"Authorization": f"Bearer {key['key']}"}}

    def send(path, *files, **fields):
        return site.client.post(path, data=fields, files=frames(*files), **reader).json()

    for name, palm in (("alice", 1), ("bob", 2)):
        assert send("/enroll", shot(palm, 0), shot(palm, 1), subject_id=name)["added"] == 2
    assert send("/identify", shot(1, 5))["subject_id"] == "alice"
    for refusal in (
        send("/identify", shot(4, 0)),
        send("/verify", shot(4, 0), subject_id="bob"),
        send("/verify", shot(4, 0), subject_id="nobody"),  # Or the refusal would tell who is enrolled.
        send("/enroll", shot(4, 0), subject_id="bob"),
    ):
        assert (refusal["code"], refusal["reasons"]) == ("poor_quality", ["reader_pattern"])
        assert "clean the glass" in refusal["detail"]
    metrics = site.client.get("/metrics").text
    for outcome, count in (("read", 1), ("refused", 4)):
        assert f'palmid_reader_pattern_total{{key="{key["name"]}",outcome="{outcome}"}} {count}.0' in metrics

    site.change("alice", suspended=True)  # She must now look like the stranger, unless to `explain`.
    assert send("/identify", shot(1, 5)) == send("/identify", shot(4, 0))
    assert site.send("/identify", shot(1, 5)).json()["reason"] == "suspended"
