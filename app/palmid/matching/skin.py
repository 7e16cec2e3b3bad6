"""Tell skin from padding and glare, which look alike on everybody and would make strangers agree."""

import cv2
import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey

DARK = 0.25  # Of the median brightness. The deepest creases are thin, so only areas count.
BURNT = 252
AREA = np.ones((5, 5), np.uint8)
PAINTED = np.ones((7, 7), np.uint8)  # Sensor noise leaves no patch this large exactly flat.
EVEN = 0.25  # Of the median range of grey along a row or column. Skin is never so even from end to end.
RIM = np.ones((3, 3), np.uint8)


def skin_mask(roi: Grey, side: int) -> Floats:
    """Return 1 where the 128 x 128 `roi` shows skin and 0 elsewhere, reduced to `side` x `side`."""
    median = _median(roi[::8, ::8])
    extreme = ((roi <= DARK * median) | (roi >= BURNT)).view(np.uint8)
    flat = (cv2.morphologyEx(roi, cv2.MORPH_GRADIENT, PAINTED) == 0).view(np.uint8)
    blank = cv2.bitwise_or(cv2.morphologyEx(extreme, cv2.MORPH_OPEN, AREA), cv2.dilate(flat, PAINTED))
    blank[_margins(roi, axis=1)] = blank[:, _margins(roi, axis=0)] = 1
    blank = cv2.resize(cv2.dilate(blank, RIM) * 255, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(blank == 0, np.float32)


def _margins(roi: Grey, axis: int) -> NDArray[np.bool_]:
    """Mark the columns (axis 0) or rows (axis 1) of a border, of any width and shade."""
    size = (16, len(roi)) if axis else (len(roi), 16)  # Averaged along its length, to lose the noise.
    ranges = np.ptp(cv2.resize(roi, size, interpolation=cv2.INTER_AREA), axis=axis)
    even = ranges <= EVEN * _median(ranges)
    return np.logical_and.accumulate(even) | np.logical_and.accumulate(even[::-1])[::-1]


def _median(values: cv2.typing.MatLike) -> int:
    return int(np.sort(values, axis=None)[values.size // 2])  # np.median takes five times as long.
