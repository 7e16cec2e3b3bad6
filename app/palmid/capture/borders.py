"""What is no skin in an ROI: borders, padding and glare. They look alike on everybody."""

import cv2
import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey
from palmid.capture.masks import histogram, percentile
from palmid.kernels import kernel

DARK = 0.25  # Of the median brightness. The deepest creases are thin, so only areas count.
BURNT = 252
AREA = np.ones((5, 5), np.uint8)
PAINTED = np.ones((7, 7), np.uint8)  # Sensor noise leaves no patch this large exactly flat.
EVEN = 0.25  # Of the median range of grey along a row or column. Skin is never so even from end to end.
STRETCHES = 16  # A row or column is averaged into this many, to lose noise.
RIM = np.ones((3, 3), np.uint8)


def within_border(grey: Grey) -> tuple[slice, slice]:
    """The rows and columns inside an even border, of any width and shade."""
    sums = np.asarray(cv2.integral(grey), np.int32)
    return slice(*_uneven(sums)), slice(*_uneven(sums.T))


def skin_mask(roi: Grey, side: int) -> Floats:
    """Return 1 where the 128 x 128 `roi` shows skin and 0 elsewhere, reduced to `side` x `side`."""
    extreme, inner = cv2.erode(_extreme(roi), AREA), within_border(roi)
    flat = (cv2.erode(roi, PAINTED) == cv2.dilate(roi, PAINTED)).view(np.uint8)
    if roi[inner].size == roi.size and not cv2.hasNonZero(extreme | flat):
        return np.ones((side, side), np.float32)
    blank = np.ones_like(roi)
    blank[inner] = cv2.bitwise_or(cv2.dilate(extreme, AREA), cv2.dilate(flat, PAINTED))[inner]
    reduced = cv2.resize(cv2.dilate(blank, RIM) * 255, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(reduced == 0, np.float32)


@kernel
def _extreme(roi: Grey) -> Grey:
    dark = np.uint8(DARK * percentile(histogram(roi[::8, ::8]), 50))
    values, extreme = roi.ravel(), np.empty(roi.size, np.uint8)
    for at in range(roi.size):
        extreme[at] = (values[at] <= dark) | (values[at] >= BURNT)
    return extreme.reshape(roi.shape)


@kernel
def _uneven(sums: NDArray[np.int32]) -> tuple[int, int]:
    """The first uneven row of a picture and the one after the last, given its integral."""
    rows, length = sums.shape[0] - 1, sums.shape[1] - 1
    darkest, lightest = np.full(rows, np.float32(255)), np.zeros(rows, np.float32)
    count = min(STRETCHES, length)
    for stretch in range(count):
        start, stop = stretch * length // count, (stretch + 1) * length // count
        for row in range(rows):
            total = sums[row + 1, stop] - sums[row, stop] - sums[row + 1, start] + sums[row, start]
            mean = np.rint(np.float32(total) / np.float32(stop - start))
            darkest[row], lightest[row] = min(darkest[row], mean), max(lightest[row], mean)
    ranges = (lightest - darkest).astype(np.uint8)
    unpainted = histogram(ranges[ranges > 1])
    if not unpainted.any():
        return 0, 0
    uneven = np.flatnonzero(ranges > EVEN * percentile(unpainted, 50))
    return uneven[0], uneven[-1] + 1
