"""Finding the palm in a picture of a hand. Points are complex numbers, x + iy, in pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, log, log2

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.anatomy import likeliest_three
from palmid.capture.palm_centres import find_discs
from palmid.capture.valleys import survey
from palmid.capture.views import View, halve, views

SEARCH_SIDE = 700  # Larger pictures are halved for the search. The ROI is cut from the whole resolution.
SEARCH_RADIUS = 32  # Pixels in a palm's radius at which a step along a ray is one pixel.
FINALISTS = 4
USUAL_RADIUS = 0.2  # Of the picture's longer side.

ROI_PIXELS = 128
ROI_SIDE, ROI_DROP = 1.25, 0.1  # Its side, and its distance below the outer valleys, in spans between them.


@dataclass(frozen=True)
class Hand:
    """The valleys beside the index finger and the little finger, left first when the fingers are up."""

    left: complex
    right: complex
    score: float  # A log-likelihood: about -3 for a clear hand.

    def point(self, across: float, down: float) -> complex:
        """A point given in spans from half-way between the valleys."""
        return (self.left + self.right) / 2 + (self.right - self.left) * complex(across, down)

    def corners(self) -> tuple[complex, ...]:
        """The ROI's corners, clockwise from its top left."""
        half, top, bottom = ROI_SIDE / 2, ROI_DROP, ROI_DROP + ROI_SIDE
        return (
            self.point(-half, top),
            self.point(half, top),
            self.point(half, bottom),
            self.point(-half, bottom),
        )


def find_hand(pixels: Grey, dehaze: bool = True) -> Hand | None:
    """Return the likeliest hand over every disc in every view, however unlikely it is."""
    scale = 1
    while max(pixels.shape) > SEARCH_SIDE:
        pixels, scale = halve(pixels), 2 * scale
    sightings = [(hand, view) for view in views(pixels, dehaze) for hand in _sight(view)]
    if not sightings:
        return None
    sightings.sort(key=lambda sighting: -sighting[0].score)
    hand = max((_look_again(*sighting) for sighting in sightings[:FINALISTS]), key=lambda hand: hand.score)
    return Hand(scale * hand.left, scale * hand.right, hand.score)


def cut_roi(grey: Grey, hand: Hand) -> Grey:
    """Cut out the ROI, fingers up and never mirrored. What lies outside the frame is black."""
    first, second, *_ = hand.corners()
    side = ROI_PIXELS * ceil(abs(second - first) / ROI_PIXELS)  # Sample every pixel, then average.
    step = (second - first) / side
    origin = first + step * (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    square = cv2.warpAffine(grey, matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return np.asarray(cv2.resize(square, (ROI_PIXELS, ROI_PIXELS), interpolation=cv2.INTER_AREA), np.uint8)


def _sight(view: View) -> Iterator[Hand]:
    scale = 2 ** (len(view.pyramid) - 1)
    for disc in find_discs(view.pyramid[-1], view.photographed):
        yield from _look(view, scale * disc.centre, scale * disc.radius)


def _look(view: View, centre: complex, radius: float) -> Iterator[Hand]:
    """Yield the likeliest hand round a disc, for each reading of its valleys."""
    level = min(max(int(log2(radius / SEARCH_RADIUS)), 0), len(view.pyramid) - 1)
    around = survey(view.pyramid[level], centre / 2**level, radius / 2**level)
    prior = (
        2 * log(np.clip(around.outline, 1e-3, 0.7))  # A palm has a clear outline,
        - 10 * around.clutter  # has no gaps within it,
        + 2 * log(0.2 + view.stands_out(centre))  # is unlike the edge of the picture,
        + log(radius / max(view.pyramid[0].shape) / USUAL_RADIUS)  # and is more often large than small.
    )
    for rank, valleys in enumerate(around.readings):
        if len(valleys) >= 3:
            score, *outer = likeliest_three(valleys)
            left, right = (centre + radius * complex(*valleys[index, :2]) for index in outer)
            yield Hand(left, right, prior + score - 2 * rank)  # A later reading must be clearly better.


def _look_again(hand: Hand, view: View) -> Hand:
    """Measure from a point that the valleys fix, since the disc moves with the thumb and the frame.

    Both looks count towards the score, and a hand that the second cannot find loses some.
    """
    span = abs(hand.right - hand.left)
    for again in _look(view, hand.point(0, 0.9), 0.8 * span):
        if max(abs(again.left - hand.left), abs(again.right - hand.right)) < 0.35 * span:  # The same gaps.
            return replace(again, score=(hand.score + again.score) / 2)
    return replace(hand, score=hand.score - 1)
