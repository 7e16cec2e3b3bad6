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
from palmid.capture.masks import Mask

TINY = 1e-6
MARGIN = 3  # Filters read beyond the picture this near its edge.
DIM = 64  # A darker picture is brightened to this, or its slopes would be lost to rounding.
DARK_NOISE = 8  # Grey levels, added so that noise near black is no colour.
NEIGHBOURS = np.ones((3, 3), np.uint8)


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


def relief(values: Floats, skin: Mask) -> Relief:
    """Describe the part of a thumbnail that is `skin`."""
    values = np.minimum(np.rint(values * np.float32(max(DIM / (values.mean() + 1), 1))), 255)
    inside = np.zeros_like(skin)
    inside[MARGIN:-MARGIN, MARGIN:-MARGIN] = skin[MARGIN:-MARGIN, MARGIN:-MARGIN]
    # A median removes lines and keeps outlines. OpenCV vectorises it only on rows of over 64 pixels.
    widened = cv2.copyMakeBorder(values.astype(np.uint8), 0, 0, 2, 2, cv2.BORDER_REPLICATE)
    plain = cv2.medianBlur(cv2.medianBlur(widened, 5), 5)[:, 2:-2]
    slope, steepest = _percentiles(cv2.morphologyEx(plain, cv2.MORPH_GRADIENT, NEIGHBOURS)[inside], 50, 96)
    detail = (values - plain)[inside]
    bright, dark = (float(part @ part) + 1 for part in (np.maximum(detail, 0), np.minimum(detail, 0)))

    smooth = np.asarray(cv2.GaussianBlur(values, (7, 7), 1), np.float32)
    lines, power = _curvature(smooth)
    lines = (lines / np.sqrt(abs(cv2.blur(power, (15, 15))) + TINY))[inside]  # Faint parts count as much.
    unburnt = inside & (smooth < BURNT - 2)  # Glare is blank on a palm too.
    smoothest, typical, sharpest = _percentiles(power[unburnt if unburnt.any() else inside], 10, 50, 97)
    broad = _percentiles(
        _curvature(np.asarray(cv2.GaussianBlur(smooth, (13, 13), 3**0.5)))[1][inside], 50, 97
    )
    ripples = smooth - cv2.blur(smooth, (19, 19))
    across, down = (cv2.Sobel(ripples, -1, *order)[inside] for order in ((1, 0), (0, 1)))
    xx, yy, xy = float(across @ across), float(down @ down), float(across @ down)
    return Relief(
        edges=log((steepest + 0.5) / (slope + 1)),
        highlights=log((bright / detail.size) ** 0.5 / (values[inside].mean() + 1)),
        shadows=log(dark / bright),
        polarity=float((lines * lines) @ lines / ((lines * lines) @ abs(lines) + TINY)),
        blankness=log(typical / smoothest) / 2,
        peaks=log(sharpest / typical) / 2,
        broad_peaks=log(broad[1] / broad[0]) / 2,
        alignment=abs(complex(xx - yy, 2 * xy)) / (xx + yy + TINY),
    )


def tints(pixels: Grey | None) -> dict[str, float]:
    """How much the colour varies, and how far it is greener or bluer than red, as skin is not."""
    colours = np.ones((1, 3), np.float32)
    if pixels is not None and pixels.ndim == 3:
        cells = cv2.resize(pixels, (16, 16), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        if (coloured := cells[np.ptp(cells, axis=1) > 0]).size:  # Padding is black, white or grey.
            colours = coloured + np.float32(DARK_NOISE)
    shares = colours / colours.sum(axis=1, keepdims=True)
    red, green, blue = shares.mean(axis=0)
    return {"motley": float(shares.var(axis=0).sum() ** 0.5), "coolness": float(max(green, blue) - red)}


def _curvature(smooth: Floats) -> tuple[Floats, Floats]:
    """How much each point is like a dark line (positive) or a bright one, and its curvature squared."""
    xx, yy = cv2.Sobel(smooth, -1, 2, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 2, ksize=1)
    hollow, oneway = xx + yy, cv2.magnitude(xx - yy, cv2.Sobel(smooth, -1, 1, 1, scale=0.5))
    lines = np.minimum(np.maximum(hollow, -oneway), oneway)  # A spot curves both ways, a saddle neither.
    return np.asarray(lines, np.float32), np.asarray(hollow * hollow + oneway * oneway, np.float32)


def _percentiles(values: cv2.typing.MatLike, *percents: int) -> list[float]:
    ordered = np.sort(values.astype(np.float32, copy=False))  # np.percentile takes five times as long.
    return [float(ordered[len(ordered) * percent // 100]) + TINY for percent in percents]
