from dataclasses import replace

import cv2
import numpy as np
import pytest

from palmid.recognition.decision import SPREAD, WIDEST_SPREAD, Policy, stands_out, threshold
from palmid.recognition.model import Model
from palmid.recognition.recognizer import Recognizer, warm_up
from tests.recognition.support import enrolled, probe, sample, trained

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
    assert recognizer.verify(probe(77), "subject-77") is None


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
        low, high = sorted(recognizer.verify(capture, f"{n}-{palm}").score for n in ("subject", "twin"))
        assert recognizer.identify(capture).subject_id is None or high > 1.3 * low


def test_either_hand_names_its_subject():
    hands = [replace(sample(palm, subject="ana"), hand=hand) for palm, hand in enumerate(["right", "left"])]
    recognizer = Recognizer().changed(hands)
    assert [recognizer.identify(probe(palm)).candidates[0].hand for palm in (0, 1)] == ["right", "left"]
    assert [recognizer.verify(probe(palm), "ana").match for palm in (0, 1, 2)] == [True, True, False]


@pytest.mark.parametrize(("width", "shade", "noise"), [(2, 0, 0), (16, 0, 0), (10, 255, 0), (10, 200, 2)])
def test_a_shared_border_does_not_make_strangers_agree(width, shade, noise):
    def device(roi):
        framed = np.random.default_rng(int(roi.sum())).normal(shade, noise, roi.shape).astype(np.uint8)
        framed[width:-width, width:-width] = roi[width:-width, width:-width]
        return framed

    plain, framed = enrolled(10), enrolled(10, device=device)
    before = np.mean([plain.identify(probe(palm)).score for palm in STRANGERS])
    assert np.mean([framed.identify(probe(p, device=device)).score for p in STRANGERS]) < before + 0.005
    assert framed.identify(probe(3, device=device)).subject_id == "subject-3"


def test_a_devices_overlay_is_learned_and_ignored(site):
    def device(roi):
        return cv2.putText(roi.copy(), "DOOR 4", (4, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)

    recognizer = trained(enrolled(30, device=device), device)
    usable = np.bitwise_count(recognizer.calibration.usable.code).reshape(4, 4)
    assert usable[:2].sum() < 400
    assert usable[2:].sum() > 490
    assert {recognizer.identify(probe(palm, device=device)).subject_id for palm in STRANGERS} == {None}
    assert recognizer.identify(probe(3, device=device)).subject_id == "subject-3"


@pytest.mark.parametrize("seed", range(3))
def test_scratches_on_the_glass_do_not_make_strangers_agree(seed):
    glass = np.zeros((128, 128), np.uint8)
    for start, end in np.random.default_rng(seed).integers(128, size=(8, 2, 2)).tolist():
        cv2.line(glass, start, end, 255, 2, cv2.LINE_AA)

    def device(roi):
        return (roi * (1 - 0.3 * glass / 255)).astype(np.uint8)

    recognizer = enrolled(1, device=device)
    assert {recognizer.identify(probe(palm, device=device)).subject_id for palm in STRANGERS} == {None}
    assert recognizer.identify(probe(0, 0, device)).subject_id == "subject-0"


def test_a_blurred_device_raises_the_threshold_within_its_bound():
    def device(roi):
        return cv2.GaussianBlur(roi, (0, 0), 3)

    assert SPREAD < trained(enrolled(30, device=device), device).calibration.spread <= WIDEST_SPREAD


def test_a_few_duplicates_do_not_move_the_threshold(site):
    twins = [replace(sample(palm, 5), palm_id=-palm, subject_id=f"twin-{palm}") for palm in (1, 2, 3)]
    assert trained(enrolled(30).changed(twins)).calibration.spread < 1.05 * site.calibration.spread


def test_the_threshold_rises_with_the_gallery_and_the_strictness():
    rate = Policy().fpir
    assert 0.2 < threshold(0, rate) == threshold(1, rate) < threshold(5000, rate) < threshold(5000, rate / 10)


@pytest.mark.parametrize(
    ("score", "rivals", "named"),
    [(0.3, [], True), (0.19, [], False), (0.21, [0.19], False), (0.4, [0.3], False), (0.6, [0.3], True)],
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
        Model.from_bytes(data.replace(b"templates 1", b"templates 0", 1))
