"""The search for the likeliest hand. Points are complex numbers, x + iy, in pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log, log2

import numpy as np

from palmid.arrays import Grey
from palmid.capture.locating.sighting import PalmFrame, Sighting, Trust
from palmid.capture.locating.valleys.anatomy import likeliest_three
from palmid.capture.locating.valleys.gaps import survey
from palmid.capture.locating.valleys.palm_centres import find_discs
from palmid.capture.locating.valleys.views import View, views
from palmid.capture.picture import Picture, halve

SEARCH_SIDE = 700  # Larger pictures are halved for the search. The ROI is cut from the whole resolution.
SEARCH_RADIUS = 32  # Pixels in a palm's radius at which a step along a ray is one pixel.
FINALISTS = 4
USUAL_RADIUS = 0.2  # Of the picture's longer side.
# Scores. Faces, folds and furniture reach the first, and so it holds only before an even background.
LEAST, LEAST_IN_CLUTTER, CLEAR, CERTAIN = -7.5, -5.5, -5.0, -4.0
EVEN_LEVELS, EVEN_SHARE = 10, 0.8


@dataclass(frozen=True)
class Hand:
    """The valleys beside the index finger and the little finger, left first when the fingers are up."""

    left: complex
    right: complex
    score: float  # A log-likelihood: about -3 for a clear hand.


def locate(picture: Picture) -> Sighting | None:
    hand, even = find_hand(picture.pixels), _has_even_rim(picture.grey)
    if hand is None or hand.score < (LEAST if even else LEAST_IN_CLUTTER):
        return None
    # A hand may fill a scanner's grey frame. But in a room, gaps between other things can score well.
    best = Trust.SURE if even or picture.pixels.ndim == 2 else Trust.CLEAR
    sighting = PalmFrame.between(hand.left, hand.right).sighting(picture)
    known = even and hand.score > CERTAIN
    return replace(sighting, known_hand=known, trust=best if hand.score > CLEAR else Trust.GUESS)


def _has_even_rim(grey: Grey) -> bool:
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    return bool(np.mean(abs(rim - np.median(rim)) <= EVEN_LEVELS) > EVEN_SHARE)


def find_hand(pixels: Grey) -> Hand | None:
    """Return the likeliest hand over every disc in every view, however unlikely it is."""
    scale = 1
    while max(pixels.shape) > SEARCH_SIDE:
        pixels, scale = halve(pixels), 2 * scale
    sightings = [(hand, view) for view in views(pixels) for hand in _sight(view)]
    if not sightings:
        return None
    sightings.sort(key=lambda sighting: -sighting[0].score)
    hand = max((_look_again(*sighting) for sighting in sightings[:FINALISTS]), key=lambda hand: hand.score)
    return Hand(scale * hand.left, scale * hand.right, hand.score)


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
    for again in _look(view, PalmFrame.between(hand.left, hand.right).point(0, 0.9), 0.8 * span):
        if max(abs(again.left - hand.left), abs(again.right - hand.right)) < 0.35 * span:  # The same gaps.
            return replace(again, score=(hand.score + again.score) / 2)
    return replace(hand, score=hand.score - 1)
