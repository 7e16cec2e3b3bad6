"""Find the smooth warp that lays a probe on an enrolled sample."""

from itertools import product
from typing import cast

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Ints, Words
from palmid.kernels import kernel
from palmid.kernels.bits import popcount
from palmid.matching.codes import BLOCK, BLOCKS, MARGIN, SKIN, TABLE
from palmid.matching.filters import SIDE
from palmid.matching.lines import ORIENTATIONS
from palmid.matching.poses import CENTRE, POSES, Points, grid, move

Shorts = NDArray[np.int16]

WINDOW = 24  # Each block is tried this many pixels each way, round where the search key's pose puts it.
CELLS = WINDOW * WINDOW
STEP_COST, DIAGONAL_COST = 12, 20  # For a block that strays one pixel from the rest, in bits of its 384.
PEAK = 1.5  # Lines that agree at one place still do this many pixels from it.

_MIDDLE = BLOCK / 2 - 1
_CENTRES = grid(SIDE // BLOCK, _MIDDLE, BLOCK)
_CORNERS = np.rint(move(_CENTRES, POSES) - _MIDDLE).astype(np.int64)


def _corrections(degrees: tuple[float, ...], scales: tuple[float, ...], tilts: tuple[float, ...]) -> Ints:
    """Return (corrections, BLOCKS): each block's offset in its window, under each change to the pose."""
    poses = np.array(list(product((0,), (0,), degrees, scales, tilts, tilts)))
    return cast(Ints, np.rint(move(_CENTRES, poses) - _CENTRES).astype(np.int64) @ (1, WINDOW))


LEVEL = _corrections((0, -4, 4, -8, 8), (0, -0.05, 0.05, -0.1, 0.1), (0,))
TILTED = _corrections((0, -4, 4), (0, -0.06, 0.06), (0, -0.05, 0.05, -0.1, 0.1))  # Nine times the work.
# Zeros before and after a window, so that a block reads inside its array however it is corrected and strays.
APRON = (int(np.abs(np.vstack([LEVEL, TILTED])).max()) // WINDOW + 2) * WINDOW


def monomials(points: Points) -> Floats:
    """Return (points, 6): 1, x, y, xx, yy, xy about the centre. A warp is their weights, (6, 2)."""
    x, y = ((points - CENTRE) / (SIDE / 2)).T
    return np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1).astype(np.float32)


_TERMS = monomials(_CENTRES).astype(np.float64)
_STIFFNESS = np.diag([0, 200, 200, 2000, 2000, 2000])  # In squared bits, as the blocks' weights are.


def align(
    table: Words, codes: Words, poses: Ints, corrections: Ints = LEVEL, avoid: Floats | None = None
) -> Floats:
    """Return (samples, 6, 2): the warps whose displacement takes each sample's points to the probe's.

    With a warp to `avoid` for each sample, return the best of those that lie elsewhere.
    """
    corners = _CORNERS[poses]
    expected = corners + _MIDDLE - _CENTRES
    barred = np.full(expected.shape, 2.0 * WINDOW) if avoid is None else _TERMS @ avoid - expected
    found = _place_blocks(table, codes, corners, corrections, barred + WINDOW // 2)
    shifts = expected + found[:, :, :2]
    weighted = _TERMS.T * np.maximum(found[:, None, :, 2], 5) ** 2
    return np.linalg.solve(weighted @ _TERMS + _STIFFNESS, weighted @ shifts).astype(np.float32)


@kernel
def _place_blocks(table: Words, codes: Words, corners: Ints, offsets: Ints, barred: Points) -> Floats:
    """Return (samples, BLOCKS, 3): each block's x and y from its expected corner, and its agreement."""
    found = np.zeros((len(codes), BLOCKS, 3), np.float32)
    exact = np.zeros((BLOCKS, CELLS + 2 * APRON), np.int16)
    loose = np.zeros_like(exact)
    for sample in range(len(codes)):
        for block in range(BLOCKS):
            x, y = corners[sample, block] + (MARGIN - WINDOW // 2)
            _slide(table, codes[sample, block], x, y, exact[block, APRON:])
            _clear_peak(exact[block, APRON:], barred[sample, block, 0], barred[sample, block, 1])
            _loosen(exact[block, APRON - WINDOW - 1 :], loose[block, APRON:])
        correction, cell = _best_placing(loose, offsets)
        for block in range(BLOCKS):
            _settle(exact[block], cell + offsets[correction, block], found[sample, block])
    return found


@kernel
def _slide(table: Words, words: Words, left: int, top: int, agreement: Shorts) -> None:
    """Write one block's equal less unequal bits at each cell of its window."""
    if min(left, top) < 0 or max(left, top) > TABLE - WINDOW:
        agreement[:CELLS] = 0
        return
    flat, skin = table.ravel(), words[SKIN]
    for y in range(WINDOW):
        row, out = flat[(top + y) * TABLE + left :], agreement[y * WINDOW :]
        for x in range(WINDOW):
            shared = row[SKIN * TABLE * TABLE + x] & skin
            unequal = 0
            for plane in range(ORIENTATIONS):
                unequal += popcount((row[plane * TABLE * TABLE + x] ^ words[plane]) & shared)
            out[x] = ORIENTATIONS * popcount(shared) - 2 * unequal


@kernel
def _clear_peak(agreement: Shorts, x: float, y: float) -> None:
    for row in range(max(int(np.ceil(y - PEAK)), 0), min(int(y + PEAK) + 1, WINDOW)):
        for column in range(max(int(np.ceil(x - PEAK)), 0), min(int(x + PEAK) + 1, WINDOW)):
            agreement[row * WINDOW + column] = min(agreement[row * WINDOW + column], 0)


@kernel
def _loosen(exact: Shorts, loose: Shorts) -> None:
    """Let a block stray one pixel at a cost. `exact` starts one row and one column early."""
    for cell in range(CELLS):
        middle, last = cell + WINDOW, cell + 2 * WINDOW
        step = max(exact[cell + 1], exact[middle], exact[middle + 2], exact[last + 1])
        diagonal = max(exact[cell], exact[cell + 2], exact[last], exact[last + 2])
        loose[cell] = max(exact[middle + 1], np.int16(step - STEP_COST), np.int16(diagonal - DIAGONAL_COST))


@kernel
def _best_placing(loose: Shorts, offsets: Ints) -> tuple[int, int]:
    """Return the correction and the cell at which the blocks agree most in sum."""
    total = np.empty(CELLS, np.int16)
    best, best_correction, best_cell = 0, 0, CELLS // 2 + WINDOW // 2
    for correction in range(len(offsets)):
        total[:] = 0
        for block in range(BLOCKS):
            moved = loose[block, APRON + offsets[correction, block] :]
            for cell in range(CELLS):
                total[cell] += moved[cell]
        peak = total[0]
        for cell in range(CELLS):
            peak = max(peak, total[cell])
        if peak > best:
            best, best_correction, best_cell = peak, correction, int(total.argmax())
    return best_correction, best_cell


@kernel
def _settle(exact: Shorts, cell: int, found: Floats) -> None:
    """Write the x, y and agreement of the block's best place within a pixel of `cell`."""
    best = -np.inf
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            at = cell + dy * WINDOW + dx
            value = exact[APRON + at] - (0, STEP_COST, DIAGONAL_COST)[abs(dx) + abs(dy)]
            if value > best:
                best = value
                found[0], found[1], found[2] = at % WINDOW - WINDOW // 2, at // WINDOW - WINDOW // 2, value
