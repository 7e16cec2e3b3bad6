"""Generated palms for demos, tests and benchmarks. They are drawn by rule: nothing comes from a real hand.

An identity fixes a patch of skin, with the fingers above it. A shot is one photograph of that patch.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey

Points = NDArray[np.float64]

SIZE = 128
MARGIN = 16  # Skin beyond the ROI, which comes into view when the hand moves.
PATCH = SIZE + 2 * MARGIN

# Control points (x, y) of a right hand's heart, head and life lines, with the ROI's side as 1.
PRINCIPAL_LINES = np.array(
    [
        [(1.15, 0.30), (0.55, 0.36), (0.25, 0.02)],
        [(-0.15, 0.28), (0.40, 0.36), (0.90, 0.68)],
        [(-0.15, 0.36), (0.45, 0.50), (0.50, 1.15)],
    ]
)
CURVE_POINTS = 12
SUBPIXEL_BITS = 4

# Standard deviations of what changes between two shots of a palm.
SHIFT_PIXELS = 2.5
TURN_DEGREES = 2.0
STRETCH = 0.02
WARP_PIXELS = 0.8
PASSING_TEXTURE = 0.012  # Moisture, pressure and dirt, in log brightness.
SENSOR_NOISE = 0.01


def generate_palm(identity: int, shot: int = 0) -> Grey:
    """Return a 128 x 128 ROI, always the same for the same arguments. Odd identities are left hands."""
    random = np.random.default_rng([identity, shot, 1])
    x, y = _pose(random)
    seen = cv2.remap(_skin(identity), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    darkness = np.asarray(seen, np.float32) * random.uniform(0.75, 1.25)
    darkness += PASSING_TEXTURE * random.uniform(0.2, 2.2) * _clouds(random, 36, SIZE)
    darkness += 0.07 * _clouds(random, 3, SIZE)
    darkness = _blur(darkness, random.uniform(0.4, 1.1))
    darkness += SENSOR_NOISE * _white_noise(random, SIZE)
    return np.clip(random.uniform(110, 180) * np.exp(-darkness), 0, 255).astype(np.uint8)


def _pose(random: Generator) -> tuple[Floats, Floats]:
    """For each pixel of a shot, where it lies on the patch of skin."""
    angle = np.radians(random.normal(0, TURN_DEGREES))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * (1 + random.normal(0, STRETCH) + random.normal(0, STRETCH / 2, 2))
    centre = PATCH / 2 + random.normal(0, SHIFT_PIXELS, 2)
    steps = np.arange(SIZE, dtype=np.float32) - SIZE / 2
    x, y = (
        across * steps + (down * steps + middle)[:, None] + WARP_PIXELS * _clouds(random, 3, SIZE)
        for (across, down), middle in zip(linear.tolist(), centre.tolist(), strict=True)
    )
    return x, y


@lru_cache(maxsize=8)
def _skin(identity: int) -> Floats:
    """The patch of skin, as darkness: how far the logarithm of its brightness lies below the usual."""
    random = np.random.default_rng([identity, 0, 0])
    skin = _creases(random)
    skin += 0.04 * np.exp(-8 * _clouds(random, 7, PATCH) ** 2)  # Veins follow a smooth field's zero line.
    for cells, depth in ((4, 0.07), (16, 0.018), (44, 0.02)):  # Shading, mottling and fine texture.
        skin += depth * _clouds(random, cells, PATCH)
    return np.ascontiguousarray(skin[:, ::-1]) if identity % 2 else skin


def _creases(random: Generator) -> Floats:
    """Three principal lines that thin out towards their ends, over wrinkles of three depths."""
    canvas = np.zeros((PATCH, PATCH), np.uint8)
    for count, length, depth in ((45, 0.10, 45), (20, 0.16, 75), (5, 0.30, 105)):
        _draw(canvas, _curves(_wrinkles(random, count, length)), depth, 1)
    controls = PRINCIPAL_LINES + random.normal(0, 0.06, (3, 1, 2)) + random.normal(0, 0.07, (3, 3, 2))
    principal = _curves(controls) + random.normal(0, 0.005, (3, CURVE_POINTS, 2))
    _draw(canvas, principal, 190, 1)
    _draw(canvas, principal[:, : 2 * CURVE_POINTS // 3], 170, 2)
    strength = random.uniform(0.3, 0.5) / 255 * (1 + 0.25 * _clouds(random, 12, PATCH))
    creases = _blur(canvas.astype(np.float32), 0.9)
    creases *= strength
    return creases


def _wrinkles(random: Generator, count: int, length: float) -> Points:
    """Control points of gently bent strokes. Neighbours tend to run the same way, as skin folds."""
    middles = random.uniform(-0.1, 1.1, (count, 2))
    angles = middles @ random.normal(0, 1.5, 2) + random.uniform(0, np.pi) + random.normal(0, 0.6, count)
    reach = np.column_stack([np.cos(angles), np.sin(angles)]) * length * random.uniform(0.4, 1.4, (count, 1))
    bent = middles + random.normal(0, length / 5, (count, 2))
    return np.stack([middles - reach, bent, middles + reach], axis=1)


def _curves(controls: Points) -> Points:
    """Points along quadratic Bezier curves: (n, 3, 2) to (n, CURVE_POINTS, 2)."""
    t = np.arange(CURVE_POINTS) / (CURVE_POINTS - 1)
    return np.column_stack([(1 - t) ** 2, 2 * t * (1 - t), t**2]) @ controls


def _draw(canvas: Grey, curves: Points, depth: int, width: int) -> None:
    points = ((curves * SIZE + MARGIN) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(canvas, list(points), False, depth, width, cv2.LINE_8, SUBPIXEL_BITS)


def _blur(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (5, 5), sigma), np.float32)


def _white_noise(random: Generator, side: int) -> Floats:
    """Uniform, because it is several times faster to draw than normal; its variance is 1."""
    return (random.random((side, side), np.float32) - np.float32(0.5)) * np.float32(12**0.5)


def _clouds(random: Generator, cells: int, side: int) -> Floats:
    """A smooth random field with about `cells` blotches a side."""
    field = cv2.resize(_white_noise(random, cells), (side, side), interpolation=cv2.INTER_CUBIC)
    return np.asarray(field, np.float32)
