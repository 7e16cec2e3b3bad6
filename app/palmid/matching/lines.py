"""Find the lines of a palm: oriented filter responses, free of lighting and contrast."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey
from palmid.capture.borders import skin_mask
from palmid.capture.picture import resize_roi
from palmid.kernels import kernel
from palmid.matching.filters import ROI_SIDE, SIDE, TINY, blur, high_pass, shrink
from palmid.matching.stripes import find_stripes

ORIENTATIONS = 6
REACH = 4  # Filters are 9 x 9.
TAPS = (2 * REACH + 1) ** 2 // 2  # Before the central one.
FAINT = 1 / 3  # The share of the skin, lowest in contrast, that no bold mark is taken to cover.


@dataclass(frozen=True)
class Lines:
    """What the filters see in one ROI, at 64 x 64."""

    light: Floats  # The log of the brightness, less any stripes.
    skin: Floats  # 1 or 0
    fine: Floats  # (64, 64, 6): wrinkles, by orientation; zero off the skin
    faint: NDArray[np.bool_]  # The skin whose finest detail is the weakest.

    def mirrored(self) -> "Lines":
        fine = self.fine[:, ::-1].take(-np.arange(ORIENTATIONS), axis=2)
        return Lines(self.light[:, ::-1].copy(), self.skin[:, ::-1].copy(), fine, self.faint[:, ::-1].copy())


def gabor_bank(orientations: int, sigma: float, wavelength: float) -> Floats:
    """Return zero-mean even Gabor filters (orientations, 9, 9) that answer a dark line positively."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    angle = np.arange(orientations)[:, None, None] * np.pi / orientations
    across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    envelope = np.exp(-(across**2 + (along / 1.4) ** 2) / (2 * sigma**2))
    envelope /= envelope.sum((1, 2), keepdims=True)
    wave = np.cos(2 * np.pi * across / wavelength)
    return np.asarray(envelope * ((envelope * wave).sum((1, 2), keepdims=True) - wave), np.float32)


FINE_BANK = gabor_bank(ORIENTATIONS, sigma=1.3, wavelength=5.5)


def find_lines(roi: Grey) -> Lines:
    """Filter an ROI of any size."""
    roi = resize_roi(roi, ROI_SIDE)
    skin = skin_mask(roi, SIDE)
    light = np.log1p(shrink(roi.astype(np.float32), SIDE))
    light -= find_stripes(high_pass(light, skin, 4.0))
    # Broad shapes are what two people's palms share, and one person's two hands most of all.
    # Keeping only the finest detail here is what sets strangers' agreement so far below a palm's own.
    wrinkles = high_pass(light, skin, 1.0)
    contrast = blur(np.square(wrinkles), 1.5)
    fine = apply_bank(wrinkles / np.sqrt(contrast + TINY), FINE_BANK, skin)
    return Lines(light, skin, fine, boldness(contrast, skin) <= 1)


def boldness(contrast: Floats, skin: Floats) -> Floats:
    """Return the contrast over the highest that faint skin has."""
    on_skin = np.sort(contrast[::2, ::2][skin[::2, ::2] > 0])
    return cast(Floats, contrast / (on_skin[int(FAINT * len(on_skin))] + TINY) if len(on_skin) else contrast)


@kernel
def apply_bank(image: Floats, bank: Floats, skin: Floats) -> Floats:
    """Correlate the image with each point-symmetric filter, taking zeros beyond its edge. Keep the skin's."""
    width, fine = 2 * REACH + 1, np.empty((SIDE, SIDE, ORIENTATIONS), np.float32)
    padded = np.zeros((SIDE + 2 * REACH, SIDE + 2 * REACH), np.float32)
    padded[REACH:-REACH, REACH:-REACH] = image
    taps, pairs, sums = (
        bank.reshape(ORIENTATIONS, -1),
        np.empty(TAPS * SIDE, np.float32),
        np.empty(SIDE, np.float32),
    )
    for y in range(SIDE):
        for tap in range(TAPS):  # Two pixels share each weight.
            dy, dx = tap // width, tap % width
            near, far = padded[y + dy, dx:], padded[y + 2 * REACH - dy, 2 * REACH - dx :]
            for x in range(SIDE):
                pairs[tap * SIDE + x] = near[x] + far[x]
        for plane in range(ORIENTATIONS):
            for x in range(SIDE):
                total = taps[plane, TAPS] * image[y, x]
                for tap in range(TAPS):
                    total += taps[plane, tap] * pairs[tap * SIDE + x]
                sums[x] = total * skin[y, x]
            for x in range(SIDE):
                fine[y, x, plane] = sums[x]
    return fine
