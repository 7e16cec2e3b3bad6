"""Nothing that a reader adds to everybody's palm may name a stranger."""

from dataclasses import replace

import numpy as np
import pytest

from palmid.matching.probe import Probe
from palmid.recognition import witnesses
from palmid.recognition.admission import PalmMismatchError, ReaderPatternError, admit
from palmid.recognition.search import compare
from palmid.synthetic.palm import generate_palm
from tests.marks import HEAVY_MARKS, MARKS, Reader
from tests.recognition.support import enrolled, probe, sample, trained

STRANGERS = range(1000, 1012)


@pytest.mark.parametrize("mark", MARKS)
def test_a_gallery_of_one_names_no_stranger(mark):
    reader = Reader(mark)
    recognizer = enrolled(1, shots=3, device=reader)
    lines = 0
    for palm in STRANGERS:
        capture = probe(palm, device=reader)
        answer = recognizer.identify(capture)
        assert answer.subject_id is None
        assert not recognizer.verify("subject-0", capture).match
        assert admit(recognizer, "new", [capture], new_palm=False, force=False) is None
        lines = max(lines, compare(capture, list(recognizer.gallery)).testimony.lines.max())
    assert (lines > answer.threshold) == (mark != "stripes")  # The lines alone would have been deceived.
    assert recognizer.identify(probe(0, device=reader)).subject_id == "subject-0"


@pytest.mark.parametrize("mark", MARKS)
def test_a_newcomer_on_a_reader_gone_dirty_does_not_become_everybody(mark):
    reader = Reader(mark)
    newcomer = [sample(50, shot, device=reader) for shot in range(3)]
    recognizer = trained(enrolled(12, device=Reader()).changed(newcomer), subspaces=50)
    assert {recognizer.identify(probe(palm, device=reader)).subject_id for palm in STRANGERS[:6]} == {None}
    named = [recognizer.identify(probe(palm, device=reader)).subject_id for palm in range(6)]
    assert all(name in (None, f"subject-{palm}") for palm, name in enumerate(named))
    assert named.count(None) <= 2


@pytest.mark.parametrize("mark", HEAVY_MARKS)
def test_a_gallery_enrolled_through_heavy_marks_names_no_stranger(mark):
    reader = Reader(mark)
    recognizer = trained(enrolled(20, device=reader), subspaces=50)
    assert {recognizer.identify(probe(palm, device=reader)).subject_id for palm in range(1000, 1030)} == {
        None
    }
    named = [recognizer.identify(probe(palm, device=reader)).subject_id for palm in range(20)]
    assert all(name in (None, f"subject-{palm}") for palm, name in enumerate(named))
    assert named.count(None) <= 10


@pytest.mark.parametrize(
    ("own", "crowd", "score"),
    [
        ([0.3, 0.5, 0.5, 0.5, 0.5, 0.5], [0.02, 0.5, 0.5, 0.1, 0.5, 0.5], 0.24),  # The witness in their way,
        ([0.5, 0.5, 0.28, 0.5, 0.5, 0.5], [0.02, 0.5, 0.5, 0.1, 0.5, 0.5], 0.28),  # and no other.
        ([0.35, 0.5, 0.5, 0.5, 0.5, 0.5], [0.2, 0.5, 0.5, 0.1, 0.1, 0.5], 0.34),  # Lines and fields jointly.
        ([0.35, 0.5, 0.5, 0.5, 0.9, 0.5], [0.15, 0.5, 0.5, 0.5, 0.5, 0.5], 0.2),  # No lead on the crowd.
        ([0.5, 0.5, 0.5, 0.5, 0.45, 0.5], [0.5, 0.5, 0.5, 0.5, 0.05, 0.5], 0.14),  # Only the flow is left.
    ],
)
def test_strangers_who_agree_make_the_witnesses_stricter(own, crowd, score):
    crowded = witnesses.Testimony(np.full(7, 0.4), np.array([own, *6 * [crowd]]))
    assert crowded.among(np.arange(7), np.zeros(7), np.ones(7, bool))[0] == pytest.approx(score)


@pytest.mark.parametrize(("proven", "score"), [(True, 0.22), (False, 0.187)])
def test_a_sample_that_may_be_alone_with_its_marks_needs_more(proven, score):
    weak = witnesses.Testimony(np.array([0.25]), np.full((1, 6), 0.3))
    assert weak.among(np.zeros(1), np.zeros(1), np.array([proven]))[0] == pytest.approx(score)


@pytest.mark.parametrize(("size", "mirrored", "score"), [(16, 0, 0.165), (2000, 0, 0.2375), (2000, 1, 0.177)])
def test_lines_count_for_more_only_if_the_likest_of_many_are_unlike(size, mirrored, score):
    faint = witnesses.Testimony(np.array([0.19, *15 * [0.04]]), np.full((16, 6), 0.3), mirrored)
    assert faint.among(np.arange(16), np.zeros(16), np.ones(16, bool), size)[0] == pytest.approx(
        score, abs=1e-3
    )


def test_a_twin_is_no_sign_of_marks():
    twin = replace(sample(0, 1), subject_id="twin")
    assert compare(probe(0), [sample(0), twin]).scores[0] == compare(probe(0), [sample(0)]).scores[0]


@pytest.mark.parametrize("mark", ["film", "scratches", "shadow", "streaks"])
def test_a_palm_enrolled_before_the_glass_was_wiped_wins_no_strangers_by_vote(mark):
    reader = Reader(mark)
    clean = [sample(palm, shot, device=Reader()) for palm in range(1, 5) for shot in range(2)]
    recognizer = trained(enrolled(1, shots=3, device=reader).changed(clean), subspaces=50)
    for capture in (probe(palm, device=reader) for palm in STRANGERS):
        assert recognizer.identify(capture).subject_id is None
        assert not recognizer.verify("subject-0", capture).match


@pytest.mark.parametrize(
    ("lines", "vote", "proven", "score"),
    [(0.24, 1, True, 0.215), (0.24, 0.2, True, 0.2), (0.24, 1, False, 0.2), (0.4, 1, True, 0.2)],
)
def test_the_vote_helps_a_faint_palm_that_others_have_followed(lines, vote, proven, score):
    weak = witnesses.Testimony(np.array([lines]), np.array([[0.5, 0.5, 0.5, 0.2, 0.5, 0.5]]))
    assert weak.among(np.zeros(1), np.array([vote]), np.array([proven]))[0] == pytest.approx(score)


def test_drowned_images_are_blamed_on_the_reader():
    def enrol(reader):
        images = [probe(palm, device=reader) for palm in (20, 21)]
        admit(enrolled(1), "new", images, new_palm=False, force=False)

    with pytest.raises(ReaderPatternError):
        enrol(Reader("film", strength=1.5))
    with pytest.raises(PalmMismatchError):
        enrol(Reader())


Y, X = np.mgrid[:128, :128]


@pytest.mark.parametrize("part", [X < 64, Y < 56, X < Y, (X < 64) ^ (Y < 64)])
@pytest.mark.parametrize("shot", [0, 9])
def test_a_picture_spliced_from_two_palms_is_not_both(part, shot):
    recognizer = trained(enrolled(12), subspaces=50)
    for first, second in ((0, 2), (1, 4), (5, 7)):
        spliced = Probe(np.where(part, generate_palm(first, shot), generate_palm(second, shot)))
        assert not all(recognizer.verify(f"subject-{palm}", spliced).match for palm in (first, second))
