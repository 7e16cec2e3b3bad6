"""The broad relief of a palm: folds and veins, about a centimetre apart.

They are far stronger than a film of grease or a sensor's noise. Scratches, print and the edges of shadows
reach this scale too, but only by being bold in the finest detail, so bold places are left out.
"""

import cv2
import numpy as np

from palmid.arrays import Floats
from palmid.kernels import kernel
from palmid.matching.filters import ROOT_TWO, blur, high_pass, levelled
from palmid.matching.lines import Lines, boldness

FOLD_CHANNELS = 3
BOLD = 1.7  # Detail this many times as strong as the faint skin's counts half.
OUTSIDE = 1e12  # The boldness of padding, which leaves it no weight.
BAND = (0.8, 1.35)  # The blurs whose difference is kept, in pixels at half size.
# Holes in the skin up to this size are read across: creases show in glare.
GLARE = np.ones((29, 29), np.uint8)


def find_folds(lines: Lines) -> Floats:
    """Return the levelled curvature at half size: its mean, and its two parts that have a direction."""
    light, skin = lines.light, lines.skin
    palm = _without_holes(skin)
    bold = boldness(blur(np.square(high_pass(light, palm, 1.0)), 0.8), skin)
    bold[cv2.erode(palm, np.ones((3, 3), np.uint8)) == 0] = OUTSIDE
    slopes = _weighted_slopes(light, bold)
    return levelled(_curvature(*(blur(slopes, sigma) for sigma in BAND)), palm[::2, ::2])


def _without_holes(skin: Floats) -> Floats:
    """The margin keeps padding, which lies along the edge, from being taken for a hole."""
    if skin.all():
        return skin
    margin = len(GLARE) // 2
    wider = cv2.copyMakeBorder(skin, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=(0,))
    return np.asarray(
        cv2.morphologyEx(wider, cv2.MORPH_CLOSE, GLARE)[margin:-margin, margin:-margin], np.float32
    )


@kernel
def _weighted_slopes(light: Floats, bold: Floats) -> Floats:
    """Sum each 2 x 2 pixels' weighted slopes and weights. Slopes, as a step cannot be masked out of light."""
    side = len(light)
    sums = np.zeros((side // 2, side // 2, 3), np.float32)
    for y in range(1, side - 1):
        for x in range(1, side - 1):
            weight = 1 / (1 + (bold[y, x] * np.float32(BOLD**-2)) ** 2)
            sums[y // 2, x // 2, 0] += weight * (light[y, x + 1] - light[y, x - 1])
            sums[y // 2, x // 2, 1] += weight * (light[y + 1, x] - light[y - 1, x])
            sums[y // 2, x // 2, 2] += weight
    return sums


@kernel
def _curvature(near: Floats, far: Floats) -> Floats:
    side, tiny = len(near), np.float32(1e-4)
    across = near[:, :, 0] / (near[:, :, 2] + tiny) - far[:, :, 0] / (far[:, :, 2] + tiny)
    down = near[:, :, 1] / (near[:, :, 2] + tiny) - far[:, :, 1] / (far[:, :, 2] + tiny)
    curvature = np.zeros((side, side, FOLD_CHANNELS), np.float32)
    for y in range(1, side - 1):
        for x in range(1, side - 1):
            xx, yy = across[y, x + 1] - across[y, x - 1], down[y + 1, x] - down[y - 1, x]
            xy = across[y + 1, x] - across[y - 1, x] + down[y, x + 1] - down[y, x - 1]
            curvature[y, x] = xx + yy, ROOT_TWO * (xx - yy), ROOT_TWO * xy  # Of equal variance.
    return curvature
