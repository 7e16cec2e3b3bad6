import pytest

from palmid.recognition.admission import DuplicatePalmError, PalmMismatchError, admit
from tests.recognition.support import enrolled, probe, sample


def enrol(subject, palms, new_palm=False, force=False):
    probes = [probe(palm, 10 + shot) for shot, palm in enumerate(palms)]
    recognizer = enrolled(4).changed([sample(9, subject="subject-0")])
    return admit(recognizer, subject, probes, new_palm=new_palm, force=force)


@pytest.mark.parametrize(
    ("subject", "palms", "options", "joins"),
    [
        ("new", [20, 20, 20], {}, None),
        ("subject-0", [9, 9], {}, 9),
        ("subject-1", [1], {"new_palm": True}, 1),
        ("subject-1", [20], {"new_palm": True}, None),
        ("subject-1", [20], {"force": True}, 1),
        ("new", [1, 20], {"force": True}, None),
    ],
)
def test_images_join_the_right_palm(subject, palms, options, joins):
    assert enrol(subject, palms, **options) == joins


@pytest.mark.parametrize(
    ("subject", "palms", "stray"),
    [
        ("new", [21, 20, 20], 0),
        ("new", [20, 20, 21, 20], 2),
        ("subject-1", [20, 20], None),
        ("subject-1", [1, 20], 1),
        ("subject-0", [0, 0, 9], 2),
    ],
)
def test_a_stray_image_is_named(subject, palms, stray):
    with pytest.raises(PalmMismatchError) as refusal:
        enrol(subject, palms)
    assert refusal.value.image == stray


def test_a_mirrored_palm_is_the_same_palm():
    images = [probe(2, 10, lambda roi: roi[:, ::-1].copy())]
    assert admit(enrolled(4), "subject-2", images, new_palm=True, force=False) == 2
    with pytest.raises(DuplicatePalmError):
        admit(enrolled(4), "new", images, new_palm=False, force=False)


@pytest.mark.parametrize("subject", ["new", "subject-1"])
def test_another_subjects_palm_is_a_duplicate(subject):
    with pytest.raises(DuplicatePalmError) as refusal:
        enrol(subject, [2, 2], new_palm=True)
    assert refusal.value.subject_id == "subject-2"
