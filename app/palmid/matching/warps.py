"""Read a probe through a warp, at the points of an enrolled sample."""

from typing import cast

import cv2
import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture.picture import resize_roi
from palmid.kernels import kernel
from palmid.matching.alignment import monomials
from palmid.matching.filters import ROI_SIDE, SIDE
from palmid.matching.poses import POSES, Points, grid, move


def lattice(points: Points) -> Floats:
    """Return (8, points): points of an enrolled sample, as `place` takes them."""
    return np.hstack([points, monomials(points)]).T.astype(np.float32, order="C")


_ROI = lattice(grid(ROI_SIDE, -0.25, SIDE / ROI_SIDE))
_CORNERS = grid(4, 0, SIDE / 3)
POSE_WARPS = (np.linalg.pinv(monomials(_CORNERS)) @ (move(_CORNERS, POSES) - _CORNERS)).astype(np.float32)


@kernel
def place(points: Floats, warp: Floats, placed: Floats) -> None:
    """Write (2, points): where the warp takes a lattice's points in the probe."""
    for axis in range(2):
        for point in range(points.shape[1]):
            total = points[axis, point]
            for term in range(6):
                total += warp[term, axis] * points[2 + term, point]
            placed[axis, point] = total


@kernel
def turn(warp: Floats) -> np.float32:
    """Return how far the warp turns the palm, in radians."""
    return np.float32((warp[1, 1] - warp[2, 0]) / SIDE)


def warp_roi(roi: Grey, warp: Floats) -> Grey:
    """Return the ROI as the warp sees it; black out of frame."""
    placed = np.empty((2, ROI_SIDE**2), np.float32)
    place(_ROI, warp, placed)
    x, y = (2 * placed + 0.5).reshape(2, ROI_SIDE, ROI_SIDE)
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
