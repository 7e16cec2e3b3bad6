"""Line maps: a palm's folds and flow at 16 x 16 points, stacked into one matrix of values from 0 to 1.

They are the broad witnesses of a match, and what the subspaces learn from.
"""

import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture.picture import resize_roi
from palmid.kernels import kernel
from palmid.matching.filters import ROI_SIDE, ROOT_TWO, SIDE
from palmid.matching.flow import FLOW_CHANNELS, WITH_CREASES, find_flow
from palmid.matching.folds import FOLD_CHANNELS, find_folds
from palmid.matching.lines import Lines
from palmid.matching.poses import grid
from palmid.matching.warps import interpolate, lattice, place, turn

MAP_SIDE = 16
MAP_POINTS = MAP_SIDE * MAP_SIDE
MAPS = FOLD_CHANNELS + FLOW_CHANNELS
BLANK = np.float32(128 / 255)  # No skin. A byte holds it exactly.
GAIN = np.float32(0.2)

LATTICE = lattice(grid(MAP_SIDE, 1.5, SIDE / MAP_SIDE))
_MIRROR = np.array([1, 1, -1, 1, -1], np.float32)


def find_fields(roi: Grey, lines: Lines, fading: tuple[float, int] = WITH_CREASES) -> Floats:
    """Return (32, 32, MAPS): the folds, then the flow. The last two of each turn with the palm."""
    flow = find_flow(np.log1p(resize_roi(roi, ROI_SIDE), dtype=np.float32), lines.skin, fading)
    return np.concatenate([find_folds(lines), flow], axis=2)


def mirrored_fields(fields: Floats) -> Floats:
    return fields[:, ::-1] * _MIRROR


def line_maps(fields: Floats, warp: Floats) -> Floats:
    """Return (80, 16): the probe's line maps as the warp sees them; blank out of frame."""
    seen = np.empty((MAPS, MAP_POINTS), np.float32)
    read_maps(fields, LATTICE, warp, seen)
    return seen.reshape(MAPS * MAP_SIDE, MAP_SIDE) + BLANK


def compare_maps(fields: Floats, warps: Floats, samples: Grey, *, keep: bool) -> tuple[Floats, Floats]:
    """Return each sample's agreement in folds and in flow and, if they are to `keep`, its maps' differences.

    Agreement is the correlation where both show skin, times the root of that share. Where only one does, the
    difference is made as large as that of strangers, or a pair would come nearer by overlapping less.
    """
    differences = np.empty((len(samples) if keep else 1, *samples.shape[1:]), np.float32)
    return _compare(fields, LATTICE, warps, samples, differences), differences


@kernel
def read_maps(fields: Floats, points: Floats, warp: Floats, seen: Floats) -> None:
    """Write the maps less BLANK."""
    placed = np.empty((2, MAP_POINTS), np.float32)
    place(points, warp, placed)
    for axis in range(2):
        for point in range(MAP_POINTS):
            placed[axis, point] = (placed[axis, point] - np.float32(0.5)) / np.float32(2)
    interpolate(fields, MAPS, placed, seen)
    cos, sin = np.cos(np.float32(2) * turn(warp)), np.sin(np.float32(2) * turn(warp))
    for channel in (FOLD_CHANNELS - 2, MAPS - 2):
        for point in range(MAP_POINTS):
            upright, slanted = seen[channel, point], seen[channel + 1, point]
            seen[channel, point] = cos * upright + sin * slanted
            seen[channel + 1, point] = cos * slanted - sin * upright
    for channel in range(MAPS):
        for point in range(MAP_POINTS):
            seen[channel, point] = min(max(GAIN * seen[channel, point], -BLANK), np.float32(1) - BLANK)


@kernel
def _compare(fields: Floats, points: Floats, warps: Floats, samples: Grey, differences: Floats) -> Floats:
    agreement = np.empty((len(samples), 2), np.float32)
    probe, sample = np.empty((MAPS, MAP_POINTS), np.float32), np.empty((MAPS, MAP_POINTS), np.float32)
    for pair in range(len(samples)):
        read_maps(fields, points, warps[pair], probe)
        stored, values = samples[pair].ravel(), sample.ravel()
        for at in range(MAPS * MAP_POINTS):
            values[at] = np.float32(stored[at]) / np.float32(255) - BLANK
        difference = differences[pair % len(differences)].reshape(MAPS, MAP_POINTS)
        for field, (first, last) in enumerate(((0, FOLD_CHANNELS), (FOLD_CHANNELS, MAPS))):
            agreement[pair, field] = _correlate(probe[first:last], sample[first:last], difference[first:last])
    return agreement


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
