"""The flow of the skin: which way its ridges and wrinkles run at each place, compared with round about.

Flow ignores whether a line is dark or light, so it is much the same under any lamp. Blotches and grease run
no way in particular, and hardly touch it.
"""

from typing import cast

import numpy as np

from palmid.arrays import Floats
from palmid.kernels import kernel
from palmid.matching.filters import TINY, blur, shrink
from palmid.matching.lines import boldness

FLOW_CHANNELS = 2
BAND = (0.7, 1.4)  # The blurs whose difference is read. It is finer than a smear, which would lend it a flow.
# Detail this many times as strong as the faint skin's counts most, and bolder detail fades at this power.
WITH_CREASES = (3.0, 2)
WITHOUT_SCRATCHES = (2.3, 4)
HEARD = 3.5  # A place with this many times the faint skin's energy counts half. Blur leaves only creases.
CELL = 4  # Pixels of the full-size ROI to one of the flow.


def find_flow(light: Floats, skin: Floats, fading: tuple[float, int]) -> Floats:
    """Return the cosine and sine of twice the direction, at a quarter of the full-size `light`."""
    cells = np.floor(shrink(skin, len(light) // CELL))
    tensors = _structure_tensors(blur(light, BAND[0]) - blur(light, BAND[1]))
    bold = boldness(tensors[:, :, 2], cells)
    weights = (
        cells * bold / (tensors[:, :, 2] + TINY) / (1 + (bold / np.float32(fading[0] ** 2)) ** fading[1])
    )
    tensors = blur(tensors * weights[:, :, None], 0.75)
    directions = tensors[:, :, :FLOW_CHANNELS] / (tensors[:, :, 2:] + np.float32(HEARD))
    flow = (directions - blur(directions, 2.8)) * cells[:, :, None]
    return cast(Floats, flow * np.sqrt(cells.sum() / (np.vdot(flow, flow) + TINY)))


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
