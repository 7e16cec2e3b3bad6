"""The stored form of a sample: everything that searching, voting and training need from its ROI."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey, Words
from palmid.matching.codes import BLOCKS, PLANES, code_table, own_code
from palmid.matching.lines import MAP_SIDE, ORIENTATIONS, Lines, find_lines, resize_roi
from palmid.matching.matcher import warp_line_maps
from palmid.matching.search_keys import KEY_WORDS, KeyPlanes

# Raise this with any change to what a template holds; stored templates are then rebuilt from their ROIs.
TEMPLATE_VERSION = 1

Features = Literal["lines", "pixels"]
PIXELS = 32  # The side of the image that a template keeps.

LAYOUT = np.dtype(
    [
        ("key", "<u8", KEY_WORDS),
        ("code", "<u8", (BLOCKS, PLANES)),
        ("lines", "u1", (ORIENTATIONS * MAP_SIDE, MAP_SIDE)),
        ("pixels", "u1", (PIXELS, PIXELS)),
    ]
)


def make_template(roi: Grey) -> bytes:
    lines = find_lines(roi)
    return pack(roi, lines, KeyPlanes(lines), code_table(lines.fine, lines.skin))


def pack(roi: Grey, lines: Lines, planes: KeyPlanes, table: Words) -> bytes:
    record = np.empty((), LAYOUT)
    record["key"] = planes.queries(1).keys[0]
    record["code"] = own_code(table)
    record["lines"] = np.rint(255 * warp_line_maps(lines, np.zeros((1, 6, 2), np.float32))[0])
    record["pixels"] = resize_roi(roi, PIXELS)
    return record.tobytes()


def unpack(templates: Sequence[bytes]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(templates), LAYOUT)


def feature_matrices(templates: Sequence[bytes], features: Features) -> Floats:
    """Return the input of the subspace methods, from 0 to 1: (n, 96, 16) lines or (n, 32, 32) pixels."""
    return unpack(templates)[features].astype(np.float32) / np.float32(255)
