"""A camera's noise. On a small or dim palm it is as fine and as strong as the lines that are matched."""

import cv2
import numpy as np

from palmid.arrays import Grey

GRAIN = 1.15  # Demosaicing and compression spread the noise over about this many pixels.
AMPLE_SIDE = 160  # A palm of more pixels loses it in being reduced,
AMPLE_DEPTH = 2  # if its lines are this many grey levels deep. At half the depth it takes twice the side.
MOST_SMOOTHING = 1.4  # In pixels of the ROI. Smoothing also raises strangers' scores.
DARKEST, LIGHTEST = 80, 240  # A stretched palm stays clear of what counts as padding or glare.


def without_grain(roi: Grey, side: float, depth: float) -> Grey:
    """Smooth an ROI that was `side` pixels wide as far as it needs. Black padding stays as it is."""
    faintness = AMPLE_DEPTH / min(depth + 1e-3, AMPLE_DEPTH)
    excess, seen = (faintness / side) ** 2 - AMPLE_SIDE**-2, roi > 0
    if excess <= 0 or not seen.any():
        return roi
    sigma = min(GRAIN * len(roi) * excess**0.5, MOST_SMOOTHING)
    total, weight = (cv2.GaussianBlur(part.astype(np.float32), (0, 0), sigma)[seen] for part in (roi, seen))
    skin = total / weight
    # Rounded as they are, faint lines would be lost, and leave flat patches that pass for paint.
    low, high = skin.min(), skin.max()
    if (stretch := min(faintness, (LIGHTEST - DARKEST) / (high - low + 1))) > 1:
        skin = (LIGHTEST + DARKEST) / 2 + stretch * (skin - (low + high) / 2)
    smoothed = np.zeros_like(roi)
    smoothed[seen] = np.rint(skin)
    return smoothed
