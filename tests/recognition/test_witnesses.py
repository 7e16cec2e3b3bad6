"""Nothing that a reader adds to everybody's palm may name a stranger."""

from dataclasses import replace

import numpy as np
import pytest

from palmid.matching.probe import Probe
from palmid.recognition.admission import PalmMismatchError, ReaderPatternError, admit
from palmid.recognition.search import compare
from palmid.synthetic.palm import generate_palm
from tests.marks import MARKS, Reader
from tests.recognition.support import enrolled, probe, sample, trained

STRANGERS = range(1000, 1012)


@pytest.mark.parametrize("mark", MARKS)
def test_a_gallery_of_one_names_no_stranger(mark):
    reader = Reader(mark)
    recognizer = enrolled(1, shots=3, device=reader)
    for palm in STRANGERS:
        capture = probe(palm, device=reader)
        answer = recognizer.identify(capture)
        assert answer.subject_id is None
        assert not recognizer.verify("subject-0", capture).match
        assert admit(recognizer, "new", [capture], new_palm=False, force=False) is None
    lines = compare(capture, list(recognizer.gallery)).testimony.lines.max()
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


def test_strangers_who_agree_make_the_witness_in_their_way_stricter():
    reader = Reader("scratches")
    capture, own = probe(0, device=reader), [sample(0, device=reader)]
    crowd = [sample(palm, device=reader) for palm in range(1, 9)]
    assert compare(capture, own + crowd).scores[0] < compare(capture, own).scores[0] - 0.02


def test_a_twin_is_no_sign_of_marks():
    twin = replace(sample(0, 1), subject_id="twin")
    assert compare(probe(0), [sample(0), twin]).scores[0] == compare(probe(0), [sample(0)]).scores[0]


def test_the_vote_vouches_only_for_a_palm_that_others_have_followed():
    recognizer = enrolled(8, device=Reader())
    with_model = trained(recognizer, subspaces=50)
    gains = []
    for palm in (1, 7):
        capture = probe(palm, device=Reader("sensor"))
        gains.append(with_model.identify(capture).score - recognizer.identify(capture).score)
    assert gains[0] > 0.02
    assert gains[1] == 0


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
