"""Whether an ROI shows a palm well enough to be matched, and if not, why."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.padding import BURNT, unpadded
from palmid.capture.texture import Texture, measure

# A palm that is refused is a miss, while a poor one that gets through merely fails to match. So every
# limit lies well beyond the poorest real captures, of which near-infrared ones are the faintest.
MIN_SIDE = 48  # Pixels. Below it the finest lines are lost, and strangers begin to score higher.
MIN_BRIGHTNESS = 10  # Grey levels. Lines a tenth deep are then lost to rounding.
MIN_SKIN, MAX_BURNT = 0.35, 0.65  # About a third of the ROI must be left to compare.
MIN_CONTRAST = 0.002  # Lines a fifth of a grey level deep, in dim light.
MIN_SHARPNESS = 0.12  # A blur of about 3% of the ROI's side leaves this much.
MIN_CLARITY = 2.5  # Below it the creases are hardly stronger than the noise.
# Where there is next to no grain, faint lines are no error of measurement, and the limit can be closer.
CLEAN, MIN_CLEAN_SHARPNESS = 500, 0.17


@dataclass(frozen=True)
class Reason:
    code: Literal["too_dark", "burnt_out", "blurred", "too_small", "no_palm_lines"]
    advice: str


@dataclass(frozen=True)
class Quality:
    """A capture is acceptable when there are no reasons against it."""

    measures: dict[str, float]
    reasons: tuple[Reason, ...]


TOO_DARK = Reason("too_dark", "The palm is too dark: add light or lengthen the exposure.")
BURNT_OUT = Reason("burnt_out", "The palm is burnt out: dim the light or shorten the exposure.")
BLURRED = Reason("blurred", "The palm is blurred: hold it still, at the distance where the camera focuses.")
TOO_SMALL = Reason("too_small", "The palm is too small: bring it closer or send a larger image.")
NO_PALM_LINES = Reason("no_palm_lines", "No palm lines can be seen: show the inside of an open hand.")


def judge(small: Grey, side: float) -> Quality:
    """Judge the thumbnail of an ROI whose shorter side was `side` pixels long in the picture."""
    skin = unpadded(small)
    texture = measure(small, skin)
    brightness, share = cv2.mean(small, skin.view(np.uint8))[0], int(np.count_nonzero(skin)) / skin.size
    burnt = int(np.count_nonzero(small >= BURNT)) / small.size
    least_sharpness = MIN_CLEAN_SHARPNESS if texture.clarity > CLEAN else MIN_SHARPNESS
    blurred = texture.sharpness < least_sharpness and texture.clarity >= MIN_CLARITY
    faint = texture.contrast < MIN_CONTRAST or texture.clarity < MIN_CLARITY
    faults = {
        TOO_DARK: brightness < MIN_BRIGHTNESS or share < MIN_SKIN,
        BURNT_OUT: burnt > MAX_BURNT,
        TOO_SMALL: side < MIN_SIDE,
        BLURRED: blurred,
        NO_PALM_LINES: faint or (not blurred and _is_artificial(texture)),
    }
    measures = {"side": side, "brightness": brightness / 255, "skin": share, "burnt": burnt} | vars(texture)
    return Quality(measures, tuple(reason for reason, found in faults.items() if found))


def _is_artificial(texture: Texture) -> bool:
    """Detail that no skin has. Where a few palms share one of its signs, two are required."""
    pattern = texture.irregularity < 0.06 or texture.sharpness > 2.5 or texture.two_tone > 0.95
    # Skin has detail at every scale. Noise has it at one, running no way in particular or, once it has
    # been enlarged, along the rows and columns. So does print, which is also in two tones or mostly blank.
    one_scale = texture.sharpness > 1.5 or texture.clarity * max(texture.sharpness, 0.4) > 200
    aimless, square = texture.direction < 0.3, texture.squareness > 0.18
    inked = texture.two_tone > 0.81 or (texture.coverage < 0.15 and texture.contrast > 0.015)
    return pattern or sum((one_scale, aimless, square, inked)) >= 2 or (inked and texture.sharpness > 0.7)
