import cv2
import numpy as np
import pytest
from PIL import Image

from palmid.capture import accept, encode_roi
from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.recognizer import Recognizer
from palmid.synthetic.hand import BACKGROUND, generate_hand
from palmid.synthetic.palm import generate_palm
from tests.capture.pictures import as_bytes, refusal, resize, save, turn

Y, X = np.mgrid[:480, :640]


def same_palm(enrolled, presented):
    recognizer = Recognizer().changed([Sample(1, 1, "someone", None, Probe(enrolled).template)])
    return recognizer.verify(Probe(presented), "someone").match


def against(hand, background, tint=1.0):
    """Put the hand before another background, in colour if `tint` has three parts."""
    cover = np.clip((hand - (BACKGROUND + 15.0)) / 30, 0, 1)[..., None]
    return as_bytes(cover * hand[..., None] * tint + (1 - cover) * background).squeeze()


def shadow(hand):
    cast = cv2.GaussianBlur(np.roll(hand > 2 * BACKGROUND, (9, 7), (0, 1)).astype(float), (0, 0), 6)
    return (235 - 110 * cast)[..., None]


def with_pegs(hand):
    pegged = hand.copy()
    for x in range(200, 460, 45):
        cv2.circle(pegged, (x, 125), 11, 220, cv2.FILLED)
    return pegged


SKIN = (1.2, 0.9, 0.75)
SCENES = {
    "as it is": lambda hand: hand,
    **{f"turned by {angle}": lambda hand, angle=angle: turn(hand, angle) for angle in (37, 90, 163, 251)},
    "turned, with white corners": lambda hand: turn(hand, 45, 255),
    "turned, with grey corners": lambda hand: turn(hand, 310, 128),
    "halved": lambda hand: resize(hand, 0.5),
    "doubled": lambda hand: resize(hand, 2),
    "without fingertips or wrist": lambda hand: hand[140:400],
    "in a square frame": lambda hand: hand[:, 80:560],
    "in uneven light": lambda hand: as_bytes(hand * np.exp((X - 320) / 400 - (Y / 700) ** 2)),
    "in haze": lambda hand: as_bytes(hand * 0.3 + 110),
    "among pegs": with_pegs,
    "with a bright sleeve": lambda hand: np.where(Y > 410, np.uint8(240), hand),
    "on white": lambda hand: against(hand, 245),
    "on white, casting a shadow": lambda hand: against(hand, shadow(hand), SKIN),
    "on a blue as bright as the skin": lambda hand: against(hand, np.array([90, 150, 220]), SKIN),
}


@pytest.mark.parametrize("identity", [0, 1], ids=["right", "left"])
@pytest.mark.parametrize("scene", SCENES)
def test_the_palm_is_found_upright_and_unmirrored(scene, identity):
    capture = accept(save(SCENES[scene](generate_hand(identity)), "JPEG", quality=92))
    assert capture.kind == "hand"
    assert same_palm(generate_palm(identity), capture.roi)


def test_hands_of_two_people_do_not_match():
    assert not same_palm(*(accept(save(generate_hand(identity))).roi for identity in (0, 2)))


def test_generated_hands_repeat_and_vary():
    assert generate_hand(4, 1).shape == (480, 640)
    np.testing.assert_array_equal(generate_hand(4, 1), generate_hand(4, 1))
    assert not np.array_equal(generate_hand(4, 1), generate_hand(4, 2))


def test_corners_lie_round_the_roi_in_the_full_size_picture():
    picture = resize(generate_hand(2), 4)
    capture = accept(save(picture, "JPEG", quality=95))
    square = np.float32([(0, 0), (512, 0), (512, 512), (0, 512)])
    cut = cv2.warpPerspective(
        picture, cv2.getPerspectiveTransform(np.float32(capture.corners), square), (512, 512)
    )
    assert capture.size == (2560, 1920)
    assert np.abs(resize(cut, 0.25) - capture.roi.astype(float)).mean() < 1


def test_the_roi_of_a_hand_can_be_sent_again():
    roi = accept(save(generate_hand(5))).roi
    again = accept(encode_roi(roi))
    assert again.kind == "roi"
    np.testing.assert_array_equal(again.roi, roi)


@pytest.mark.parametrize("frame", [np.s_[:], np.s_[:, 80:560]], ids=["oblong", "square"])
@pytest.mark.parametrize("identity", range(4))
def test_a_hand_without_fingers_is_never_taken_for_an_roi(identity, frame):
    fist = cv2.morphologyEx(generate_hand(identity), cv2.MORPH_OPEN, np.ones((61, 61), np.uint8))
    error = refusal(save(fist[frame]))
    assert error.code == "no_hand" and "background" in error.detail


def test_no_hand_is_invented_on_request():
    assert refusal(save(generate_palm(0)), "hand").code == "no_hand"
    assert refusal(save(np.full((480, 640), 90, np.uint8)), "hand").code == "no_hand"


def test_a_distant_hand_is_too_small():
    assert "too_small" in refusal(save(resize(generate_hand(0), 0.3))).reasons


@pytest.mark.parametrize("name", ["hands-nir", "hands-polyu", "hands-coep", "hands-casia"])
def test_real_hands_match_another_shot_turned_and_halved(real_palms, name):
    random, misses = np.random.default_rng(0), 0
    for palm in sorted((real_palms / name).iterdir())[:20]:
        first, *_, last = sorted(palm.iterdir())
        with Image.open(last) as image:
            altered = resize(turn(np.asarray(image), random.uniform(0, 360)), 0.5)
        enrolled, presented = accept(first.read_bytes()), accept(save(altered, "BMP"))
        assert enrolled.kind == presented.kind == "hand"
        misses += not same_palm(enrolled.roi, presented.roi)
    assert misses <= 2
