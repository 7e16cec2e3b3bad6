"""The whole way from a file to a judged ROI."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from palmid.arrays import Grey
from palmid.capture.errors import CaptureError
from palmid.capture.hand import Hand, cut_roi, find_hand
from palmid.capture.padding import thumbnail, unframed
from palmid.capture.picture import Picture, decode, encode_roi, shrink
from palmid.capture.quality import Quality, judge
from palmid.capture.scene import Scene, glance

Kind = Literal["roi", "hand", "auto"]
Point = tuple[float, float]

MAX_ROI_SIDE = 256

# The score that a hand needs. Deep creases can pass for gaps between fingers, so the more a picture
# looks like an ROI, the clearer the hand must be.
LEAST_SCORE = {Scene.OBJECT: -10.0, Scene.UNCLEAR: -6.5, Scene.SKIN: -5.5}
NO_HAND = (
    "No open hand was found. Show the whole palm and the roots of the four fingers, spread, against a "
    "plain background that is darker or lighter than the skin. If this is a cropped palm, send kind=roi."
)


@dataclass(frozen=True)
class Capture:
    roi: Grey
    kind: Literal["roi", "hand"]
    corners: tuple[Point, ...]  # (x, y) in the upright picture, clockwise from the ROI's top left
    size: tuple[int, int]  # Width and height of that picture.
    quality: Quality


def inspect(data: bytes, kind: Kind = "auto") -> Capture:
    """Find and judge the ROI. Raises CaptureError for a faulty file or a missing hand."""
    picture = decode(data)
    grey = picture.grey()
    roi, corners = _take_as_roi(picture, grey)
    small = thumbnail(roi)
    if kind != "roi":
        scene = glance(small, roi.shape, large=max(picture.size) > MAX_ROI_SIDE)
        if kind == "hand" or scene is not Scene.SKIN:
            hand = find_hand(picture.pixels, dehaze=scene is Scene.OBJECT)
            if hand and hand.score >= LEAST_SCORE[scene]:
                return _capture_hand(picture, grey, hand)
        if kind == "hand" or scene is Scene.OBJECT:
            raise CaptureError("no_hand", NO_HAND)
    return Capture(roi, "roi", corners, picture.size, judge(small, min(roi.shape)))


def accept(data: bytes, kind: Kind = "auto") -> Capture:
    """Inspect a capture, and refuse one of poor quality too."""
    capture = inspect(data, kind)
    if reasons := capture.quality.reasons:
        advice = " ".join(reason.advice for reason in reasons)
        raise CaptureError("poor_quality", advice, tuple(reason.code for reason in reasons))
    return capture


def warm_up() -> None:
    """Compile or load every kernel, so that the first capture is as quick as the rest."""
    noise = np.random.default_rng(0).integers(0, 64, (128, 128), np.uint8)
    noise[32:96, 32:96] += 128
    inspect(encode_roi(noise))
    find_hand(noise)


def _take_as_roi(picture: Picture, grey: Grey) -> tuple[Grey, tuple[Point, ...]]:
    """The whole picture less any canvas, and its corners."""
    roi = shrink(grey, MAX_ROI_SIDE)
    left, top, (right, bottom) = 0, 0, grey.shape[::-1]
    if inner := unframed(roi):
        zoom = max(grey.shape) / max(roi.shape)
        top, bottom, left, right = (round(zoom * end) for span in inner for end in (span.start, span.stop))
        roi = shrink(grey[top:bottom, left:right].copy(), MAX_ROI_SIDE)
    across, down = (full / part for full, part in zip(picture.size, grey.shape[::-1], strict=True))
    corners = (left, top), (right, top), (right, bottom), (left, bottom)
    return roi, tuple((x * across, y * down) for x, y in corners)


def _capture_hand(picture: Picture, grey: Grey, hand: Hand) -> Capture:
    roi, corners = cut_roi(grey, hand), hand.corners()
    scale = max(picture.size) / max(grey.shape)
    full_size = tuple(((corner.real + 0.5) * scale, (corner.imag + 0.5) * scale) for corner in corners)
    return Capture(roi, "hand", full_size, picture.size, judge(thumbnail(roi), abs(corners[1] - corners[0])))
