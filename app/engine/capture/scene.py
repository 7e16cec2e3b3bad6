"""A first glance at a picture: is it skin from edge to edge, as an ROI is, or a thing on a background?"""

from enum import Enum, auto

import cv2
import numpy as np

from app.engine.arrays import Grey
from app.engine.capture.masks import Mask, split
from app.engine.capture.padding import BLACK, BURNT

# The strongest edges over the typical slope. Skin is evenly rough, at 2 to 3; a hand's outline against
# a plain background gives 6 and more.
SKIN_EDGES, OBJECT_EDGES = 3.5, 4.5
TWO_TONE = 0.78  # Two grey levels explain 75% of the variance of a ramp, and 64% of that of noise.
OBLONG = 1.2  # ROIs are square, or nearly. Camera frames start at 11 : 9.
PLAIN = 3  # Grey levels across three pixels of the thumbnail.
BUSY = 0.25  # The strongest edges over the brightness.


class Scene(Enum):
    SKIN = auto()
    UNCLEAR = auto()
    OBJECT = auto()


def glance(small: Grey, size: tuple[int, int], large: bool) -> Scene:
    """Classify the thumbnail of a picture of that size. A `large` one has more pixels than an ROI needs."""
    # A median removes creases and keeps outlines. OpenCV vectorises it only on rows of over 64 pixels.
    widened = cv2.copyMakeBorder(small, 0, 0, 2, 2, cv2.BORDER_REPLICATE)
    smooth = np.ascontiguousarray(cv2.medianBlur(widened, 5)[:, 2:-2], np.uint8)
    slopes = np.asarray(cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), np.uint8)
    strongest = _percentile(slopes.ravel(), 96)
    edges = strongest / (_percentile(slopes[(smooth > BLACK) & (smooth < BURNT)], 50) + 1)
    if max(size) > OBLONG * min(size):
        cluttered = large and (edges > SKIN_EDGES or strongest > BUSY * cv2.mean(smooth)[0])
        return Scene.OBJECT if cluttered or edges > OBJECT_EDGES else Scene.UNCLEAR
    if edges <= SKIN_EDGES:
        return Scene.SKIN
    level, two_tone = split(smooth.ravel())
    if edges <= OBJECT_EDGES or two_tone <= TWO_TONE:
        return Scene.UNCLEAR
    most, rest = sorted((smooth > level, smooth <= level), key=np.count_nonzero, reverse=True)
    thin = not cv2.erode(rest.view(np.uint8), np.ones((7, 7), np.uint8)).any()  # Strokes, or a rim.
    return Scene.UNCLEAR if thin or _is_crop(most, slopes) else Scene.OBJECT


def _is_crop(region: Mask, slopes: Grey) -> bool:
    """Whether a region could be the skin of a padded ROI: convex, or nearly everything and not plain."""
    area = int(np.count_nonzero(region))
    hull = np.zeros(region.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(region.view(np.uint8))), 1)
    if area > 0.96 * np.count_nonzero(hull):
        return True
    return area > 0.85 * region.size and _percentile(slopes[region], 50) >= PLAIN


def _percentile(values: Grey, percent: int) -> int:
    return int(np.bincount(values, minlength=1).cumsum().searchsorted(percent * values.size // 100))
