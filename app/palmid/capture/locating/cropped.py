"""A palm that the sender has already cropped."""

from dataclasses import replace
from math import ceil

import numpy as np

from palmid.arrays import Grey
from palmid.capture.borders import within_border
from palmid.capture.locating.sighting import Sighting, Trust
from palmid.capture.picture import Picture, shrink

MAX_ROI_PIXELS = 256
OBLONG = 1.2  # ROIs are square, or nearly. Camera frames start at 11 : 9.
SQUARE = 1.1
# A border all round may have been painted over the ROI, whose scale is then already right. One that
# leaves under 60% of the side would have left too little to match, so it is a canvas.
CANVAS = 1 / 0.6


def as_sent(picture: Picture) -> Sighting:
    """The whole picture, less any even canvas or bars round a square."""
    return _cut(picture, *_within_canvas(picture.grey))


def locate(picture: Picture) -> Sighting | None:
    """The same, unless it has the shape and the size of a camera's frame."""
    inner = _within_canvas(picture.grey)
    if _is_oblong(picture.grey[inner].shape) and max(picture.size) > MAX_ROI_PIXELS:
        return None
    sighting = _cut(picture, *inner)
    # Even bars may as well be the background of a hand.
    return replace(sighting, trust=Trust.GUESS) if _is_oblong(picture.size) else sighting


def _within_canvas(grey: Grey) -> tuple[slice, slice]:
    rows, columns = within_border(grey)
    (height, width), (shorter, longer) = grey.shape, sorted(grey[rows, columns].shape)
    least, soft = OBLONG if _is_oblong(grey.shape) else CANVAS, ceil(max(grey.shape) / MAX_ROI_PIXELS)
    if shorter > 2 * soft and longer < SQUARE * shorter and max(grey.shape) > least * longer:
        return _sharp(rows, height, soft), _sharp(columns, width, soft)
    return slice(0, height), slice(0, width)


def _cut(picture: Picture, rows: slice, columns: slice) -> Sighting:
    top, bottom, left, right = rows.start, rows.stop, columns.start, columns.stop
    corners = complex(left, top), complex(right, top), complex(right, bottom), complex(left, bottom)
    roi = shrink(np.ascontiguousarray(picture.grey[rows, columns]), MAX_ROI_PIXELS)
    return Sighting(roi, "roi", corners, colours=picture.pixels[rows, columns])


def _is_oblong(shape: tuple[int, ...]) -> bool:
    return max(shape) > OBLONG * min(shape)


def _sharp(inner: slice, length: int, soft: int) -> slice:
    """Leave out the `soft` edge of each border."""
    return slice(inner.start + soft * (inner.start > 0), inner.stop - soft * (inner.stop < length))
