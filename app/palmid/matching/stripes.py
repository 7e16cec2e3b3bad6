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
    power = np.square(spectrum).reshape(-1, 2) @ np.ones(2, np.float32) + np.float32(1e-18)
    excess = _excess(power, np.log(power), _rings(len(relief)), len(relief))
    if not excess.any():
        return excess
    return cast(Floats, cv2.idft(spectrum * excess[:, :, None], flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))


@cache
def _rings(side: int) -> Ints:
    cycles = np.fft.fftfreq(side, 1 / side)
    return cast(Ints, np.rint(np.hypot(cycles, cycles[:, None])).astype(np.int64).ravel())


@kernel
def _excess(power: Floats, logs: Floats, rings: Ints, side: int) -> Floats:
    """The typical amplitude is the ring's geometric mean, which a few peaks hardly move."""
    sums, counts = np.zeros(side, np.float32), np.full(side, np.float32(1e-9))
    for at in range(len(power)):
        sums[np.uint64(rings[at])] += logs[at]
        counts[np.uint64(rings[at])] += np.float32(1)
    typical, shares = np.exp(sums / counts), np.empty_like(power)
    limits = np.full((side, side), np.float32(PEAK**2))
    for at in range(len(power)):
        shares[at] = typical[np.uint64(rings[at])] / power[at]
        if shares[at] < SURE_PEAK**-2:
            for y in range(at // side - SPILL, at // side + SPILL + 1):
                for x in range(at - SPILL, at + SPILL + 1):
                    limits[y % side, x % side] = BESIDE_PEAK**2
    # The higher a peak, the less is left of it.
    return np.maximum(np.float32(1) - limits.ravel() * shares, np.float32(0)).reshape(side, side)
