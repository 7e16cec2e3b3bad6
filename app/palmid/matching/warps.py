"""Read a probe through a warp, at the points of an enrolled sample."""

from typing import cast

import cv2
import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture.picture import resize_roi
from palmid.kernels import kernel
from palmid.matching.alignment import monomials
from palmid.matching.filters import ROI_SIDE, SIDE
from palmid.matching.poses import Points, grid


class Lattice:
    """Points of an enrolled sample, ready to be warped."""

    def __init__(self, points: Points) -> None:
        self._points, self._terms = points.T.astype(np.float32, order="C"), monomials(points).T.copy()

    def warped(self, warps: Floats) -> Floats:
        """Return (warps, 2, points): their x and y in the probe."""
        return cast(Floats, self._points + warps.mT @ self._terms)


_ROI = Lattice(grid(ROI_SIDE, -0.25, SIDE / ROI_SIDE))


def turns(warps: Floats) -> Floats:
    """Return how far each warp turns the palm, in radians."""
    return (warps[:, 1, 1] - warps[:, 2, 0]) / np.float32(SIDE)


def warp_roi(roi: Grey, warp: Floats) -> Grey:
    """Return the ROI as the warp sees it; black out of frame."""
    x, y = (2 * _ROI.warped(warp) + 0.5).reshape(2, ROI_SIDE, ROI_SIDE)
    return cast(Grey, cv2.remap(resize_roi(roi, ROI_SIDE), x, y, cv2.INTER_LINEAR))


@kernel
def interpolate(image: Floats, channels: int, points: Floats, values: Floats) -> None:
    """Write (channels, points): a square image at the points, bilinearly; zero outside it."""
    side, flat = len(image), image.ravel()
    right_of, below = np.uint64(channels), np.uint64(side * channels)
    for point in range(points.shape[1]):
        x, y = points[0, point], points[1, point]
        if 0 <= x <= side - 1 and 0 <= y <= side - 1:
            left, top = min(int(x), side - 2), min(int(y), side - 2)
            right, down = x - np.float32(left), y - np.float32(top)
            for channel in range(channels):
                at = np.uint64((top * side + left) * channels + channel)  # Unsigned: no test for < 0.
                upper = flat[at] + right * (flat[at + right_of] - flat[at])
                lower = flat[at + below] + right * (flat[at + below + right_of] - flat[at + below])
                values[channel, point] = upper + down * (lower - upper)
        else:
            for channel in range(channels):
                values[channel, point] = 0
