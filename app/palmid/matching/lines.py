"""Find the lines of a palm: oriented filter responses, free of lighting and contrast."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from palmid.arrays import Floats, Grey
from palmid.kernels import kernel
from palmid.matching.skin import skin_mask

ROI_SIDE = 128
SIDE = 64  # Lengths in the engine are pixels at this size: about 1 mm of skin each.
ORIENTATIONS = 6
MAP_SIDE = 16
REACH = 4  # Filters are 9 x 9.


@dataclass(frozen=True)
class Lines:
    """What the filters see in one ROI. Each array has its channels last."""

    fine: Floats  # (64, 64, 6): wrinkles, by orientation; zero off the skin
    broad: Floats  # (32, 32, 4): creases and veins, by orientation
    energy: Floats  # (32, 32, 6): each orientation's share of the wrinkles nearby
    skin: Floats  # (64, 64): 1 or 0
    contrast: Floats  # (64, 64): the mean square of the fine detail nearby, before levelling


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
BROAD_BANK = gabor_bank(4, sigma=1.3, wavelength=5.0)  # Applied at half size.


def find_lines(roi: Grey) -> Lines:
    """Filter an ROI of any size."""
    roi = resize_roi(roi, ROI_SIDE)
    skin = skin_mask(roi, SIDE)
    light = np.log1p(shrink(roi.astype(np.float32), SIDE))
    # Broad shapes are what two people's palms share, and one person's two hands most of all.
    # Keeping only the finest detail here is what sets strangers' scores so far below a palm's own.
    wrinkles, contrast = _detail(light, skin, finer_than=1.0, contrast_over=1.5)
    creases, _ = _detail(light, skin, finer_than=2.0, contrast_over=3.0)
    fine, broad = apply_bank(wrinkles, FINE_BANK), apply_bank(shrink(creases, SIDE // 2), BROAD_BANK)
    fine *= skin[:, :, None]
    energy = blur(shrink(np.abs(fine), SIDE // 2), 1.25) + np.float32(1e-4)
    energy /= (energy @ np.ones(ORIENTATIONS, np.float32))[:, :, None]
    return Lines(fine, broad, energy, skin, contrast)


def resize_roi(roi: Grey, side: int) -> Grey:
    method = cv2.INTER_AREA if min(roi.shape) >= side else cv2.INTER_CUBIC
    return cast(Grey, cv2.resize(roi, (side, side), interpolation=method))


def shrink(image: Floats, side: int) -> Floats:
    return cast(Floats, cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA))


def blur(image: Floats, sigma: float) -> Floats:
    width = 2 * round(2.5 * sigma) + 1
    return cast(Floats, cv2.GaussianBlur(image, (width, width), sigma))


def _detail(light: Floats, skin: Floats, finer_than: float, contrast_over: float) -> tuple[Floats, Floats]:
    """High-pass the skin alone, so that the edge of padding is no line, and level its contrast.

    Return that, and the contrast that it had.
    """
    tiny = np.float32(1e-9)
    detail = (light - blur(light * skin, finer_than) / (blur(skin, finer_than) + tiny)) * skin
    contrast = blur(detail * detail, contrast_over)
    return cast(Floats, detail / np.sqrt(contrast + tiny)), contrast


def apply_bank(image: Floats, bank: Floats) -> Floats:
    """Correlate a square image with each point-symmetric filter, taking zeros beyond its edge."""
    pairs = _mirrored_pairs(image)
    taps = bank.reshape(len(bank), -1)[:, : len(pairs)]
    return (pairs.T @ taps.T).reshape(*image.shape, len(bank))


@kernel
def _mirrored_pairs(image: Floats) -> Floats:
    """For each tap up to the centre, the sum of the two shifted images that share its weight."""
    side, width = len(image), 2 * REACH + 1
    padded = np.zeros((side + 2 * REACH, side + 2 * REACH), np.float32)
    padded[REACH:-REACH, REACH:-REACH] = image
    pairs = np.empty((width * width // 2 + 1, side * side), np.float32)
    for tap in range(len(pairs) - 1):
        dy, dx = tap // width, tap % width
        for y in range(side):
            near, far = padded[y + dy, dx:], padded[y + 2 * REACH - dy, 2 * REACH - dx :]
            out = pairs[tap, y * side :]
            for x in range(side):
                out[x] = near[x] + far[x]
    pairs[-1] = image.ravel()
    return pairs
