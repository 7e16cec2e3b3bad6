"""The whole way from a file to a judged ROI: decode, locate, judge."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from palmid.arrays import Grey
from palmid.capture.decoding import decode, encode_roi
from palmid.capture.errors import CaptureError
from palmid.capture.grain import without_grain
from palmid.capture.locating import LOCATORS, Kind
from palmid.capture.locating.cropped import MAX_ROI_PIXELS
from palmid.capture.locating.networks import Window, trace
from palmid.capture.locating.sighting import Sighting, Trust
from palmid.capture.picture import Picture
from palmid.capture.quality import MIN_BRIGHTNESS, Quality, judge
from palmid.capture.reasons import NOT_A_PALM

Point = tuple[float, float]

NO_HAND = (
    "No open hand was found: show the whole palm and the fingers to the camera. A contact scanner needs "
    "spread fingers and an even background. If this is a cropped palm, send kind=roi."
)
NO_LIGHT = "No hand was found, and the picture is nearly black: add light or uncover the lens."


@dataclass(frozen=True)
class Capture:
    roi: Grey
    kind: Literal["roi", "hand"]
    corners: tuple[Point, ...]  # (x, y) in the upright picture, clockwise from the ROI's top left
    size: tuple[int, int]  # Width and height of that picture.
    quality: Quality


def inspect(data: bytes, kind: Kind = "auto") -> Capture:
    """Find and judge the ROI. Raises CaptureError for a faulty file or a missing hand.

    Locators are asked until one has a good palm or knows the hand. Failing that, the best attempt stands.
    """
    picture, attempts = decode(data), []
    for locate in LOCATORS[kind]:
        if (sighting := locate(picture)) is None:
            continue
        capture = _judged(picture, sighting)
        if sighting.trust is Trust.SURE and (sighting.known_hand or capture.quality.plain):
            return capture
        # A small picture that is no palm was still meant as an ROI. In any other, the hand is missing.
        meant = kind == "roi" or (sighting.kind == "roi" and max(picture.size) <= MAX_ROI_PIXELS)
        if meant or NOT_A_PALM not in capture.quality.reasons:
            attempts.append((sighting, capture))
    if not attempts:
        raise CaptureError("no_hand", NO_LIGHT if picture.grey.mean() < 2 * MIN_BRIGHTNESS else NO_HAND)
    return max(attempts, key=lambda attempt: _merit(*attempt))[1]


def accept(data: bytes, kind: Kind = "auto") -> Capture:
    """Inspect a capture, and refuse one of poor quality too."""
    capture = inspect(data, kind)
    if reasons := capture.quality.reasons:
        advice = " ".join(reason.advice for reason in reasons)
        raise CaptureError("poor_quality", advice, tuple(reason.code for reason in reasons))
    return capture


def warm_up() -> None:
    """Load the networks and every kernel, so that the first capture is as quick as the rest."""
    noise = np.random.default_rng(0).integers(0, 64, (128, 128), np.uint8)
    noise[32:96, 32:96] += 128
    with suppress(CaptureError):
        inspect(encode_roi(noise), "hand")
    inspect(encode_roi(noise), "roi")
    trace(Picture(noise, (128, 128)), Window(64 + 64j, -64j))


def _merit(sighting: Sighting, capture: Capture) -> tuple[bool, bool, bool, Trust]:
    """A likely hand comes first even if it is refused, or the back of one could pass as an ROI."""
    hand = sighting.kind == "hand"
    return hand and sighting.trust > Trust.GUESS, not capture.quality.reasons, hand, sighting.trust


def _judged(picture: Picture, sighting: Sighting) -> Capture:
    (width, height), (rows, columns) = picture.size, picture.grey.shape
    corners = tuple((at.real * width / columns, at.imag * height / rows) for at in sighting.corners)
    quality = judge(sighting)
    roi = without_grain(sighting.roi, sighting.side, quality.depth) if sighting.by_camera else sighting.roi
    return Capture(roi, sighting.kind, corners, picture.size, quality)
