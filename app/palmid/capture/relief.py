"""Statistics of light and dark detail, which tell a palm from the rest of the world.

A palm is one evenly rough surface of one colour, crossed by dark lines. Other things have outlines, bright
detail and blank parts. Noise has no lines. Ratios are natural logarithms.
"""

from dataclasses import dataclass
from math import log

import cv2
import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture.borders import BURNT
from palmid.capture.masks import Mask, percentile
from palmid.capture.texture import SIDE
from palmid.kernels import kernel

TINY = 1e-6
MARGIN = 3  # Filters read beyond the picture this near its edge.
DIM = 64  # A darker picture is brightened to this, or its slopes would be lost to rounding.
DARK_NOISE = 8  # Grey levels, added so that noise near black is no colour.


@dataclass(frozen=True)
class Relief:
    edges: float  # The steepest slopes over the typical one, once lines are removed.
    highlights: float  # The amplitude of bright detail over the brightness.
    shadows: float  # The power of dark detail over that of bright detail.
    polarity: float  # From 1 if every line is dark to -1 if every line is bright.
    blankness: float  # The typical curvature over that of the smoothest tenth.
    peaks: float  # The sharpest curvature over the typical one,
    broad_peaks: float  # and the same at twice the scale: 0.7 for Gaussian noise.
    alignment: float  # How far all slopes run one way, from 0 to 1.


def relief(thumbnail: Floats, skin: Mask) -> Relief:
    """Describe the part of a thumbnail that is `skin`."""
    values, inside = _prepared(thumbnail, skin)
    smooth = np.asarray(cv2.GaussianBlur(values, (7, 7), 1), np.float32)
    lines, power = _curvature(smooth)
    broad_power = _curvature(np.asarray(cv2.GaussianBlur(smooth, (13, 13), 3**0.5), np.float32))[1]
    smoothest, typical, sharpest = _percentiles(power[_unburnt(smooth, inside)], 10, 50, 97)
    broad = _percentiles(broad_power[inside], 50, 97)
    return Relief(
        *_outlines(values, inside),
        polarity=_polarity(lines, _averaged(power, 15), inside),
        blankness=log(typical / smoothest) / 2,
        peaks=log(sharpest / typical) / 2,
        broad_peaks=log(broad[1] / broad[0]) / 2,
        alignment=_alignment(smooth - _averaged(smooth, 19), inside),
    )


def tints(pixels: Grey | None) -> dict[str, float]:
    """How much the colour varies, and how far it is greener or bluer than red, as skin is not."""
    if pixels is not None and pixels.ndim == 3:
        cells = cv2.resize(pixels, (16, 16), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        if (coloured := cells[np.ptp(cells, axis=1) > 0]).size:  # Padding is black, white or grey.
            colours = coloured + np.float32(DARK_NOISE)
            shares = colours / colours.sum(axis=1, keepdims=True)
            red, green, blue = shares.mean(axis=0)
            return {
                "motley": float(shares.var(axis=0).sum() ** 0.5),
                "coolness": float(max(green, blue) - red),
            }
    return {"motley": 0.0, "coolness": 0.0}


def _averaged(values: Floats, width: int) -> Floats:
    return np.asarray(cv2.blur(values, (width, width)), np.float32)


def _percentiles(values: Floats, *percents: int) -> list[float]:
    values.sort()  # np.percentile takes five times as long.
    return [float(values[len(values) * percent // 100]) + TINY for percent in percents]


@kernel
def _prepared(thumbnail: Floats, skin: Mask) -> tuple[Floats, Mask]:
    """Whole grey levels, and the skin where filters read nothing beyond the picture."""
    gain = np.float32(max(DIM / (thumbnail.mean() + 1), 1))
    inside = skin.copy()
    inside[:MARGIN] = inside[-MARGIN:] = inside[:, :MARGIN] = inside[:, -MARGIN:] = False
    return np.minimum(np.rint(thumbnail * gain), np.float32(255)), inside


@kernel
def _unburnt(smooth: Floats, inside: Mask) -> Mask:
    """Glare is blank on a palm too."""
    unburnt = inside & (smooth < BURNT - 2)
    return unburnt if unburnt.any() else inside


@kernel
def _outlines(values: Floats, inside: Mask) -> tuple[float, float, float]:
    """Return `edges`, `highlights` and `shadows`. A median removes lines and keeps outlines."""
    plain = _median(_median(values.astype(np.uint8)))
    slopes, row = np.zeros(256, np.int64), np.empty(SIDE, np.uint8)
    bright = dark = total = np.float32(0)
    for y in range(1, SIDE - 1):
        for x in range(1, SIDE - 1):
            low = high = plain[y, x]
            for near in range(9):
                level = plain[y - 1 + near // 3, x - 1 + near % 3]
                low, high = min(low, level), max(high, level)
            row[x] = high - low
        for x in range(SIDE):
            detail = (values[y, x] - np.float32(plain[y, x])) * inside[y, x]
            bright, dark = bright + detail * (detail > 0) * detail, dark + detail * (detail < 0) * detail
            total += values[y, x] * inside[y, x]
        for x in range(1, SIDE - 1):
            slopes[row[x]] += inside[y, x]
    count = slopes.sum()
    edges = (percentile(slopes, 96) + 0.5) / (percentile(slopes, 50) + 1)
    return (
        log(edges),
        log(((bright + 1) / count) ** 0.5 / (total / count + 1)),
        log((dark + 1) / (bright + 1)),
    )


@kernel
def _median(grey: Grey) -> Grey:
    """The median of 5 x 5, found bit by bit. OpenCV takes several times as long on so narrow a picture."""
    padded = np.empty((SIDE + 4, SIDE + 4), np.uint8)
    for y in range(SIDE + 4):
        row = grey[min(max(y - 2, 0), SIDE - 1)]
        padded[y, :2], padded[y, -2:] = row[0], row[-1]
        for x in range(SIDE):
            padded[y, x + 2] = row[x]
    flat, median = padded.ravel(), np.zeros(SIDE * (SIDE + 4), np.uint8)
    for bit in range(8):
        for at in range(SIDE * (SIDE + 4) - 4):
            trial, count = np.uint8(median[at] | 128 >> bit), np.uint8(0)
            for y in range(5):
                for x in range(5):
                    count = np.uint8(count + (flat[at + y * (SIDE + 4) + x] >= trial))
            median[at] = trial if count > 12 else median[at]
    return median.reshape(SIDE, SIDE + 4)[:, :SIDE].copy()


@kernel
def _curvature(smooth: Floats) -> tuple[Floats, Floats]:
    """How much each point is like a dark line (positive) or a bright one, and its curvature squared."""
    lines, power = np.zeros_like(smooth), np.zeros_like(smooth)
    for y in range(1, SIDE - 1):
        above, row, below = smooth[y - 1], smooth[y], smooth[y + 1]
        for x in range(SIDE - 2):
            middle = row[x + 1] + row[x + 1]
            xx, yy = row[x] + row[x + 2] - middle, above[x + 1] + below[x + 1] - middle
            xy = (above[x] - above[x + 2] - below[x] + below[x + 2]) * np.float32(0.5)
            hollow, oneway = xx + yy, np.sqrt((xx - yy) * (xx - yy) + xy * xy)
            lines[y, x + 1] = min(max(hollow, -oneway), oneway)  # A spot curves both ways, a saddle neither.
            power[y, x + 1] = hollow * hollow + oneway * oneway
    return lines, power


@kernel
def _polarity(lines: Floats, nearby: Floats, inside: Mask) -> float:
    """Each line is measured against the power `nearby`, so that faint parts count as much."""
    signed = total = np.float32(0)
    for y in range(SIDE):
        for x in range(SIDE):
            line = lines[y, x] / np.sqrt(abs(nearby[y, x]) + np.float32(TINY)) * inside[y, x]
            signed, total = signed + line * line * line, total + line * line * abs(line)
    return float(signed / (total + TINY))


@kernel
def _alignment(ripples: Floats, inside: Mask) -> float:
    xx = yy = xy = np.float32(0)
    for y in range(1, SIDE - 1):
        above, row, below = ripples[y - 1], ripples[y], ripples[y + 1]
        for x in range(SIDE - 2):  # Sobel's slopes.
            rising, falling = above[x + 2] - below[x], below[x + 2] - above[x]
            across = (falling + rising + np.float32(2) * (row[x + 2] - row[x])) * inside[y, x + 1]
            down = (falling - rising + np.float32(2) * (below[x + 1] - above[x + 1])) * inside[y, x + 1]
            xx, yy, xy = xx + across * across, yy + down * down, xy + across * down
    return float(np.hypot(xx - yy, 2 * xy) / (xx + yy + TINY))
