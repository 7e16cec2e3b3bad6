"""Find what repeats across a capture: a lamp's flicker, a sensor's columns, moiré.

Such a pattern is a narrow peak in the spectrum, and skin has none. It must go before alignment, since stripes
agree with the same stripes however far they are slid along themselves.
"""

from functools import cache
from typing import cast

import cv2
import numpy as np

from palmid.arrays import Floats, Ints
from palmid.kernels import kernel

PEAK = 6.0  # Times the typical amplitude at that wavelength. Creases and scratches seldom reach it.
# Stripes that do not fit the image a whole number of times spill round their peak. So within
# SPILL steps of a peak as high as SURE_PEAK, the limit is lower.
SURE_PEAK, SPILL, BESIDE_PEAK = 10.0, 3, 1.5
BOLDEST = 2.5  # Times the upper quartile. A scratch is cut to this, or its ghost would run across the image.


def find_stripes(relief: Floats) -> Floats:
    """Return what exceeds the limit at each frequency of a square image that has no shading."""
    most = BOLDEST * np.sort(np.abs(relief[::3, ::3]), axis=None)[relief[::3, ::3].size * 3 // 4]
    spectrum = cast(Floats, cv2.dft(relief.clip(-most, most), flags=cv2.DFT_COMPLEX_OUTPUT))
    _keep_excess(spectrum.reshape(-1, 2), _rings(len(relief)), len(relief))
    return cast(Floats, cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))


@cache
def _rings(side: int) -> Ints:
    cycles = np.fft.fftfreq(side, 1 / side)
    return cast(Ints, np.rint(np.hypot(cycles, cycles[:, None])).astype(np.int64).ravel())


@kernel
def _keep_excess(spectrum: Floats, rings: Ints, side: int) -> None:
    """The typical amplitude is the ring's geometric mean, which a few peaks hardly move."""
    power = spectrum[:, 0] ** 2 + spectrum[:, 1] ** 2 + np.float32(1e-18)
    typical = np.exp(np.bincount(rings, np.log(power)) / np.bincount(rings))[rings]
    limits = np.full((side, side), PEAK**2)
    for at in np.flatnonzero(power > SURE_PEAK**2 * typical):
        for y in range(at // side - SPILL, at // side + SPILL + 1):
            for x in range(at - SPILL, at + SPILL + 1):
                limits[y % side, x % side] = BESIDE_PEAK**2
    excess = np.maximum(1 - limits.ravel() * typical / power, 0)  # The higher a peak, the less is left of it.
    spectrum[:, 0] *= excess
    spectrum[:, 1] *= excess
