"""Score a warped probe against enrolled line codes."""

import numpy as np

from app.engine.alignment import monomials
from app.engine.arrays import Floats, Words, kernel
from app.engine.bits import popcount
from app.engine.codes import BLOCK, BLOCKS, SKIN
from app.engine.lines import MAP_SIDE, ORIENTATIONS, SIDE, Lines
from app.engine.poses import grid

_CODE_POINTS = (grid(SIDE // BLOCK, 0, BLOCK)[:, None] + grid(8, 0, 2)).reshape(-1, 2)
_CODE_TERMS = monomials(_CODE_POINTS)
_CODE_ORIGINS = _CODE_POINTS.astype(np.float32)
_MAP_POINTS = grid(MAP_SIDE, 1.5, SIDE / MAP_SIDE)
_MAP_TERMS = monomials(_MAP_POINTS)
_MAP_ORIGINS = _MAP_POINTS.astype(np.float32)


def score(lines: Lines, codes: Words, warps: Floats) -> Floats:
    """Return the correlation of the line codes where both show skin, times the root of that share.

    The root gives chance agreement the same spread at any overlap, so a sliver cannot match by luck.
    """
    turns = (warps[:, 1, 1] - warps[:, 2, 0]) / SIDE * (ORIENTATIONS / np.pi)
    return _correlate(lines.fine, lines.skin, codes, _CODE_ORIGINS + _CODE_TERMS @ warps, turns)


def warp_line_maps(lines: Lines, warps: Floats) -> Floats:
    """Return (warps, 96, 16): the probe's line map as each warp sees it; featureless out of frame."""
    return _read_maps(lines.energy, (_MAP_ORIGINS + _MAP_TERMS @ warps - 0.5) / 2)


@kernel
def _interpolate(image: Floats, x: float, y: float, values: Floats) -> bool:
    """Write the six channels at a point, or return False if it lies outside."""
    last = len(image) - 1
    if not (0 <= x <= last and 0 <= y <= last):
        return False
    left, top = min(int(x), last - 1), min(int(y), last - 1)
    right, down = np.float32(x - left), np.float32(y - top)
    for c in range(ORIENTATIONS):
        upper = image[top, left, c] + right * (image[top, left + 1, c] - image[top, left, c])
        lower = image[top + 1, left, c] + right * (image[top + 1, left + 1, c] - image[top + 1, left, c])
        values[c] = upper + down * (lower - upper)
    return True


@kernel
def _correlate(fine: Floats, skin: Floats, codes: Words, points: Floats, turns: Floats) -> Floats:
    scores = np.empty(len(codes), np.float32)
    values, words = np.empty(ORIENTATIONS, np.float32), np.empty(ORIENTATIONS, np.uint64)
    for sample in range(len(codes)):
        # A turned line answers between its own filter and the next.
        blend, towards = min(abs(turns[sample]), np.float32(1)), 1 if turns[sample] > 0 else ORIENTATIONS - 1
        compared = unequal = 0
        for block in range(BLOCKS):
            words[:] = 0
            shared = np.uint64(0)
            for point in range(64):
                x, y = points[sample, 64 * block + point, 0], points[sample, 64 * block + point, 1]
                if _interpolate(fine, x, y, values) and skin[int(y + 0.5), int(x + 0.5)]:
                    shared |= np.uint64(1) << np.uint64(point)
                    for c in range(ORIENTATIONS):
                        value = values[c] + blend * (values[(c + towards) % ORIENTATIONS] - values[c])
                        words[c] |= np.uint64(value > 0) << np.uint64(point)
            shared &= codes[sample, block, SKIN]
            compared += ORIENTATIONS * popcount(shared)
            for c in range(ORIENTATIONS):
                unequal += popcount((words[c] ^ codes[sample, block, c]) & shared)
        scores[sample] = max(compared - 2 * unequal, 0) / np.sqrt(
            max(compared, 1) * BLOCKS * 64 * ORIENTATIONS
        )
    return scores


@kernel
def _read_maps(energy: Floats, points: Floats) -> Floats:
    maps = np.full((len(points), ORIENTATIONS, MAP_SIDE * MAP_SIDE), 1 / ORIENTATIONS, np.float32)
    values = np.empty(ORIENTATIONS, np.float32)
    for warp in range(len(points)):
        for point in range(MAP_SIDE * MAP_SIDE):
            if _interpolate(energy, points[warp, point, 0], points[warp, point, 1], values):
                for c in range(ORIENTATIONS):
                    maps[warp, c, point] = values[c]
    return maps.reshape(len(points), ORIENTATIONS * MAP_SIDE, MAP_SIDE)
