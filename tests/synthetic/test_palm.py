import numpy as np
import pytest

from palmid.capture import accept, encode_roi
from palmid.synthetic.palm import generate_palm


def test_a_shot_does_not_depend_on_what_was_generated_before():
    first = generate_palm(3, 1)
    kept = first.copy()
    first[:] = 0
    assert np.array_equal(generate_palm(3, 1), kept)
    for other in range(20):
        generate_palm(other)
    assert np.array_equal(generate_palm(3, 1), kept)


def test_no_two_shots_are_the_same_image():
    shots = [generate_palm(identity, shot) for identity in range(6) for shot in range(6)]
    assert {(shot.shape, shot.dtype.name) for shot in shots} == {((128, 128), "uint8")}
    assert len({shot.tobytes() for shot in shots}) == len(shots)


@pytest.mark.parametrize("shot", range(3))
def test_generated_palms_pass_as_rois(shot):
    assert {accept(encode_roi(generate_palm(identity, shot))).kind for identity in range(60)} == {"roi"}
