"""Padding: what a cropper, a rotation or a painted border adds to an ROI."""

import cv2
import numpy as np

from app.engine.arrays import Grey
from app.engine.capture.masks import Mask

SIDE = 64
BLACK = 10  # Compression leaves black a few levels above zero.
BURNT = 252


def thumbnail(grey: Grey) -> Grey:
    """Reduce to SIDE x SIDE what lies within any border."""
    inside = _inner(_inner(grey).T).T
    return np.asarray(cv2.resize(inside, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def unpadded(small: Grey) -> Mask:
    """Mark all of a thumbnail but its black areas and their soft edges. Black strokes are no padding."""
    black = (small <= min(BLACK, 0.15 * cv2.mean(small)[0])).view(np.uint8)
    if black.any():
        areas = cv2.erode(black, np.ones((3, 3), np.uint8))
        black = np.asarray(cv2.dilate(areas, np.ones((9, 9), np.uint8)), np.uint8)
    return np.asarray(black == 0)


def _inner(grey: Grey) -> Grey:
    """Drop the even rows at the top and the bottom, of any shade, unless they are nearly everything."""
    top, bottom = _even_rows(grey), len(grey) - _even_rows(grey[::-1])
    return grey[top:bottom] if 4 * (bottom - top) > len(grey) else grey


def _even_rows(grey: Grey) -> int:
    """Count them, with one more for the soft edge. Rows beside the picture may ring from compression."""
    lowest, highest = grey[0].min(), grey[0].max()
    if lowest < highest and highest > BLACK // 2 and lowest < BURNT:  # Photographed, not painted.
        return 0
    uneven = np.abs(grey - np.float32(grey[0, 0])).mean(axis=1) > BLACK / 2
    return int(uneven.argmax()) + 1 if uneven.any() else len(grey)
