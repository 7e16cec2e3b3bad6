"""What is no skin in an ROI: borders, padding and glare. They look alike on everybody."""

import cv2
import numpy as np

from palmid.arrays import Floats, Grey

DARK = 0.25  # Of the median brightness. The deepest creases are thin, so only areas count.
BURNT = 252
AREA = np.ones((5, 5), np.uint8)
PAINTED = np.ones((7, 7), np.uint8)  # Sensor noise leaves no patch this large exactly flat.
EVEN = 0.25  # Of the median range of grey along a row or column. Skin is never so even from end to end.
RIM = np.ones((3, 3), np.uint8)


def within_border(grey: Grey) -> tuple[slice, slice]:
    """The rows and columns inside an even border, of any width and shade."""
    return _uneven(grey, axis=1), _uneven(grey, axis=0)


def skin_mask(roi: Grey, side: int) -> Floats:
    """Return 1 where the 128 x 128 `roi` shows skin and 0 elsewhere, reduced to `side` x `side`."""
    median = _median(roi[::8, ::8])
    extreme = ((roi <= DARK * median) | (roi >= BURNT)).view(np.uint8)
    flat = (cv2.morphologyEx(roi, cv2.MORPH_GRADIENT, PAINTED) == 0).view(np.uint8)
    patches = cv2.bitwise_or(cv2.morphologyEx(extreme, cv2.MORPH_OPEN, AREA), cv2.dilate(flat, PAINTED))
    blank, inner = np.ones_like(roi), within_border(roi)
    blank[inner] = patches[inner]
    reduced = cv2.resize(cv2.dilate(blank, RIM) * 255, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(reduced == 0, np.float32)


def _uneven(grey: Grey, axis: int) -> slice:
    """The columns (axis 0) or rows (axis 1) from the first uneven one to the last."""
    size = (16, grey.shape[0]) if axis else (grey.shape[1], 16)  # Averaged along its length, to lose noise.
    ranges = np.ptp(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), axis=axis)
    if not (unpainted := ranges[ranges > 1]).size:
        return slice(0, 0)
    (uneven,) = np.nonzero(ranges > EVEN * _median(unpainted))
    return slice(int(uneven[0]), int(uneven[-1]) + 1)


def _median(values: cv2.typing.MatLike) -> int:
    return int(np.sort(values, axis=None)[values.size // 2])  # np.median takes five times as long.
