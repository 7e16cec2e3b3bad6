"""How well a warped probe agrees with enrolled line codes: as a whole, and in its weakest parts."""

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Words
from palmid.kernels import kernel
from palmid.kernels.bits import popcount
from palmid.matching.codes import BLOCK, BLOCKS, SKIN
from palmid.matching.filters import SIDE
from palmid.matching.lines import ORIENTATIONS, Lines
from palmid.matching.poses import grid
from palmid.matching.warps import interpolate, lattice, place, turn

CODE_BITS = BLOCKS * 64 * ORIENTATIONS
WHOLE, FAINT_SKIN, WEAKEST_ORIENTATION, WEAKER_HALF = PARTS = range(4)

_POINTS = lattice((grid(SIDE // BLOCK, 0, BLOCK)[:, None] + grid(8, 0, 2)).reshape(-1, 2))


def line_agreement(lines: Lines, codes: Words, warps: Floats) -> Floats:
    """Return (samples, PARTS): the codes' correlation where both show skin, times the root of that share.

    The root gives chance agreement the same spread at any overlap, so a sliver cannot match by luck.
    """
    return _agree(lines.fine, lines.faint, codes, _POINTS, warps)


@kernel
def _agree(fine: Floats, faint: NDArray[np.bool_], codes: Words, points: Floats, warps: Floats) -> Floats:
    agreement = np.empty((len(codes), 4), np.float32)
    values = np.empty((ORIENTATIONS, BLOCKS * 64 + 16), np.float32)  # Padded, or its rows share cache sets.
    # Bits compared, and equal less unequal ones.
    compared, lead = np.empty((2, ORIENTATIONS, BLOCKS), np.float32)
    placed = np.empty((2, BLOCKS * 64), np.float32)
    for sample in range(len(codes)):
        place(points, warps[sample], placed)
        interpolate(fine, ORIENTATIONS, placed, values)
        faint_points, steps = (
            _faint_points(faint, placed),
            turn(warps[sample]) * np.float32(ORIENTATIONS / np.pi),
        )
        blend, towards = min(abs(steps), np.float32(1)), 1 if steps > 0 else -1
        faint_compared = faint_unequal = 0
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
                unequal = (above ^ codes[sample, block, plane]) & shared
                compared[plane, block] = popcount(shared)
                lead[plane, block] = popcount(shared) - 2 * popcount(unequal)
                faint_compared += popcount(shared & faint_points[block])
                faint_unequal += popcount(unequal & faint_points[block])
        total = max(compared.sum(), 1)
        agreement[sample, WHOLE] = lead.sum() / total
        agreement[sample, FAINT_SKIN] = (faint_compared - 2 * faint_unequal) / max(faint_compared, total / 6)
        agreement[sample, WEAKEST_ORIENTATION] = lead.sum(axis=1).min() * ORIENTATIONS / total
        agreement[sample, WEAKER_HALF] = _weaker_half(lead.sum(axis=0), compared.sum(axis=0)) * 2 / total
        agreement[sample] *= np.sqrt(total / CODE_BITS)
    return agreement


@kernel
def _faint_points(faint: NDArray[np.bool_], points: Floats) -> Words:
    words = np.zeros(BLOCKS, np.uint64)
    for point in range(BLOCKS * 64):
        x, y = (
            min(max(int(points[0, point] + 0.5), 0), SIDE - 1),
            min(max(int(points[1, point] + 0.5), 0), SIDE - 1),
        )
        words[point // 64] |= np.uint64(faint[y, x]) << np.uint64(point % 64)
    return words


@kernel
def _weaker_half(lead: Floats, compared: Floats) -> float:
    """Sum the lead over the half of the bits whose blocks agree least, wherever those lie."""
    rates = lead / np.maximum(compared, np.float32(1))
    total, left = 0.0, compared.sum() / 2
    for _ in range(BLOCKS):
        block = rates.argmin()
        taken = min(compared[block], left)
        total, left, rates[block] = total + taken * rates[block], left - taken, 2
    return total
