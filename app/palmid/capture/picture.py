"""A decoded picture, and the ways of resizing one."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Grey


@dataclass(frozen=True)
class Picture:
    pixels: Grey  # (height, width), or (height, width, 3) in RGB order; contiguous and writable
    size: tuple[int, int]  # Width and height before any reduction.

    @cached_property
    def grey(self) -> Grey:
        if self.pixels.ndim == 2:
            return self.pixels
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.uint8)

    @cached_property
    def halved(self) -> "Picture":
        return Picture(halve(self.pixels), self.size)

    def holds(self, points: NDArray[np.complex128]) -> NDArray[np.bool_]:
        """Say of each point, x + iy, whether it lies within the pixels."""
        height, width = self.pixels.shape[:2]
        x, y = points.real, points.imag
        return np.asarray((x >= 0) & (x < width) & (y >= 0) & (y < height))


def shrink(pixels: Grey, side: int) -> Grey:
    """Average a picture down until its longer side is at most `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def resize_roi(roi: Grey, side: int) -> Grey:
    if roi.shape == (side, side):
        return roi
    method = cv2.INTER_AREA if min(roi.shape) >= side else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(roi, (side, side), interpolation=method), np.uint8)


def halve(pixels: Grey) -> Grey:
    return np.asarray(cv2.pyrDown(pixels), np.uint8)
