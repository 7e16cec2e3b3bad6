"""Whether an ROI shows a palm well enough to be matched, and if not, why."""

from dataclasses import dataclass
from math import log

import cv2
import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture import reasons
from palmid.capture.borders import BURNT, skin_mask, within_border
from palmid.capture.locating.sighting import ROI_PIXELS, Sighting
from palmid.capture.masks import Mask, convex_interior
from palmid.capture.picture import resize_roi
from palmid.capture.reasons import Reason
from palmid.capture.relief import relief, tints
from palmid.capture.texture import SIDE, measure

# A palm that is refused is a miss, while a poor one that gets through merely fails to match. So every
# limit lies beyond the poorest real captures, of which near-infrared ones are the faintest.
MIN_SIDE = 48  # Pixels. Below it the finest lines are lost, and strangers begin to score higher.
MIN_BRIGHTNESS = 10  # Grey levels. Lines a tenth deep are then lost to rounding.
MIN_SKIN, MAX_BURNT = 0.35, 0.65  # About a third of the ROI must be left to compare.
PLAIN_COVER = 0.88  # Of the ROI within any straight border.
MIN_CONTRAST = 0.002  # Lines a fifth of a grey level deep, in dim light.
MIN_CLARITY = 2.5  # Below it the creases are hardly stronger than the noise.

# The mean and deviation of five measures on Gaussian noise with the spectrum of skin. Lines raise them all.
ON_NOISE = {
    "direction": (0.2, 0.028),
    "polarity": (0, 0.06),
    "peaks": (0.725, 0.027),
    "broad_peaks": (0.705, 0.043),
    "alignment": (0.08, 0.048),
}


@dataclass(frozen=True)
class Sign:
    """A measure that counts against a capture from `harmless` on, and is enough alone at `enough`."""

    measure: str
    harmless: float
    enough: float
    ratio: bool = False  # Its steps are factors.
    most: float = np.inf

    def weight(self, measures: dict[str, float]) -> float:
        value = measures[self.measure]
        if self.ratio:
            way = log(value / self.harmless + 1e-9) / log(self.enough / self.harmless)
        else:
            way = (value - self.harmless) / (self.enough - self.harmless)
        return min(way * way, self.most) if way > 0 else 0.0


# Some palms show any one sign of a fault, but none shows several. A fault is found when they weigh 1.
BLUR = (
    Sign("sharpness", 0.38, 0.14, ratio=True),
    Sign("clarity", 13, 4000, ratio=True),
    Sign("irregularity", 0.24, -0.08),
    Sign("direction", 0.37, 0.07),
    Sign("peaks", 1.2, 0.1),
    Sign("gaps", 0.15, 0.8),  # Compression flattens what has no detail.
)
NOISE_OR_PATTERN = (
    Sign("structure", 8, 3),
    Sign("clarity", 60, 600, ratio=True, most=0.95),  # Not alone: a small palm, smoothed, is as clear.
    Sign("sharpness", 0.9, 2, ratio=True),
    Sign("squareness", 0.1, 0.45),
    Sign("irregularity", 0.12, 0.05),
    Sign("two_tone", 0.78, 0.88),
)
OTHER_THING = (
    Sign("edges", 0.85, 2.1),
    Sign("polarity", 1, -0.65),
    Sign("highlights", -4.25, -0.95),
    Sign("shadows", 0.6, -1.55),
    Sign("blankness", 0.6, 1.9),
    Sign("peaks", 1, 2.8),
    Sign("clarity", 58, 1.8, ratio=True),
    Sign("two_tone", 0.71, 0.91),
    Sign("squareness", 0, 0.82),
    Sign("skin", 0.75, 0.05),
    Sign("gaps", 0.05, 0.4, most=0.2),
    Sign("aspect", 1.1, 1.6, most=0.25),
    Sign("motley", 0.02, 0.06),
    Sign("coolness", 0, 0.035, most=0.4),  # A reader may light the palm green or blue.
)


@dataclass(frozen=True)
class Quality:
    """A capture is acceptable when there are no reasons against it. The most pressing comes first."""

    measures: dict[str, float]
    reasons: tuple[Reason, ...]

    @property
    def plain(self) -> bool:
        """Acceptable, and skin from edge to edge. Padding may as well be the background of a hand."""
        return not self.reasons and self.measures["cover"] > PLAIN_COVER

    @property
    def depth(self) -> float:
        """The amplitude of the lines, in grey levels."""
        return 255 * self.measures["contrast"] * self.measures["brightness"]


def judge(sighting: Sighting) -> Quality:
    found = _measure(resize_roi(sighting.roi, ROI_PIXELS)) | tints(sighting.colours)
    found |= {"side": sighting.side, "aspect": max(sighting.roi.shape) / min(sighting.roi.shape)}
    found["structure"] = sum((found[name] - mean) / spread for name, (mean, spread) in ON_NOISE.items())
    blur, noise, other = (
        sum(sign.weight(found) for sign in signs) for signs in (BLUR, NOISE_OR_PATTERN, OTHER_THING)
    )
    unproven = not sighting.known_hand
    dark, burnt = found["brightness"] < MIN_BRIGHTNESS / 255, found["burnt"] > MAX_BURNT
    faint = found["contrast"] < MIN_CONTRAST or found["clarity"] < MIN_CLARITY or found["skin"] < MIN_SKIN
    faults = {
        reasons.TOO_DARK: dark,
        reasons.BURNT_OUT: burnt,
        reasons.TOO_SMALL: sighting.side < MIN_SIDE,
        reasons.NOT_A_PALM: unproven and other > 1 and not (dark or burnt),
        reasons.BLURRED: blur > 1 and found["clarity"] >= MIN_CLARITY,
        reasons.NO_PALM_LINES: faint or (unproven and noise > 1 >= blur),
    }
    found |= {"blur": blur, "noise": noise, "other_thing": other}
    return Quality(found, sighting.faults + tuple(reason for reason, holds in faults.items() if holds))


def _measure(roi: Grey) -> dict[str, float]:
    """Measure within the skin's hull: padding lies round a palm, but gaps within it count."""
    skin = skin_mask(roi, SIDE) > 0
    share = float(np.count_nonzero(skin) / skin.size)
    hull = skin if share == 1 else convex_interior(skin, margin=1)
    if np.count_nonzero(hull) < MIN_SKIN / 2 * hull.size:
        hull = np.ones_like(skin)
    small = resize_roi(roi, SIDE)
    values = _filled(small, hull)
    inner = roi if share == 1 or not (inner := roi[within_border(roi)]).size else inner
    exposure = {
        "brightness": cv2.mean(values)[0] / 255,
        "skin": share,
        "cover": share * roi.size / inner.size,
        "gaps": float(np.count_nonzero(hull & ~skin) / np.count_nonzero(hull)),
        "burnt": float(np.count_nonzero(inner >= BURNT) / inner.size),
    }
    return exposure | vars(measure(values, hull)) | vars(relief(values, hull))


def _filled(small: Grey, skin: Mask) -> Floats:
    """Continue the skin smoothly into the padding, whose edge would otherwise rule every measure."""
    values = small.astype(np.float32)
    if skin.all():
        return values
    known, weight = (cv2.GaussianBlur(part, (0, 0), 3) for part in (values * skin, skin.astype(np.float32)))
    return np.where(skin, values, (known + 1e-3 * values[skin].mean()) / (weight + 1e-3)).astype(np.float32)
