"""Lay a probe on templates, and measure every way in which they agree."""

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Ints
from palmid.matching.agreement import PARTS, line_agreement
from palmid.matching.alignment import TILTED, align
from palmid.matching.codes import code_table
from palmid.matching.lines import find_lines
from palmid.matching.maps import compare_maps
from palmid.matching.probe import Probe
from palmid.matching.queries import Queries
from palmid.matching.search_keys import rank_keys
from palmid.matching.settling import settle
from palmid.matching.warps import POSE_WARPS, warp_roi

CLEARER = 0.05  # A new warp must gain more than chance does, or each would be one more try for a stranger.


def glance(probe: Probe, records: NDArray[np.void], queries: Queries, chosen: Ints) -> Floats:
    """Return how well each template's maps agree under its `chosen` query's pose, at a tenth of the cost."""
    agreement, sides = np.empty(len(records), np.float32), queries.sides[chosen]
    for side in set(sides.tolist()):
        fields, these = (probe.mirrored if side else probe).fields, sides == side
        warps = POSE_WARPS[queries.poses[chosen[these]]]
        agreement[these] = compare_maps(fields, warps, records["lines"][these], keep=False)[0].sum(axis=1)
    return agreement


class Overlay:
    """A probe, or its mirror image, laid on each template from the pose at which their keys agree best."""

    def __init__(self, probe: Probe, records: NDArray[np.void], poses: int, sides: int) -> None:
        count = len(records)
        queries = probe.queries(poses, sides)
        rows, best = rank_keys(queries, records["key"], count)
        best = best[rows.argsort()]
        self._pose, self.side = queries.poses[best], queries.sides[best]
        self._probes, self._codes, self._maps = probe.sides(sides), records["code"], records["lines"]
        self._warps, self._doubted = np.empty((count, 6, 2), np.float32), np.zeros(count, np.bool_)
        self.lines = np.empty((count, len(PARTS)), np.float32)  # Agreement as a whole and where weakest.
        self.maps = np.empty((count, 2), np.float32)  # Agreement of the folds, and of the flow.
        self.differences = np.empty(self._maps.shape, np.float32)  # The probe's maps less the template's.
        for side, these in self._by_side(np.arange(count)):
            codes = self._codes[these]
            warps = self._warps[these] = align(side.table, codes, self._pose[these])
            self.lines[these] = line_agreement(side.lines, codes, warps)
            self.maps[these], self.differences[these] = self._compare_maps(side, these, warps)

    def look_again(self, index: int, like: int | None = None) -> bool:
        """Start from the sample's own warp, or from that of one which is `like` it. Say if that gained."""
        start = index if like is None else like
        return self._look_through(index, self.side[start], self._warps[start])

    def look_where_maps_lead(self, indices: Ints) -> None:
        """Let each sample's maps find a warp without the lines. Look through the best of these."""
        warps, agreement = np.empty_like(self._warps), np.full(len(self._warps), -np.inf)
        for side, these in self._by_side(indices):
            maps = self._maps[these]
            warps[these] = settle(side.fields, POSE_WARPS[self._pose[these]], maps)
            agreement[these] = compare_maps(side.fields, warps[these], maps, keep=False)[0].sum(axis=1)
        best = int(agreement.argmax())
        self._look_through(best, self.side[best], warps[best])

    def look_past_marks(self, indices: Ints) -> None:
        """The best warp may have laid marks on each other. Try the faint skin's, and the next best."""
        self._doubted[indices] = True
        for side, these in self._by_side(indices):
            self.maps[these] = self._compare_maps(side, these, self._warps[these])[0]
            codes, poses, first = self._codes[these], self._pose[these], self._warps[these]
            self._consider(side, these, align(side.faint_table, codes, poses))
            self._consider(side, these, align(side.table, codes, poses, avoid=first))

    def _look_through(self, index: int, mirrored: int, warp: Floats) -> bool:
        """Filter the warped ROI afresh: a palm held nearer or tilted has lines of another width and slope."""
        side, this = self._probes[mirrored], np.array([index])
        lines, code = find_lines(warp_roi(side.roi, warp)), self._codes[this]
        correction = align(code_table(lines.fine, lines.skin), code, np.zeros(1, np.int64), TILTED)
        again = line_agreement(lines, code, correction)
        if better := bool(again.sum() > self.lines[index].sum()):
            self.lines[this], self._warps[this], self.side[index] = again, warp + correction, mirrored
            self.maps[this], self.differences[this] = self._compare_maps(side, this, self._warps[this])
        return better

    def _consider(self, side: Probe, these: Ints, warps: Floats) -> None:
        """Lines that marks drown agree nowhere else, so the maps may take a new warp without them."""
        lines = line_agreement(side.lines, self._codes[these], warps)
        maps, differences = self._compare_maps(side, these, warps)
        clearer = lines.min(axis=1) > self.lines[these].min(axis=1) + CLEARER
        self.lines[these[clearer]] = lines[clearer]
        moved = clearer | (maps.sum(axis=1) > self.maps[these].sum(axis=1))
        self._warps[these[moved]] = warps[moved]
        self.maps[these[moved]], self.differences[these[moved]] = maps[moved], differences[moved]

    def _compare_maps(self, side: Probe, these: Ints, warps: Floats) -> tuple[Floats, Floats]:
        maps, differences = compare_maps(side.fields, warps, self._maps[these], keep=True)
        if self._doubted[these].all():
            maps = np.maximum(
                maps, compare_maps(side.unmarked.fields, warps, self._maps[these], keep=False)[0]
            )
        return maps, differences

    def _by_side(self, indices: Ints) -> list[tuple[Probe, Ints]]:
        sides = self.side[indices]
        return [(self._probes[side], indices[sides == side]) for side in set(sides.tolist())]
