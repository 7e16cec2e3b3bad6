"""Masks, and the thresholds that make one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Grey, Ints
from palmid.kernels import kernel

Mask = NDArray[np.bool_]


def convex_interior(region: Mask, margin: int) -> Mask:
    """The convex hull of a region, less a margin for its soft edge."""
    hull = np.zeros(region.shape, np.uint8)
    outlines, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(outlines)), 1)
    return np.asarray(cv2.erode(hull, np.ones((2 * margin + 1,) * 2, np.uint8)), bool)


@kernel
def histogram(values: Grey) -> Ints:
    counts = np.zeros(256, np.int64)
    for value in values.flat:
        counts[value] += 1
    return counts


@kernel
def percentile(counts: Ints, percent: int) -> int:
    """The level with this share of a histogram below it."""
    return int(np.searchsorted(counts.cumsum(), counts.sum() * percent // 100, side="right"))


@kernel
def split(values: Grey) -> tuple[int, float]:
    """Otsu's threshold (the highest level of the darker class), and the share of variance it explains."""
    counts = histogram(values)
    offsets = np.arange(256) - (counts * np.arange(256)).sum() / max(values.size, 1)
    best, between, below, moment = 0, 0.0, 0.0, 0.0
    for level in range(255):
        below += counts[level]
        moment += counts[level] * offsets[level]
        if 0 < below < values.size:
            spread = moment**2 * values.size / (below * (values.size - below))
            if spread > between:
                best, between = level, spread
    return best, between / max((counts * offsets**2).sum(), 1.0)
