"""Line codes: the sign of each fine filter at every second pixel, packed for Hamming distances.

A code is 4 x 4 blocks of 16 x 16 pixels. A block has one 64-bit word (8 x 8 points, row by row from
the lowest bit) for each orientation, and a last word that marks its skin.
"""

import numpy as np

from palmid.arrays import Floats, Words
from palmid.kernels import kernel
from palmid.matching.filters import SIDE
from palmid.matching.lines import ORIENTATIONS

BLOCK = 16
BLOCKS = (SIDE // BLOCK) ** 2
PLANES = ORIENTATIONS + 1
SKIN = ORIENTATIONS
MARGIN = 24  # How far a block may hang over the probe's left or top edge.
TABLE = SIDE + MARGIN + 8


@kernel
def code_table(fine: Floats, skin: Floats) -> Words:
    """Return (PLANES, TABLE, TABLE): the block whose top left corner is at each pixel, less MARGIN."""
    table = np.empty((PLANES, TABLE, TABLE), np.uint64)
    bits, row = np.zeros(TABLE + BLOCK, np.uint8), np.empty(TABLE, np.uint8)
    for plane in range(PLANES):
        table[plane, MARGIN + SIDE :] = 0
        for y in range(SIDE - 1, -MARGIN - 1, -1):
            row[:] = 0
            if y >= 0:
                for x in range(SIDE):
                    bits[MARGIN + x] = (skin[y, x] if plane == SKIN else fine[y, x, plane]) > 0
                for x in range(TABLE):
                    byte = 0
                    for point in range(8):
                        byte |= bits[x + 2 * point] << point
                    row[x] = byte
            out, below = table[plane, MARGIN + y], table[plane, MARGIN + y + 2]
            for x in range(TABLE):
                out[x] = below[x] << np.uint64(8) | np.uint64(row[x])
    return table


def own_code(table: Words) -> Words:
    """Return (BLOCKS, PLANES): the code of the capture that the table was made from."""
    corners = slice(MARGIN, MARGIN + SIDE, BLOCK)
    return table[:, corners, corners].reshape(PLANES, BLOCKS).T
