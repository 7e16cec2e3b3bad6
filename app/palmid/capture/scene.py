"""A first glance at a picture: is it skin from edge to edge, as an ROI is, or a thing on a background?"""

from enum import Enum, auto

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.masks import convex_interior, split
from palmid.capture.padding import BLACK, BURNT, OBLONG

# The strongest edges over the typical slope. Skin is evenly rough, at 2 to 3; a hand's outline against
# a plain background gives 6 and more.
SKIN_EDGES, OBJECT_EDGES = 3.5, 4.5
TWO_TONE = 0.78  # Two grey levels explain 75% of the variance of a ramp, and 64% of that of noise.
GAPS = 0.08  # Black within the hull. A loose crop may reach a little way between the fingers.
BUSY = 0.25  # The strongest edges over the brightness.


class Scene(Enum):
    SKIN = auto()
    UNCLEAR = auto()
    OBJECT = auto()


def glance(small: Grey, shape: tuple[int, ...], large: bool) -> Scene:
    """Classify the thumbnail of a picture of that shape. A `large` one has more pixels than an ROI needs."""
    # A median removes creases and keeps outlines. OpenCV vectorises it only on rows of over 64 pixels.
    widened = cv2.copyMakeBorder(small, 0, 0, 2, 2, cv2.BORDER_REPLICATE)
    smooth = np.ascontiguousarray(cv2.medianBlur(widened, 5)[:, 2:-2], np.uint8)
    slopes = np.asarray(cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), np.uint8)
    unclipped = (smooth > BLACK) & (smooth < BURNT)
    edges = _edges(slopes.ravel(), slopes[unclipped])
    if max(shape) > OBLONG * min(shape):
        busy = _percentile(slopes.ravel(), 96) > BUSY * cv2.mean(smooth)[0]
        cluttered = large and (edges > SKIN_EDGES or busy)
        return Scene.OBJECT if cluttered or edges > OBJECT_EDGES else Scene.UNCLEAR
    black = smooth <= BLACK
    if edges <= SKIN_EDGES and np.count_nonzero(black) <= GAPS * black.size:
        return Scene.SKIN
    # The edges may be those of padding. An ROI is convex, so judge what lies within its hull.
    inside = convex_interior(np.pad(unclipped[1:-1, 1:-1], 1), margin=2)
    if np.count_nonzero(black & inside) > GAPS * np.count_nonzero(inside):
        return Scene.OBJECT
    edges = _edges(slopes[inside], slopes[inside & unclipped])
    clear, faint = (OBJECT_EDGES, SKIN_EDGES) if large else (2 * OBJECT_EDGES, OBJECT_EDGES)
    outlined = edges > clear or (edges > faint and split(smooth[inside])[1] > TWO_TONE)
    return Scene.OBJECT if outlined else Scene.UNCLEAR


def _edges(slopes: Grey, unclipped: Grey) -> float:
    """The strongest slopes over the typical one. Clipped areas are flat, and so not typical."""
    return _percentile(slopes, 96) / (_percentile(unclipped, 50) + 1)


def _percentile(values: Grey, percent: int) -> int:
    return int(np.bincount(values, minlength=1).cumsum().searchsorted(percent * values.size // 100))
