"""A palm that the sender has already cropped."""

from dataclasses import replace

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
    grey = picture.grey
    roi, left, top, (bottom, right) = shrink(grey, MAX_ROI_PIXELS), 0, 0, grey.shape
    rows, columns = within_border(roi)
    shorter, longer = sorted(roi[rows, columns].shape)
    least = OBLONG if _is_oblong(roi.shape) else CANVAS
    if shorter > 2 and longer < SQUARE * shorter and max(roi.shape) > least * longer:
        zoom = max(grey.shape) / max(roi.shape)
        top, bottom, left, right = (*_sharp(rows, len(roi), zoom), *_sharp(columns, len(roi.T), zoom))
        roi = shrink(grey[top:bottom, left:right].copy(), MAX_ROI_PIXELS)
    corners = (left, top), (right, top), (right, bottom), (left, bottom)
    colours = picture.pixels[top:bottom, left:right]
    return Sighting(roi, "roi", tuple(complex(*corner) for corner in corners), colours=colours)


def locate(picture: Picture) -> Sighting | None:
    """The same, unless it has the shape and the size of a camera's frame."""
    sighting = as_sent(picture)
    if _is_oblong(sighting.roi.shape) and max(picture.size) > MAX_ROI_PIXELS:
        return None
    # Even bars may as well be the background of a hand.
    return replace(sighting, trust=Trust.GUESS) if _is_oblong(picture.size) else sighting


def _is_oblong(shape: tuple[int, ...]) -> bool:
    return max(shape) > OBLONG * min(shape)


def _sharp(inner: slice, length: int, zoom: float) -> tuple[int, int]:
    """The ends of `inner` at full size, less a pixel for the soft edge of each border."""
    return round(zoom * (inner.start + (inner.start > 0))), round(zoom * (inner.stop - (inner.stop < length)))
