"""What a locator reports, and the geometry of an ROI. Points are complex numbers, x + iy, in pixels."""

from dataclasses import dataclass
from enum import IntEnum
from math import ceil
from typing import Literal

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.picture import Picture
from palmid.capture.reasons import OUT_OF_FRAME, Reason

# Only ROIs are stored, so a change to these would part every gallery from its people.
ROI_PIXELS = 128
ROI_SPANS, ROI_DROP = 1.25, 0.1  # Its side, and its distance below the outer valleys, in spans between them.
MIN_IN_FRAME = 0.5


class Trust(IntEnum):
    """How far a locator stands by its sighting. Short of SURE, the other locators are asked too."""

    GUESS, LIKELY, CLEAR, SURE = range(4)


@dataclass(frozen=True)
class Sighting:
    roi: Grey
    kind: Literal["roi", "hand"]
    corners: tuple[complex, ...]  # Clockwise from the ROI's top left. The picture's top left corner is 0.
    faults: tuple[Reason, ...] = ()  # In how the hand is held.
    known_hand: bool = False  # It was recognised as a hand, so its texture need not prove it one.
    trust: Trust = Trust.SURE
    by_camera: bool = False  # Then it has a camera's noise, and no lamp of its own.
    colours: Grey | None = None  # The ROI in colour, where nothing else speaks for a hand.

    @property
    def side(self) -> float:
        return min(abs(self.corners[1] - self.corners[0]), abs(self.corners[3] - self.corners[0]))


@dataclass(frozen=True)
class PalmFrame:
    """A palm's own axes. Its origin lies half-way between the valleys beside the index and little fingers."""

    origin: complex
    across: complex  # From the left valley to the right one, when the fingers are up.
    down: complex  # As far on the palm, towards the wrist. A tilt makes it shorter, or askew.

    @classmethod
    def between(cls, left: complex, right: complex) -> "PalmFrame":
        return cls((left + right) / 2, right - left, 1j * (right - left))

    @property
    def squash(self) -> complex:
        """The foreshortening z + squash * conj(z) that this frame shows: 0 if its axes are square."""
        return (self.across + 1j * self.down) / (self.across - 1j * self.down).conjugate()

    def point(self, across: float, down: float) -> complex:
        return self.origin + across * self.across + down * self.down

    def sighting(self, picture: Picture) -> Sighting:
        """Cut out the ROI, fingers up and never mirrored. What lies outside the picture is black."""
        half, top, bottom = ROI_SPANS / 2, ROI_DROP, ROI_DROP + ROI_SPANS
        corners = [self.point(*at) for at in ((-half, top), (half, top), (half, bottom), (-half, bottom))]
        longest = ROI_SPANS * max(abs(self.across), abs(self.down))
        side = ROI_PIXELS * ceil(longest / ROI_PIXELS)  # Sample every pixel, then average.
        across, down = ROI_SPANS * self.across / side, ROI_SPANS * self.down / side
        square = resample(picture.grey, corners[0] + (across + down) / 2, across, down, side)
        roi = np.asarray(cv2.resize(square, (ROI_PIXELS, ROI_PIXELS), interpolation=cv2.INTER_AREA), np.uint8)
        steps = np.linspace(0, side, 8)
        seen = picture.holds(corners[0] + across * steps + down * steps[:, None]).mean()
        faults = (OUT_OF_FRAME,) if seen < MIN_IN_FRAME else ()
        return Sighting(roi, "hand", tuple(corner + (0.5 + 0.5j) for corner in corners), faults)


def resample(pixels: Grey, first: complex, across: complex, down: complex, side: int) -> Grey:
    """Read a square of pixels, from the first one on by steps `across` and `down`."""
    matrix = np.array([[across.real, down.real, first.real], [across.imag, down.imag, first.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, (side, side), flags=flags), np.uint8)
