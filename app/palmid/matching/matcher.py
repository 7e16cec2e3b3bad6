"""Read a probe through a warp: to score it against enrolled line codes, and to let the subspaces vote."""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from palmid.arrays import Floats, Grey, Words
from palmid.kernels import kernel
from palmid.kernels.bits import popcount
from palmid.matching.alignment import monomials
from palmid.matching.codes import BLOCK, BLOCKS, SKIN
from palmid.matching.lines import MAP_SIDE, ORIENTATIONS, ROI_SIDE, SIDE, Lines, resize_roi
from palmid.matching.poses import Points, grid

CODE_BITS = BLOCKS * 64 * ORIENTATIONS
QUIET = 0.25  # The share of the skin, lowest in contrast, that no mark on the glass is taken to cover.


class _Lattice:
    """Points of an enrolled sample, ready to be warped."""

    def __init__(self, points: Points) -> None:
        self._points, self.terms = points.T.astype(np.float32, order="C"), monomials(points).T.copy()

    def warped(self, warps: Floats) -> Floats:
        """Return (warps, 2, points): their x and y in the probe."""
        return cast(Floats, self._points + warps.mT @ self.terms)


_CODE = _Lattice((grid(SIDE // BLOCK, 0, BLOCK)[:, None] + grid(8, 0, 2)).reshape(-1, 2))
_MAP = _Lattice(grid(MAP_SIDE, 1.5, SIDE / MAP_SIDE))
_ROI = _Lattice(grid(ROI_SIDE, -0.25, SIDE / ROI_SIDE))


def score(lines: Lines, codes: Words, warps: Floats) -> Floats:
    """Return the correlation of the line codes where both show skin, times the root of that share.

    The root gives chance agreement the same spread at any overlap, so a sliver cannot match by luck.
    """
    turns = (warps[:, 1, 1] - warps[:, 2, 0]) * np.float32(ORIENTATIONS / np.pi / SIDE)
    return _correlate(lines.fine, codes, _CODE.warped(warps), turns)


def quiet_score(lines: Lines, codes: Words, warps: Floats) -> Floats:
    """Return the score that the faintest parts of the probe give alone, on the scale of the whole."""
    contrasts = np.sort(lines.contrast[lines.skin > 0])
    quiet = lines.contrast <= contrasts[int(QUIET * len(contrasts))]
    return score(replace(lines, fine=lines.fine * quiet[:, :, None]), codes, warps) / np.float32(QUIET**0.5)


def share_at_rest(warps: Floats) -> Floats:
    """Return the share of the frame that each warp moves by less than about a pixel."""
    shifts = warps.mT @ _MAP.terms
    return cast(Floats, np.clip(1.5 - np.hypot(shifts[:, 0], shifts[:, 1]), 0, 1).mean(axis=1))


def warp_line_maps(lines: Lines, warps: Floats) -> Floats:
    """Return (warps, 96, 16): the probe's line map as each warp sees it; featureless out of frame."""
    points = (_MAP.warped(warps) - np.float32(0.5)) / np.float32(2)  # The energy is kept at half size.
    return _read_maps(lines.energy, points).reshape(len(warps), ORIENTATIONS * MAP_SIDE, MAP_SIDE)


def warp_roi(roi: Grey, warp: Floats) -> Grey:
    """Return the ROI as the warp sees it; black out of frame."""
    x, y = (2 * _ROI.warped(warp) + 0.5).reshape(2, ROI_SIDE, ROI_SIDE)
    return cast(Grey, cv2.remap(resize_roi(roi, ROI_SIDE), x, y, cv2.INTER_LINEAR))


@kernel
def _interpolate(image: Floats, points: Floats, outside: float, values: Floats) -> None:
    """Write (6, points): a square image's six channels at the points, bilinearly."""
    side, flat = len(image), image.ravel()
    right_of, below = np.uint64(ORIENTATIONS), np.uint64(side * ORIENTATIONS)
    for point in range(points.shape[1]):
        x, y = points[0, point], points[1, point]
        if 0 <= x <= side - 1 and 0 <= y <= side - 1:
            left, top = min(int(x), side - 2), min(int(y), side - 2)
            right, down = x - np.float32(left), y - np.float32(top)
            for channel in range(ORIENTATIONS):
                at = np.uint64((top * side + left) * ORIENTATIONS + channel)  # Unsigned: no test for < 0.
                upper = flat[at] + right * (flat[at + right_of] - flat[at])
                lower = flat[at + below] + right * (flat[at + below + right_of] - flat[at + below])
                values[channel, point] = upper + down * (lower - upper)
        else:
            for channel in range(ORIENTATIONS):
                values[channel, point] = outside


@kernel
def _correlate(fine: Floats, codes: Words, points: Floats, turns: Floats) -> Floats:
    scores = np.empty(len(codes), np.float32)
    values = np.empty((ORIENTATIONS, BLOCKS * 64 + 16), np.float32)  # Padded, or its rows share cache sets.
    for sample in range(len(codes)):
        _interpolate(fine, points[sample], 0.0, values)
        blend, towards = min(abs(turns[sample]), np.float32(1)), 1 if turns[sample] > 0 else -1
        compared = unequal = 0
        for plane in range(ORIENTATIONS):
            # A turned line answers between its own filter and the next.
            own, beside = values[plane], values[(plane + towards) % ORIENTATIONS]
            for block in range(BLOCKS):
                above = below = np.uint64(0)
                for bit in range(64):
                    at = np.uint64(64 * block + bit)
                    value = own[at] + blend * (beside[at] - own[at])
                    above |= np.uint64(value > 0) << np.uint64(bit)
                    below |= np.uint64(value < 0) << np.uint64(bit)
                shared = (above | below) & codes[sample, block, SKIN]
                compared += popcount(shared)
                unequal += popcount((above ^ codes[sample, block, plane]) & shared)
        scores[sample] = max(compared - 2 * unequal, 0) / np.sqrt(max(compared, 1) * CODE_BITS)
    return scores


@kernel
def _read_maps(energy: Floats, points: Floats) -> Floats:
    maps = np.empty((len(points), ORIENTATIONS, MAP_SIDE * MAP_SIDE), np.float32)
    for warp in range(len(points)):
        _interpolate(energy, points[warp], 1 / ORIENTATIONS, maps[warp])
    return maps
