"""Padding: what a cropper, a rotation or a painted border adds to an ROI."""

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.masks import Mask

SIDE = 64
BLACK = 10  # Compression leaves black a few levels above zero.
BURNT = 252
OBLONG = 1.2  # ROIs are square, or nearly. Camera frames start at 11 : 9.
SQUARE = 1.1
# A border all round may have been painted over the ROI, whose scale is then already right. One that
# leaves under 60% of the side would have left too little to match, so it is a canvas.
CANVAS = 1 / 0.6


def unframed(grey: Grey) -> tuple[slice, slice] | None:
    """The rows and columns of a square that sits on an even canvas, or between even bars."""
    rows, columns = _inner(grey)
    shorter, longer = sorted(grey[rows, columns].shape)
    least = OBLONG if max(grey.shape) > OBLONG * min(grey.shape) else CANVAS
    return (rows, columns) if longer < SQUARE * shorter and max(grey.shape) > least * longer else None


def thumbnail(grey: Grey) -> Grey:
    """Reduce to SIDE x SIDE what lies within any border."""
    return np.asarray(cv2.resize(grey[_inner(grey)], (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def unpadded(small: Grey) -> Mask:
    """Mark all of a thumbnail but its black areas and their soft edges. Black strokes are no padding."""
    black = (small <= min(BLACK, 0.15 * cv2.mean(small)[0])).view(np.uint8)
    if black.any():
        areas = cv2.erode(black, np.ones((3, 3), np.uint8))
        black = np.asarray(cv2.dilate(areas, np.ones((9, 9), np.uint8)), np.uint8)
    return np.asarray(black == 0)


def _inner(grey: Grey) -> tuple[slice, slice]:
    rows = _inner_rows(grey)
    return rows, _inner_rows(grey[rows].T)


def _inner_rows(grey: Grey) -> slice:
    """Leave out the even rows at the top and the bottom, of any shade, unless they are nearly everything."""
    top, bottom = _even_rows(grey), len(grey) - _even_rows(grey[::-1])
    return slice(top, bottom) if 4 * (bottom - top) > len(grey) else slice(0, len(grey))


def _even_rows(grey: Grey) -> int:
    """Count them, with one more for the soft edge. Rows beside the picture may ring from compression."""
    lowest, highest = grey[0].min(), grey[0].max()
    if lowest < highest and highest > BLACK // 2 and lowest < BURNT:  # Photographed, not painted.
        return 0
    uneven = np.abs(grey - np.float32(grey[0, 0])).mean(axis=1) > BLACK / 2
    return int(uneven.argmax()) + 1 if uneven.any() else len(grey)
