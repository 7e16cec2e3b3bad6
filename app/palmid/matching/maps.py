"""Line maps: a palm's folds and flow at 16 x 16 points, stacked into one matrix of values from 0 to 1.

They are the broad witnesses of a match, and what the subspaces learn from.
"""

import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture.picture import resize_roi
from palmid.kernels import kernel
from palmid.matching.filters import ROI_SIDE, ROOT_TWO, SIDE
from palmid.matching.flow import FLOW_CHANNELS, find_flow
from palmid.matching.folds import FOLD_CHANNELS, find_folds
from palmid.matching.lines import Lines
from palmid.matching.poses import grid
from palmid.matching.warps import Lattice, interpolate, turns

MAP_SIDE = 16
MAP_POINTS = MAP_SIDE * MAP_SIDE
MAPS = FOLD_CHANNELS + FLOW_CHANNELS
BLANK = np.float32(128 / 255)  # No skin. A byte holds it exactly.
GAIN = np.float32(0.2)

_POINTS = Lattice(grid(MAP_SIDE, 1.5, SIDE / MAP_SIDE))


def find_fields(roi: Grey, lines: Lines) -> Floats:
    """Return (32, 32, MAPS): the folds, then the flow. The last two of each turn with the palm."""
    flow = find_flow(np.log1p(resize_roi(roi, ROI_SIDE), dtype=np.float32), lines.skin)
    return np.concatenate([find_folds(lines), flow], axis=2)


def warp_line_maps(fields: Floats, warps: Floats) -> Floats:
    """Return (warps, 80, 16): the probe's line maps as each warp sees them; blank out of frame."""
    points = (_POINTS.warped(warps) - np.float32(0.5)) / np.float32(2)
    return _read_maps(fields, points, turns(warps)).reshape(len(warps), MAPS * MAP_SIDE, MAP_SIDE)


@kernel
def _read_maps(fields: Floats, points: Floats, angles: Floats) -> Floats:
    maps = np.empty((len(points), MAPS, MAP_POINTS), np.float32)
    for warp in range(len(points)):
        seen = maps[warp]
        interpolate(fields, MAPS, points[warp], seen)
        cos, sin = np.cos(angles[warp] + angles[warp]), np.sin(angles[warp] + angles[warp])
        for channel in (FOLD_CHANNELS - 2, MAPS - 2):
            for point in range(MAP_POINTS):
                upright, slanted = seen[channel, point], seen[channel + 1, point]
                seen[channel, point] = cos * upright + sin * slanted
                seen[channel + 1, point] = cos * slanted - sin * upright
        for channel in range(MAPS):
            for point in range(MAP_POINTS):
                seen[channel, point] = min(
                    max(BLANK + GAIN * seen[channel, point], np.float32(0)), np.float32(1)
                )
    return maps


@kernel
def compare_maps(probes: Floats, samples: Grey) -> tuple[Floats, Floats]:
    """Return each pair's agreement in folds and in flow, and the difference of its maps.

    Agreement is the correlation where both show skin, times the root of that share. Where only one does, the
    difference is made as large as that of strangers, or a pair would come nearer by overlapping less.
    """
    agreement, differences = np.empty((len(probes), 2), np.float32), np.empty_like(probes)
    for pair in range(len(probes)):
        probe = probes[pair].reshape(MAPS, MAP_POINTS) - BLANK
        sample = samples[pair].reshape(MAPS, MAP_POINTS) / np.float32(255) - BLANK
        difference = differences[pair].reshape(MAPS, MAP_POINTS)
        for field, (first, last) in enumerate(((0, FOLD_CHANNELS), (FOLD_CHANNELS, MAPS))):
            agreement[pair, field] = _correlate(probe[first:last], sample[first:last], difference[first:last])
    return agreement, differences


@kernel
def _correlate(probe: Floats, sample: Floats, difference: Floats) -> float:
    shared = np.empty(MAP_POINTS, np.float32)
    for point in range(MAP_POINTS):
        own, other = (
            abs(probe[0, point]) + abs(probe[1, point]),
            abs(sample[0, point]) + abs(sample[1, point]),
        )
        shared[point] = min(own, other) > np.float32(1e-5)
    product = own = other = np.float32(0)
    for channel in range(len(probe)):
        for point in range(MAP_POINTS):
            a, b, both = probe[channel, point], sample[channel, point], shared[point]
            product, own, other = product + both * a * b, own + both * a * a, other + both * b * b
            difference[channel, point] = (a - b) * (ROOT_TWO + both * (np.float32(1) - ROOT_TWO))
    return float(product * np.sqrt(shared.mean() / (own * other + 1e-12)))
