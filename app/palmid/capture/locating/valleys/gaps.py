"""The valleys between the fingers, as seen along rays from the middle of a supposed palm.

A gap between fingers is a narrow sector that differs from what lies on both sides of it. That holds in
any light and for fingers that touch, so no threshold has to separate the hand from the background.
Lengths are in radii of the palm, which makes every step independent of scale and rotation.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from palmid.arrays import Floats, Grey, Ints
from palmid.capture.masks import Mask
from palmid.kernels import kernel

RAYS = 240
NEAREST, STEP, STEPS = 0.6, 0.03, 56  # Rays are sampled from 0.6 to 2.3 radii.
WIDEST_GAP = 35  # In rays: 52 degrees, enough for the block that some scanners put between the fingers.
RUN = 6  # Steps for which a gap must go on. A crease or a ring is crossed sooner.
NARROWEST_FINGER = 0.25
DARK_NOISE = 8  # Grey levels, added to the divisor so that noise near black is no contrast.
# Where a gap ends, as a share of its contrast. Half follows a faint gap to its tip; the stricter
# reading keeps two gaps apart when the finger between them is in shadow.
EDGES = (0.5, 0.85)
FAINTEST = 0.02  # A lower contrast is noise.
MOST_VALLEYS = 12


@dataclass(frozen=True)
class Survey:
    readings: list[Floats]  # For each of EDGES, a row per valley: x, y (from the centre), contrast, width.
    outline: float  # The mean contrast of the disc's outline: low for a patch of shading or background.
    clutter: float  # The mean depth of gaps inside the disc, where a palm has none.


def survey(plane: Grey, centre: complex, radius: float) -> Survey:
    """Look round a disc that is lighter than its background. Contrasts run from 0 to 1."""
    across, down = _rays(centre, radius)
    polar = np.asarray(cv2.remap(plane, across, down, cv2.INTER_LINEAR), np.uint8)
    bridged = cv2.morphologyEx(_attached(polar), cv2.MORPH_CLOSE, np.ones((WIDEST_GAP, 1), np.uint8))
    one_turn = slice(WIDEST_GAP, -WIDEST_GAP)
    seen, skin = polar[one_turn], np.asarray(bridged[one_turn], np.uint8)
    depth = _depth(seen, skin)
    start, rise = _gap_starts(depth)
    order = np.argsort(-rise)
    return Survey(
        [_valleys(seen, skin, depth, start, rise, order, edge) for edge in EDGES],
        _outline(seen, across[one_turn], down[one_turn], *plane.shape),
        float(depth[:, : round((0.9 - NEAREST) / STEP)].mean()),
    )


@kernel
def _outline(polar: Grey, across: Floats, down: Floats, height: int, width: int) -> float:
    """The steepest fall on each ray within the frame, as a share of the palm's brightness, averaged."""
    total = 0.0
    for ray in range(RAYS):
        fall = np.int64(0)
        for step in range(RUN, STEPS * 3 // 4):
            if 0 <= across[ray, step] <= width - 1 and 0 <= down[ray, step] <= height - 1:
                fall = max(fall, np.int64(polar[ray, step - RUN]) - np.int64(polar[ray, step]))
        total += float(fall)
    return total / RAYS / (float(polar[:, :RUN].mean()) + DARK_NOISE)


@kernel
def _rays(centre: complex, radius: float) -> tuple[Floats, Floats]:
    """Sampling points for more than a full turn, so that a gap at angle zero has both its sides."""
    across = np.empty((RAYS + 2 * WIDEST_GAP, STEPS), np.float32)
    down = np.empty_like(across)
    for ray in range(len(across)):
        angle = 2 * np.pi * (ray - WIDEST_GAP) / RAYS
        cos, sin = radius * np.cos(angle), radius * np.sin(angle)
        for step in range(STEPS):
            across[ray, step] = centre.real + cos * (NEAREST + STEP * step)
            down[ray, step] = centre.imag + sin * (NEAREST + STEP * step)
    return across, down


@kernel
def _attached(polar: Grey) -> Grey:
    """Darken what a ray reaches only across the background: pegs and clutter are no fingers."""
    attached = polar.copy()
    for ray in range(len(polar)):
        darkest = 255
        for step in range(3, STEPS):
            darkest = min(darkest, max(polar[ray, step - 3], polar[ray, step]))
            attached[ray, step] = min(polar[ray, step], 2 * darkest)
    return attached


@kernel
def _depth(polar: Grey, bridged: Grey) -> Floats:
    """The contrast of each point with the skin that would be there if the gaps were bridged."""
    depth = np.empty((RAYS, STEPS), np.float32)
    for ray in range(RAYS):
        for step in range(STEPS):
            seen, skin = np.float32(polar[ray, step]), np.float32(bridged[ray, step])
            depth[ray, step] = max(skin - seen, np.float32(0)) / (skin + np.float32(DARK_NOISE))
    return depth


@kernel
def _gap_starts(depth: Floats) -> tuple[Ints, Floats]:
    """For each ray, the step at which the depth rises most above anything passed, and by how much."""
    start, rise = np.zeros(RAYS, np.int64), np.zeros(RAYS, np.float32)
    runs = np.empty(STEPS - RUN, np.float32)
    for ray in range(RAYS):
        runs.fill(0)
        for offset in range(RUN):
            for step in range(len(runs)):
                runs[step] += depth[ray, step + offset]
        passed = best = 0.0
        for step in range(RUN, len(runs)):
            passed = max(passed, runs[step - RUN])
            gain = (runs[step] - passed) / RUN
            preferred = gain * (1 - step / (1.5 * STEPS))  # A peg can split a gap: take its nearer part.
            if preferred > best:
                best, start[ray], rise[ray] = preferred, step, gain
    return start, rise


@kernel
def _valleys(
    seen: Grey, skin: Grey, depth: Floats, start: Ints, rise: Floats, order: Ints, edge: float
) -> Floats:
    """Follow each gap to its tip, clearest ray first. Every ray that enters one gap leads to the same tip."""
    found = np.empty((MOST_VALLEYS, 4), np.float32)
    count, followed = 0, np.zeros(RAYS, np.bool_)
    for ray in order:
        if count == MOST_VALLEYS or rise[ray] < FAINTEST:
            break
        if followed[ray]:
            continue
        entry = start[ray]
        level = depth[ray, entry : entry + RUN].sum() / RUN - (1 - edge) * rise[ray]
        while depth[ray, entry] <= level:
            entry += 1
        middle, step = _tip(depth, ray, entry, level, start, followed)
        angle, reach = 2 * np.pi * middle / RAYS, NEAREST + STEP * (step - 0.5)
        x, y = reach * np.cos(angle), reach * np.sin(angle)
        new = step > 0
        for other in range(count):
            new &= np.hypot(found[other, 0] - x, found[other, 1] - y) > NARROWEST_FINGER
        if new:
            # The width is read from the picture itself, since bridging hides how wide the widest gaps are.
            beyond, lightest = seen[:, min(step + 4, STEPS - 1)], skin[ray, entry] * (1 - level)
            low, high = _extent(beyond, int(middle) % RAYS, -np.inf, lightest)
            found[count, 0], found[count, 1], found[count, 2] = x, y, rise[ray]
            found[count, 3] = reach * 2 * np.pi * (high - low + 1) / RAYS
            count += 1
    return found[:count]


@kernel
def _tip(depth: Floats, ray: int, step: int, level: float, start: Ints, followed: Mask) -> tuple[float, int]:
    """Go inwards while the depth exceeds `level`, marking the rays passed. Return the tip's ray and step."""
    while True:
        low, high = _extent(depth[:, step], ray, level, np.inf)
        for other in range(low - 1, high + 2):
            followed[other % RAYS] |= abs(start[other % RAYS] - step) <= 2
            if step > 0 and depth[other % RAYS, step - 1] > depth[ray, step - 1]:
                ray = other % RAYS
        if step == 0 or depth[ray, step - 1] <= level:
            break
        step -= 1
    # A blunt valley has no one deepest point, so it is placed by its middle a little way in.
    inside = min(step + 2, STEPS - 1)
    if depth[ray, inside] > level:
        low, high = _extent(depth[:, inside], ray, level, np.inf)
    return (low + high) / 2, step


@kernel
def _extent(ring: Floats | Grey, ray: int, least: float, most: float) -> tuple[int, int]:
    """The first and last of the rays round `ray` whose values lie between the two bounds."""
    low = high = ray
    while ray - low < WIDEST_GAP and least < ring[(low - 1) % RAYS] < most:
        low -= 1
    while high - ray < WIDEST_GAP and least < ring[(high + 1) % RAYS] < most:
        high += 1
    return low, high
