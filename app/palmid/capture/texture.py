"""Statistics of the spectrum, which tell skin from blur, noise and patterns. None depends on gain."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Ints
from palmid.capture.masks import Mask, split
from palmid.kernels import kernel

SIDE = 64  # Of the thumbnail that is measured.

# Bands of spatial frequency, in cycles across the ROI. The matcher reads LINES.
# GRAIN is mostly the sensor's noise, and coarse enough to survive compression.
FOLDS, CREASES, LINES, GRAIN = np.arange(2, 4), np.arange(4, 8), np.arange(8, 16), np.arange(16, 26)
TINY = 1e-9


@dataclass(frozen=True)
class Texture:
    contrast: float  # The amplitude of LINES above the noise, as a share of the brightness.
    sharpness: float  # That amplitude over the amplitude of FOLDS.
    clarity: float  # The power per frequency of CREASES over that of GRAIN: 1 for white noise, tens for skin.
    irregularity: float  # Spectral flatness: 0.56 for noise, near 0 for a repeating pattern.
    direction: float  # How far detail runs one way locally: about 0.2 for noise of any spectrum.
    squareness: float  # How far detail follows the rows and columns, from -1 to 1: about 0 for skin.
    two_tone: float  # The share of the variance that two grey levels explain.


def measure(thumbnail: Floats, skin: Mask) -> Texture:
    """Describe a thumbnail from its spectrum. What is not `skin` has been smoothed over."""
    window, trends, rings, counts = _tables()
    level = thumbnail - ((trends @ thumbnail.ravel()) @ trends).reshape(SIDE, SIDE)
    spectrum = np.asarray(cv2.dft(level * window, flags=cv2.DFT_COMPLEX_OUTPUT), np.float32)
    power, irregularity = _whiten(spectrum, rings, counts)
    whitened = np.asarray(cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT), np.float32)
    return Texture(
        *_bands(power, counts, thumbnail), irregularity, *_blocks(whitened), _two_tone(thumbnail, skin)
    )


@cache
def _tables() -> tuple[Floats, Floats, Ints, Ints]:
    """A tapered window of unit energy, a basis for smooth shading, and each frequency's ring."""
    steps = np.linspace(-1, 1, SIDE + 2)[1:-1]
    taper = np.sin(np.pi / 2 * np.minimum(3 * (1 - abs(steps)), 1)) ** 2
    x, y = (axis.ravel() for axis in np.meshgrid(steps, steps))
    trends = np.linalg.qr(np.column_stack([x**0, x, y, x * x, x * y, y * y])).Q.T
    cycles = np.fft.fftfreq(SIDE, 1 / SIDE)
    rings = np.hypot(cycles, cycles[:, None]).astype(np.int64)
    window = np.outer(taper, taper) / (taper @ taper)
    return window.astype(np.float32), trends.astype(np.float32, "C"), rings, np.bincount(rings.ravel())


@kernel
def _whiten(spectrum: Floats, rings: Ints, counts: Ints) -> tuple[NDArray[np.float64], float]:
    """Return the power in each ring and the flatness, and leave rings 4 to 17 with equal power."""
    power = np.zeros(len(counts))
    logs = total = count = 0.0
    for row in range(SIDE):
        for column in range(SIDE):
            ring = rings[row, column]
            here = spectrum[row, column, 0] ** 2 + spectrum[row, column, 1] ** 2 + TINY
            power[ring] += here
            if 4 <= ring < 16:
                levelled = here * ring**2  # Skin's power falls about as the square of the frequency.
                logs, total, count = logs + np.log(levelled), total + levelled, count + 1
    gains = np.sqrt(counts / power)
    gains[:4] = gains[18:] = 0
    for row in range(SIDE):
        for column in range(SIDE):
            for part in range(2):
                spectrum[row, column, part] *= gains[rings[row, column]]
    return power, np.exp(logs / count) / (total / count)


@kernel
def _bands(power: NDArray[np.float64], counts: Ints, thumbnail: Floats) -> tuple[float, float, float]:
    """Return `contrast`, `sharpness` and `clarity`, given the power in each ring."""
    creases, grain = power[CREASES].sum() / counts[CREASES].sum(), power[GRAIN].sum() / counts[GRAIN].sum()
    lines = max(power[LINES].sum() - grain * counts[LINES].sum(), 0)  # Noise would make any blur look sharp.
    return lines**0.5 / SIDE / (thumbnail.mean() + 1), (lines / power[FOLDS].sum()) ** 0.5, creases / grain


@kernel
def _two_tone(thumbnail: Floats, skin: Mask) -> float:
    return split(thumbnail.ravel()[skin.ravel()].astype(np.uint8))[1]


@kernel
def _blocks(image: Floats) -> tuple[float, float]:
    """Return the RMS coherence of the gradients in 4 x 4 blocks, and their mean cos(4 angle)."""
    margin, side = 4, 14
    energies, coherence, diagonal = np.empty(16), 0.0, 0.0
    for block in range(16):
        top, left = margin + side * (block // 4), margin + side * (block % 4)
        xx = yy = xy = 0.0
        for y in range(top, top + side):
            for x in range(left, left + side):
                across, down = image[y, x + 1] - image[y, x - 1], image[y + 1, x] - image[y - 1, x]
                xx, yy, xy = xx + across * across, yy + down * down, xy + across * down
                diagonal += (across * down) ** 2 / (across * across + down * down + TINY)
        energies[block] = xx + yy + TINY
        coherence += ((xx - yy) ** 2 + 4 * xy**2) / energies[block] ** 2
    return float(np.sqrt(coherence / 16)), 1 - 8 * diagonal / energies.sum()
