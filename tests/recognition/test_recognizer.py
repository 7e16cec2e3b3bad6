from dataclasses import replace

import cv2
import numpy as np
import pytest

from palmid.recognition.decision import Policy, stands_out, threshold
from palmid.recognition.model import Model
from palmid.recognition.recognizer import Recognizer, warm_up
from palmid.recognition.search import compare
from tests.recognition.support import as_is, enrolled, probe, sample, trained

STRANGERS = range(1000, 1030)


@pytest.fixture(scope="module")
def site():
    return trained(enrolled(30))


def moved(x=0, y=0, degrees=0, scale=1.0):
    matrix = cv2.getRotationMatrix2D((63.5, 63.5), degrees, scale) + np.array([[0, 0, x], [0, 0, y]])
    return lambda roi: cv2.warpAffine(roi, matrix, (128, 128))


def test_an_empty_gallery_names_nobody():
    warm_up()
    answer = Recognizer().identify(probe(0))
    assert (answer.subject_id, answer.score, answer.candidates, answer.subspaces) == (None, None, [], 0)


@pytest.mark.parametrize("recipe", [None, {}, {"method": "s2dldp"}, {"features": "pixels"}])
@pytest.mark.parametrize(("palms", "shots"), [(1, 1), (15, 3)])
def test_the_enrolled_are_named_and_strangers_are_not(recipe, palms, shots):
    recognizer = enrolled(palms, shots)
    recognizer = recognizer if recipe is None else trained(recognizer, **recipe)
    noisy = probe(0, 0, lambda roi: cv2.GaussianBlur(roi, (0, 0), 0.8))
    assert recognizer.identify(noisy).subject_id == "subject-0"
    assert {recognizer.identify(probe(palm)).subject_id for palm in STRANGERS} == {None}


def test_votes_are_counted_ballots(site):
    answer = site.identify(probe(7), top_k=20)
    ballots = [subject for subject, _ in answer.ballots()]
    assert answer.subject_id == "subject-7"
    assert len(ballots) == answer.subspaces == 500
    assert len({candidate.subject_id for candidate in answer.candidates}) == 20
    assert [c.votes for c in answer.candidates] == [ballots.count(c.subject_id) for c in answer.candidates]
    assert answer.candidates[0].votes > 250


def test_the_papers_mode_polls_everything_and_follows_changes():
    recognizer = trained(enrolled(20, 3), features="pixels").changed([sample(50)], [sample(0).id])
    answer = recognizer.identify(probe(50, 0))
    assert (answer.subject_id, answer.samples_polled, answer.candidates[0].votes) == ("subject-50", 60, 500)
    votes = [candidate.votes for candidate in recognizer.identify(probe(999)).candidates]
    assert votes == sorted(votes, reverse=True)


@pytest.mark.parametrize(
    "device", [moved(x=40), moved(x=-24, y=28), moved(degrees=14), moved(scale=1.18), moved(scale=0.85)]
)
def test_a_badly_placed_palm_is_found(site, device):
    assert site.identify(probe(4, 0, device)).subject_id == "subject-4"


def test_a_palm_matches_once_enrolled_and_never_once_deleted(site):
    recognizer = enrolled(3).with_model(site.model).changed([sample(77), sample(77, 1)])
    assert recognizer.identify(probe(77)).subject_id == "subject-77"
    recognizer = recognizer.changed(removed=[sample(77).id, sample(77, 1).id])
    assert "subject-77" not in [c.subject_id for c in recognizer.identify(probe(77)).candidates]
    assert recognizer.verify("subject-77", probe(77)) is None


def test_one_palm_under_two_ids_names_neither_however_many_samples_one_has():
    twin = replace(sample(0, 30), palm_id=-1, subject_id="twin")
    answer = enrolled(1, shots=20).changed([twin]).identify(probe(0, 31), top_k=1)
    assert answer.score > answer.threshold
    assert answer.subject_id is None


@pytest.mark.parametrize("features", ["lines", "pixels"])
@pytest.mark.parametrize("device", [moved(), moved(degrees=6, scale=1.08)])
def test_one_palm_under_two_ids_names_neither_in_either_mode(features, device):
    twins = [replace(sample(palm, 1), palm_id=-1 - palm, subject_id=f"twin-{palm}") for palm in range(6)]
    recognizer = trained(enrolled(40, shots=1).changed(twins), features=features)
    for palm in range(6):
        capture = probe(palm, device=device)
        low, high = sorted(recognizer.verify(f"{n}-{palm}", capture).score for n in ("subject", "twin"))
        assert recognizer.identify(capture).subject_id is None or high > 1.3 * low


def test_either_hand_names_its_subject():
    hands = [replace(sample(palm, subject="ana"), hand=hand) for palm, hand in enumerate(["right", "left"])]
    recognizer = Recognizer().changed(hands)
    assert [recognizer.identify(probe(palm)).candidates[0].hand for palm in (0, 1)] == ["right", "left"]
    assert [recognizer.verify("ana", probe(palm)).match for palm in (0, 1, 2)] == [True, True, False]


@pytest.mark.parametrize(("width", "shade", "noise"), [(2, 0, 0), (16, 0, 0), (10, 255, 0), (10, 200, 2)])
def test_a_shared_border_does_not_make_strangers_agree(width, shade, noise):
    def device(roi):
        framed = np.random.default_rng(int(roi.sum())).normal(shade, noise, roi.shape).astype(np.uint8)
        framed[width:-width, width:-width] = roi[width:-width, width:-width]
        return framed

    def likeness(recognizer, device):
        samples = list(recognizer.gallery)
        found = [compare(probe(palm, device=device), samples).testimony for palm in STRANGERS[:12]]
        return np.mean([(each.lines, each.witnesses.mean(axis=1)) for each in found], axis=(0, 2))

    framed = enrolled(10, device=device)
    assert (likeness(framed, device) < likeness(enrolled(10), as_is) + np.array([0.005, 0.02])).all()
    assert framed.identify(probe(3, device=device)).subject_id == "subject-3"


@pytest.mark.parametrize("recipe", [None, {}, {"features": "pixels"}])
def test_the_length_of_the_list_changes_no_answer(recipe):
    recognizer = enrolled(30) if recipe is None else trained(enrolled(30), **recipe)
    for capture in (probe(3), probe(4, device=moved(x=30, degrees=12)), probe(1000)):
        short, usual, long = (recognizer.identify(capture, top_k=count) for count in (1, 5, 20))
        assert len({(a.subject_id, a.candidates[0], tuple(a.ballots())) for a in (short, usual, long)}) == 1
        assert len(short.candidates) == 1


def mirrored(roi):
    return roi[:, ::-1].copy()


def test_a_front_cameras_mirror_image_matches(site):
    assert [site.identify(probe(palm, device=mirrored)).subject_id for palm in (2, 1000)] == [
        "subject-2",
        None,
    ]
    assert [site.verify("subject-2", probe(palm, device=mirrored)).match for palm in (2, 3)] == [True, False]


def test_the_papers_mode_polls_the_mirror_image_too():
    recognizer = trained(enrolled(6), features="pixels")
    assert recognizer.identify(probe(2, 0, mirrored)).subject_id == "subject-2"


def test_full_palms_do_not_shorten_the_list():
    recognizer = enrolled(6, shots=20)
    assert {len(recognizer.identify(probe(palm, 30), top_k=6).candidates) for palm in range(6)} == {6}


@pytest.mark.parametrize(
    ("palms", "named"),
    [((2, 2), "subject-2"), ((1000, 2, 1001), "subject-2"), ((2, 3), None), ((1000, 1001), None)],
)
def test_frames_give_one_answer_at_one_rate_of_error(site, palms, named):
    frames = [probe(palm, 9 + shot) for shot, palm in enumerate(palms)]
    answer = site.identify(*frames)
    assert (answer.subject_id, answer.ambiguous) == (named, palms == (2, 3))
    assert answer.threshold == pytest.approx(threshold(60, Policy().fpir / len(frames)))
    assert site.verify("subject-2", *frames).match == (named is not None)


def test_the_threshold_rises_with_the_gallery_and_the_strictness():
    rate = Policy().fpir
    assert 0.2 < threshold(0, rate) == threshold(1, rate) < threshold(5000, rate) < threshold(5000, rate / 10)


@pytest.mark.parametrize(
    ("score", "rivals", "named"),
    [
        (0.3, [], True),
        (0.19, [], False),
        (0.21, [0.19], False),
        (0.35, [0.25], False),
        (0.4, [0.25], True),
        (0.9, [0.3], False),
    ],
)
def test_a_match_must_stand_out(score, rivals, named):
    assert stands_out(score, rivals, 0.2) == named


def test_a_stored_model_answers_alike_and_damage_is_noticed(site):
    data = site.model.to_bytes()
    again = site.with_model(Model.from_bytes(data))
    assert again.identify(probe(5)).ballots() == site.identify(probe(5)).ballots()
    for damaged in (b"", data[:-1], data[:999] + bytes([data[999] ^ 1]) + data[1000:]):
        with pytest.raises(ValueError, match="stored model"):
            Model.from_bytes(damaged)
    with pytest.raises(ValueError, match="another version"):
        Model.from_bytes(data.replace(b"templates 2", b"templates 0", 1))
