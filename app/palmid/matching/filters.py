"""Sizes, and the filters that every feature is built from."""

from typing import cast

import cv2
import numpy as np

from palmid.arrays import Floats

ROI_SIDE = 128
SIDE = 64  # Lengths in matching are pixels at this size: about 1 mm of skin each.
ROOT_TWO = np.float32(2**0.5)
TINY = np.float32(1e-12)


def shrink(image: Floats, side: int) -> Floats:
    return cast(Floats, cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA))


def blur(image: Floats, sigma: float) -> Floats:
    width = 2 * round(2.5 * sigma) + 1
    return cast(Floats, cv2.GaussianBlur(image, (width, width), sigma))


def high_pass(image: Floats, skin: Floats, sigma: float) -> Floats:
    """Filter the skin alone, so that the edge of padding is no line."""
    if skin.all():
        return image - blur(image, sigma)
    return cast(Floats, (image - blur(image * skin, sigma) / (blur(skin, sigma) + TINY)) * skin)


def levelled(field: Floats, where: Floats) -> Floats:
    """Give a field of vectors an even strength of 1 `where` that is 1, and none elsewhere."""
    strength = blur(np.square(field) @ np.ones(field.shape[2], np.float32), 1.7)
    return cast(Floats, field * (where / np.sqrt(strength + TINY))[:, :, None])
