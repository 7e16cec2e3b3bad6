from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks import scenes
from palmid.capture import CaptureError, accept, encode_roi, inspect
from palmid.capture.borders import skin_mask
from palmid.capture.decoding import decode
from palmid.capture.grain import without_grain
from palmid.capture.locating import landmarks, networks
from palmid.capture.locating.sighting import PalmFrame
from palmid.capture.locating.valleys.search import find_hand
from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.recognizer import Recognizer
from palmid.synthetic.hand import BACKGROUND, generate_hand
from palmid.synthetic.palm import generate_palm
from tests.capture.pictures import as_bytes, photographs, refusal, resize, save, turn

Y, X = np.mgrid[:480, :640]


def same_palm(enrolled, presented):
    recognizer = Recognizer().changed([Sample(1, 1, "someone", None, Probe(enrolled).template)])
    return recognizer.verify("someone", Probe(presented)).match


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


def hand_at(joints):
    return networks.Skeleton(joints, presence=1, palm_side=1)


def room(index):
    return cv2.resize(photographs()[index], (640, 480), interpolation=cv2.INTER_AREA)


def tilted(hand, across, down):
    squash = np.array([[across, 0, 320 * (1 - across)], [0, down, 240 * (1 - down)]])
    return cv2.warpAffine(hand, squash, (640, 480), borderValue=BACKGROUND)


def side_by_side(first, second):
    """Two hands, each in a picture of any size."""
    first, second = (hand[:, len(hand) // 5 : -len(hand) // 5] for hand in (first, second))
    return np.hstack(
        [first, np.pad(second, ((len(first) - len(second), 0), (0, 0)), constant_values=BACKGROUND)]
    )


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
    "before a landscape": lambda hand: against(hand, room(0), SKIN),
    "before a face": lambda hand: against(hand, room(2), SKIN),
    "against the light": lambda hand: against(hand, 128 + room(0) / 2, (0.4, 0.35, 0.35)),
    "leaning back by 40 degrees": lambda hand: against(tilted(hand, 1, 0.77), room(0), SKIN),
    "turned aside by 30 degrees": lambda hand: against(tilted(hand, 0.87, 1), room(0), SKIN),
}


@pytest.mark.parametrize("identity", [0, 1], ids=["right", "left"])
@pytest.mark.parametrize("scene", SCENES)
def test_the_palm_is_found_upright_and_unmirrored(scene, identity):
    capture = accept(save(SCENES[scene](generate_hand(identity)), "JPEG", quality=92))
    assert capture.kind == "hand"
    assert same_palm(generate_palm(identity), capture.roi)


def test_only_a_small_palm_is_smoothed_and_so_comes_closer_to_its_skin():
    clean = resize(generate_hand(0), 0.6)
    noisy = as_bytes(clean + np.random.default_rng(0).normal(0, 8, clean.shape))
    sighting = landmarks.locate(decode(save(noisy)))
    onto = cv2.getAffineTransform(
        np.float32([(at.real - 0.5, at.imag - 0.5) for at in sighting.corners[:3]]),
        np.float32([(0, 0), (128, 0), (128, 128)]) - 0.5,
    )
    skin = cv2.warpAffine(np.float32(clean), onto, (128, 128))
    assert np.std(accept(save(noisy)).roi - skin) < 0.8 * np.std(sighting.roi - skin)
    large = save(resize(generate_hand(0), 2), "BMP")
    np.testing.assert_array_equal(accept(large).roi, landmarks.locate(decode(large)).roi)


def test_a_dim_palm_is_smoothed_without_losing_its_skin_or_its_padding():
    palm = generate_palm(0)
    dim = as_bytes(40 + (palm - palm.mean()) / 12 + np.random.default_rng(0).normal(0, 1, palm.shape))
    dim[100:] = 0
    smoothed = without_grain(dim, side=200, depth=0.5)
    likeness = [np.corrcoef(each[:100].ravel(), palm[:100].ravel())[0, 1] for each in (dim, smoothed)]
    assert likeness[1] > likeness[0] + 0.1
    assert skin_mask(smoothed, 128)[:99].all() and not smoothed[100:].any()
    assert abs(smoothed[99].mean() - smoothed[94].mean()) < 3
    np.testing.assert_array_equal(without_grain(dim, side=200, depth=2), dim)


@pytest.mark.parametrize("squash", [0, 0.2, -0.15j, 0.1 + 0.2j])
def test_a_window_undoes_the_squash_that_the_joints_show(squash):
    joints = networks.trace(decode(save(generate_hand(1))), networks.Window(320 + 240j, -260j)).joints
    square_on = hand_at(networks.squashed(joints, -landmarks._fit(hand_at(joints)).squash))
    leaning = hand_at(networks.squashed(square_on.joints, squash))
    assert landmarks._fit(leaning).squash == pytest.approx(squash, abs=1e-6)
    corners = np.array([0, 1, 1 + 1j, 1j])
    expected = networks.squashed(square_on.window().place(corners), squash)
    np.testing.assert_allclose(leaning.window(squash).place(corners), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("scene", "one"), [("before a landscape", True), ("leaning back by 40 degrees", False)]
)
def test_only_a_plain_hand_is_left_at_one_look(scene, one, monkeypatch):
    window = networks.Window(320 + 240j, -260j)
    picture = decode(save(SCENES[scene](generate_hand(1))))
    window, looks = networks.trace(picture, window).window(), []
    monkeypatch.setattr(landmarks, "trace", lambda *a, **k: looks.append(a[1]) or networks.trace(*a, **k))
    assert landmarks._settle(picture, window)
    assert (len(looks) == 1) if one else (abs(looks[-1].squash) > 0.08)


def test_hands_of_two_people_do_not_match():
    assert not same_palm(*(accept(save(generate_hand(identity))).roi for identity in (0, 2)))


def test_a_palm_in_a_mirror_is_still_a_palm():
    for identity in range(2):
        mirrored = accept(save(generate_hand(identity)[:, ::-1]))
        assert same_palm(generate_palm(identity), mirrored.roi[:, ::-1].copy())


@pytest.mark.parametrize("kind", ["auto", "hand"])
def test_two_hands_of_like_size_are_refused(kind):
    both = against(np.hstack([generate_hand(0)[:, 100:540], generate_hand(3)[:, 100:540]]), 60, SKIN)
    assert refusal(save(both), kind).reasons == ("several_hands",)


def test_of_two_hands_the_much_larger_is_used():
    both = side_by_side(generate_hand(0), resize(generate_hand(3), 0.4))
    assert same_palm(generate_palm(0), accept(save(both)).roi)


@pytest.mark.parametrize(
    ("reason", "move"),
    [
        (
            "closed_hand",
            lambda joints: np.where(np.isin(range(21), (8, 12, 16, 20)), joints[[0, 9]].mean(), joints),
        ),
        ("tilted", lambda joints: joints[9].real + 0.4 * (joints.real - joints[9].real) + 1j * joints.imag),
        ("out_of_frame", lambda joints: joints + (470 - joints[9].imag) * 1j),
    ],
)
def test_a_hand_that_is_held_wrongly_is_told_so(reason, move, monkeypatch):
    """Generated hands cannot bend, so their joints are moved instead."""
    picture = decode(save(generate_hand(0)))
    (hand,) = landmarks._hands(picture, 1, 1)
    monkeypatch.setattr(landmarks, "_hands", lambda *_: [replace(hand, joints=move(hand.joints))])
    assert [fault.code for fault in landmarks.locate(picture).faults] == [reason]


@pytest.mark.parametrize("frame", [np.s_[:], np.s_[:, 80:560]], ids=["oblong", "square"])
@pytest.mark.parametrize("scene", ["as it is", "on white", "before a face"])
@pytest.mark.parametrize("gain", [1, 0.2])
def test_a_whole_hand_is_no_roi(scene, frame, gain):
    data = save(as_bytes(gain * SCENES[scene](generate_hand(0))[frame]), "BMP")
    assert refusal(data, "roi").reasons[0] in ("not_a_palm", "too_dark")
    assert inspect(data).kind == "hand"


@pytest.mark.parametrize("kind", ["auto", "hand", "roi"])
def test_an_empty_scene_is_refused(kind):
    for index in range(3):
        error = refusal(save(room(index), "BMP"), kind)
        assert error.reasons[0] == "not_a_palm" if kind == "roi" else error.code == "no_hand"
    error = refusal(save(room(0) // 25, "BMP"), kind)
    assert "add light" in error.detail


@pytest.mark.parametrize("side", [128, 512])
def test_a_cropped_palm_never_reaches_the_networks(side, monkeypatch):
    monkeypatch.delattr(networks, "_DETECTOR")
    assert accept(save(resize(generate_palm(0), side / 128))).kind == "roi"


def test_threads_get_their_own_answers():
    files = [save(generate_hand(identity), "BMP") for identity in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = [capture.corners for capture in pool.map(accept, files)]
    assert together == [accept(file).corners for file in files]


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


@pytest.mark.parametrize("size", [1, 0.5])
def test_the_roi_of_a_hand_can_be_sent_again(size):
    roi = accept(save(resize(generate_hand(0), size))).roi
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hands-coep", "hands-casia"])
def test_a_cut_by_landmarks_matches_another_shot_cut_by_valleys(real_palms, name):
    """Galleries hold ROIs from before there were landmarks, and the pictures are gone."""
    for palm in sorted((real_palms / name).iterdir())[:20]:
        first, *_, last = (decode(path.read_bytes()) for path in sorted(palm.iterdir()))
        hand = find_hand(first.pixels)
        assert same_palm(
            PalmFrame.between(hand.left, hand.right).sighting(first).roi, landmarks.locate(last).roi
        ), palm.name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hands-11k", "hands-phone"])
def test_real_hands_before_a_camera_match_their_next_shot(real_palms, name):
    misses = 0
    for palm in sorted((real_palms / name).iterdir())[:20]:
        first, second = (accept(path.read_bytes()) for path in sorted(palm.iterdir())[:2])
        assert first.kind == second.kind == "hand"
        misses += not same_palm(first.roi, second.roi)
    assert misses <= 1


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "reason"), [("auto", "back_of_hand"), ("roi", "not_a_palm")])
def test_real_backs_are_refused(real_palms, kind, reason):
    qualities = [inspect(path.read_bytes(), kind).quality for path in (real_palms / "backs").glob("*/*")]
    assert np.mean([reason in [each.code for each in quality.reasons] for quality in qualities]) >= 0.95


@pytest.mark.slow
def test_real_hands_before_a_face_match_on_a_webcam(real_palms):
    random, face, matches = np.random.default_rng(0), np.float32(room(2)[..., ::-1]), 0
    for palm in sorted((real_palms / "hands-11k").iterdir())[:20]:
        hands = map(scenes.cut_out, sorted(palm.iterdir())[:2])
        files = [scenes.photograph(hand, face, scenes.CAMERAS["webcam"], random) for hand in hands]
        with suppress(CaptureError):
            rois = [accept(file).roi for file in files]
            matches += same_palm(*(accept(encode_roi(roi), "roi").roi for roi in rois))
    assert matches >= 15  # From a single enrolled shot.


@pytest.mark.slow
def test_a_close_hand_on_black_is_not_taken_for_a_padded_roi(real_palms):
    for path in sorted((real_palms / "hands-11k").glob("*/*"))[::8]:
        hand = scenes.cut_out(path)
        left, top, width, height = cv2.boundingRect(np.uint8(hand[..., 3] > 0.5))
        close = hand[top + height // 8 : top + height * 4 // 5, left : left + width, 2::-1]
        assert inspect(save(as_bytes(0.7 * close + 12), "BMP")).kind == "hand", path.name
