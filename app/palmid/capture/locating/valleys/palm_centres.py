"""Where a palm might be: the largest discs that fit into each way of splitting the picture in two."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.masks import Mask, split

MIN_RADIUS = 0.045  # Of the longer side. A hand with a smaller palm is under a quarter of the frame long.


@dataclass(frozen=True)
class Disc:
    centre: complex
    radius: float

    def resembles(self, other: "Disc") -> bool:
        apart = abs(self.centre - other.centre) + abs(self.radius - other.radius)
        return apart < 0.25 * self.radius


def find_discs(plane: Grey, photographed: Mask) -> list[Disc]:
    """Propose palms that are lighter than their background, in a thumbnail."""
    discs: list[Disc] = []
    for level in (*_levels(plane[photographed]), _local_level(plane * photographed)):
        for disc in _largest_discs((plane > level) & photographed):
            if not any(map(disc.resembles, discs)):
                discs.append(disc)
    return discs


def _levels(values: Grey) -> tuple[int, int, int]:
    """Split in two and each half again, since a sleeve, a shadow or a lamp can take the first split."""
    middle, _ = split(values)
    return middle, split(values[values <= middle])[0], split(values[values > middle])[0]


def _local_level(plane: Grey) -> Grey:
    """A threshold that follows uneven light: two thirds of the brightest area nearby."""
    side = max(plane.shape) // 5 | 1
    brightest = cv2.dilate(cv2.blur(plane, (5, 5)), np.ones((side, side), np.uint8))
    return np.asarray(cv2.convertScaleAbs(cv2.blur(brightest, (side, side)), alpha=2 / 3), np.uint8)


def _largest_discs(region: Mask) -> Iterator[Disc]:
    """Yield the largest disc, and the largest one clear of it: a forearm may be wider than the palm."""
    solid = cv2.medianBlur(region.view(np.uint8), 3)  # Creases and specks are no holes.
    framed = cv2.copyMakeBorder(solid, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    room = cv2.distanceTransform(framed, cv2.DIST_L2, 5)
    least = MIN_RADIUS * max(region.shape)
    for _ in range(2):
        _, radius, _, (x, y) = cv2.minMaxLoc(room)
        if radius < least:
            return
        yield Disc(complex(x - 1, y - 1), radius)
        cv2.circle(room, (x, y), round(1.5 * radius), 0, cv2.FILLED)
        least = max(least, 0.6 * radius)
