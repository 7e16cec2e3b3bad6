"""The ways in which a palm may sit differently in two captures."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from palmid.matching.filters import SIDE

Points = NDArray[np.float64]
CENTRE = (SIDE - 1) / 2


def grid(count: int, first: float, step: float) -> Points:
    """Return the (x, y) of a square lattice, row by row."""
    axis = first + step * np.arange(count, dtype=np.float64)
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)


def move(points: Points, poses: Points) -> Points:
    """Return (poses, points, 2): where each pose takes each point.

    A pose is x, y, degrees, the log of the scale, and the two squeezes of a tilt: upright and slanted.
    """
    turn, centred = np.exp(poses[:, 3:4] + 1j * np.radians(poses[:, 2:3])), (points - CENTRE) @ (1, 1j)
    shift, squeeze = poses[:, 0:1] + 1j * poses[:, 1:2], poses[:, 4:5] + 1j * poses[:, 5:6]
    moved = turn * centred + squeeze * centred.conj() + shift
    return np.stack([moved.real + CENTRE, moved.imag + CENTRE], axis=-1)


def _likeliest_first(count: int) -> Points:
    # The steps are what a search key tolerates.
    shifts, angles, scales = range(-27, 28, 3), (-18, -9, 0, 9, 18), (-0.2, -0.1, 0, 0.1, 0.2)
    poses = np.array(list(product(shifts, shifts, angles, scales, (0,), (0,))))
    far, bent = np.hypot(poses[:, 0], poses[:, 1]) / 6, (poses[:, 2] / 9) ** 2 + (poses[:, 3] / 0.1) ** 2
    # A free hand is a little off in every way. A careless crop is far off, but only by a shift.
    cost = np.minimum(far + bent, 0.6 + 0.42 * far + 2.5 * bent)
    return poses[np.argsort(cost, kind="stable")[:count]]


POSES = _likeliest_first(1536)
