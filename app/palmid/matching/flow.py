"""The flow of the skin: which way its ridges and wrinkles run at each place, compared with round about.

Flow ignores whether a line is dark or light, so it is much the same under any lamp. Blotches and grease run
no way in particular, and hardly touch it.
"""

import numpy as np

from palmid.arrays import Floats
from palmid.kernels import kernel
from palmid.matching.filters import TINY, blur, levelled, shrink
from palmid.matching.lines import boldness

FLOW_CHANNELS = 2
BOLD = 3.0  # Detail this many times as strong as the faint skin's, as a crease is, counts most.
CELL = 4  # Pixels of the full-size ROI to one of the flow.


def find_flow(light: Floats, skin: Floats) -> Floats:
    """Return the cosine and sine of twice the direction, at a quarter of the full-size `light`."""
    cells = np.floor(shrink(skin, len(light) // CELL))
    tensors = _structure_tensors(blur(light, 0.8) - blur(light, 2.0))
    weights = cells / np.square(1 + boldness(tensors[:, :, 2], cells) / BOLD**2)
    tensors = blur(np.multiply(tensors, weights[:, :, None], dtype=np.float32), 0.85)
    directions = tensors[:, :, :FLOW_CHANNELS] / (tensors[:, :, 2:] + TINY)
    return levelled(directions - blur(directions, 2.5), cells)


@kernel
def _structure_tensors(detail: Floats) -> Floats:
    """Return each cell's two parts that have a direction, and its trace."""
    side = len(detail)
    sums = np.zeros((3, side // CELL, side), np.float32)
    for y in range(1, side - 1):
        above, row, below = detail[y - 1], detail[y], detail[y + 1]
        upright, slanted, trace = sums[0, y // CELL], sums[1, y // CELL], sums[2, y // CELL]
        for x in range(1, side - 1):
            falling, rising = below[x + 1] - above[x - 1], above[x + 1] - below[x - 1]
            across = np.float32(0.3) * (falling + rising) + row[x + 1] - row[x - 1]  # Scharr's weights.
            down = np.float32(0.3) * (falling - rising) + below[x] - above[x]
            upright[x] += across * across - down * down
            slanted[x] += np.float32(2) * across * down
            trace[x] += across * across + down * down
    tensors = np.zeros((side // CELL, side // CELL, 3), np.float32)
    for part in range(3):
        for y in range(side // CELL):
            for x in range(side):
                tensors[y, x // CELL, part] += sums[part, y, x]
    return tensors
