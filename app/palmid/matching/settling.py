"""Bend a warp until the maps agree, by Gauss-Newton steps.

Lines must lie within a pixel or two before they agree at all. Folds and flow are broad, so they can draw a
tilted or cupped palm into place from further off.
"""

import numpy as np

from palmid.arrays import Floats, Grey
from palmid.kernels import kernel
from palmid.matching.maps import BLANK, LATTICE, MAP_POINTS, MAPS, read_maps

STEPS = 3
REACH = 1.5  # Slopes are measured over this many pixels each way.
ALIKE = 0.5  # About this share of a probe's maps is in its own palm's template.
STIFFNESS = np.diag(np.tile([1e-3, 0.02, 0.02, 0.15, 0.15, 0.15], 2))

_TERMS = LATTICE[2:].T.copy()
_PRODUCTS = (_TERMS[:, :, None] * _TERMS[:, None]).reshape(MAP_POINTS, -1)


def settle(fields: Floats, warps: Floats, samples: Grey) -> Floats:
    """Return warps, near those given, that lay the probe's maps better on each sample's."""
    for _ in range(STEPS):
        sums = _slopes(fields, LATTICE, warps, samples)
        curvature = (sums[:, :4] @ _PRODUCTS).reshape(-1, 2, 2, 6, 6).swapaxes(2, 3).reshape(-1, 12, 12)
        stiffened = ALIKE * (curvature + STIFFNESS * (curvature[:, :1, :1] + 1e-3))
        step = np.linalg.solve(stiffened, (sums[:, 4:] @ _TERMS).reshape(-1, 12, 1))
        warps = (warps + step.reshape(-1, 2, 6).mT).astype(np.float32, order="C")
    return warps


@kernel
def _slopes(fields: Floats, points: Floats, warps: Floats, samples: Grey) -> Floats:
    """Return (samples, 6, points): the slopes' products xx, xy, yx and yy, then x and y times the error."""
    sums = np.zeros((len(warps), 6, MAP_POINTS), np.float32)
    seen, inside = np.empty((4, MAPS, MAP_POINTS), np.float32), np.empty(MAP_POINTS, np.float32)
    for pair in range(len(warps)):
        inside[:] = 0.5 / REACH
        for way in range(4):
            moved = warps[pair].copy()
            moved[0, way // 2] += -REACH if way % 2 else REACH
            read_maps(fields, points, moved, seen[way])
            for point in range(MAP_POINTS):
                inside[point] *= seen[way, 0, point] != 0
        sample, out = samples[pair].reshape(MAPS, MAP_POINTS), sums[pair]
        for channel in range(MAPS):
            right, left, below, above = seen[0, channel], seen[1, channel], seen[2, channel], seen[3, channel]
            for at in range(MAP_POINTS):
                x, y = (right[at] - left[at]) * inside[at], (below[at] - above[at]) * inside[at]
                here = (right[at] + left[at] + below[at] + above[at]) * np.float32(ALIKE / 4)
                error = np.float32(sample[channel, at]) / np.float32(255) - BLANK - here
                out[0, at], out[1, at], out[3, at] = (
                    out[0, at] + x * x,
                    out[1, at] + x * y,
                    out[3, at] + y * y,
                )
                out[4, at], out[5, at] = out[4, at] + x * error, out[5, at] + y * error
        out[2] = out[1]
    return sums
