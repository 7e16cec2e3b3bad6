"""Whether an ROI shows a palm well enough to be matched, and if not, why."""

from dataclasses import dataclass

import cv2
import numpy as np

from app.engine.arrays import Grey


@dataclass(frozen=True)
class Reason:
    code: str
    advice: str


@dataclass(frozen=True)
class Quality:
    """A capture is acceptable when there are no reasons against it."""

    measures: dict[str, float]
    reasons: tuple[Reason, ...]


TOO_DARK = Reason("too_dark", "The palm is too dark: add light or lengthen the exposure.")
BURNT_OUT = Reason("burnt_out", "The palm is burnt out: dim the light or shorten the exposure.")
BLURRED = Reason(
    "blurred", "The palm is blurred: hold it still, at the distance where the camera is in focus."
)
TOO_SMALL = Reason("too_small", "The palm is too small: bring it closer or send a larger image.")
NO_PALM_LINES = Reason("no_palm_lines", "No palm lines can be seen: show the inside of an open hand.")


def judge(roi: Grey) -> Quality:
    small = cv2.resize(roi, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    fine, coarse = cv2.GaussianBlur(small, (0, 0), 1), cv2.GaussianBlur(small, (0, 0), 2)
    brightness, contrast = float(small.mean()), float((fine - coarse)[4:-4, 4:-4].std())
    grain = float((small - fine).std())
    faults = {
        TOO_SMALL: min(roi.shape) < 48,
        TOO_DARK: brightness < 8,
        BURNT_OUT: brightness > 253,
        NO_PALM_LINES: contrast < 0.1 or grain > 4 * contrast,
    }
    measures = {"side": float(min(roi.shape)), "brightness": brightness / 255, "contrast": contrast / 255}
    return Quality(measures, tuple(reason for reason, found in faults.items() if found))
