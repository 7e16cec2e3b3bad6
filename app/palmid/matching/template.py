"""The stored form of a sample: everything that searching, voting and training need from its ROI."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey, Words
from palmid.capture.picture import resize_roi
from palmid.kernels.bits import KEY_WORDS
from palmid.matching.codes import BLOCKS, PLANES, own_code
from palmid.matching.maps import MAP_SIDE, MAPS, line_maps

# Raise this with any change to what a template holds; stored templates are then rebuilt from their ROIs.
TEMPLATE_VERSION = 2

Features = Literal["lines", "pixels"]
PIXELS = 32  # The side of the image that a template keeps.

LAYOUT = np.dtype(
    [
        ("key", "<u8", KEY_WORDS),
        ("code", "<u8", (BLOCKS, PLANES)),
        ("lines", "u1", (MAPS * MAP_SIDE, MAP_SIDE)),
        ("pixels", "u1", (PIXELS, PIXELS)),
    ]
)


def pack(roi: Grey, fields: Floats, key: Words, table: Words) -> bytes:
    record = np.empty((), LAYOUT)
    record["key"] = key
    record["code"] = own_code(table)
    record["lines"] = np.rint(255 * line_maps(fields, np.zeros((6, 2), np.float32)))
    record["pixels"] = resize_roi(roi, PIXELS)
    return record.tobytes()


def unpack(templates: Sequence[bytes]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(templates), LAYOUT)


def pixel_matrices(rois: Sequence[Grey], side: int = PIXELS) -> Floats:
    """At the default size, these are the `feature_matrices` on pixels, with no template made."""
    return np.array([resize_roi(roi, side) for roi in rois], np.float32) / np.float32(255)


def feature_matrices(templates: Sequence[bytes], features: Features) -> Floats:
    """Return the input of the subspace methods, from 0 to 1: (n, 80, 16) lines or (n, 32, 32) pixels."""
    return unpack(templates)[features].astype(np.float32) / np.float32(255)
