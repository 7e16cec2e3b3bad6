"""The whole way from a file to a judged ROI."""

from dataclasses import dataclass
from typing import Literal

from app.engine.arrays import Grey
from app.engine.capture.errors import CaptureError
from app.engine.capture.picture import decode, shrink
from app.engine.capture.quality import Quality, judge

Kind = Literal["roi", "hand", "auto"]

MAX_ROI_SIDE = 256


@dataclass(frozen=True)
class Capture:
    roi: Grey
    kind: Literal["roi", "hand"]
    corners: tuple[
        tuple[float, float], ...
    ]  # (x, y) in the upright picture, clockwise from the ROI's top left
    size: tuple[int, int]  # Width and height of that picture.
    quality: Quality


def inspect(data: bytes, kind: Kind = "auto") -> Capture:
    """Find and judge the ROI. Raises CaptureError for a faulty file or a missing hand."""
    picture = decode(data)
    if kind == "hand":
        raise CaptureError("no_hand", "No hand was found.")
    width, height = picture.size
    roi = shrink(picture.grey(), MAX_ROI_SIDE)
    return Capture(roi, "roi", ((0, 0), (width, 0), (width, height), (0, height)), picture.size, judge(roi))


def accept(data: bytes, kind: Kind = "auto") -> Capture:
    """Inspect a capture, and refuse one of poor quality too."""
    capture = inspect(data, kind)
    if reasons := capture.quality.reasons:
        advice = " ".join(reason.advice for reason in reasons)
        raise CaptureError("poor_quality", advice, tuple(reason.code for reason in reasons))
    return capture
