"""Tell skin from padding and glare, which look alike on everybody and would make strangers agree."""

import cv2
import numpy as np

from app.engine.arrays import Floats, Grey

DARK = 0.25  # Of the median brightness. The deepest creases are thin, so only areas count.
BURNT = 252
AREA = np.ones((5, 5), np.uint8)
PAINTED = np.ones((7, 7), np.uint8)  # Sensor noise leaves no patch this large exactly flat.
RIM = np.ones((3, 3), np.uint8)


def skin_mask(roi: Grey, side: int) -> Floats:
    """Return 1 where the 128 x 128 `roi` shows skin and 0 elsewhere, reduced to `side` x `side`."""
    median = np.median(roi[::8, ::8])
    extreme = ((roi <= DARK * median) | (roi >= BURNT)).view(np.uint8)
    flat = (cv2.morphologyEx(roi, cv2.MORPH_GRADIENT, PAINTED) == 0).view(np.uint8)
    # Erosion takes the outside of the frame for padding, so a border thinner than AREA counts too.
    blank = cv2.morphologyEx(extreme, cv2.MORPH_OPEN, AREA) | cv2.dilate(flat, PAINTED)
    blank = cv2.resize(cv2.dilate(blank, RIM) * 255, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(blank == 0, np.float32)
