"""Ways of looking at a picture. In at least one of them the hand is lighter than its background."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from palmid.arrays import Grey
from palmid.capture.masks import Mask, convex_interior
from palmid.capture.picture import halve

THUMBNAIL_SIDE = 128
HAZE = 0.85  # Of the darkest level. Taking all of it would leave only noise in the background.


@dataclass(frozen=True)
class View:
    pyramid: list[Grey]  # Each level is half the size of the one before. The last is the thumbnail.
    photographed: Mask  # Where the thumbnail is not blank.
    rim: Mask  # The edge of the camera's frame in the thumbnail.

    def stands_out(self, point: complex) -> float:
        """The share of the rim that is clearly darker than a point: most of it, for a palm."""
        thumbnail, point = self.pyramid[-1], point / 2 ** (len(self.pyramid) - 1)
        shade = cv2.getRectSubPix(thumbnail, (3, 3), (point.real, point.imag)).mean()
        darker = thumbnail[self.rim] < 0.75 * shade
        return int(np.count_nonzero(darker)) / max(darker.size, 1)


def views(pixels: Grey) -> Iterator[View]:
    """Yield each plane and its negative, with black where the picture has been padded.

    The darkest part is taken down to near black, so that a hand stands out from a background of almost
    its own shade.
    """
    pyramids = [_pyramid(plane) for plane in _planes(pixels)]
    photographed = _photographed(pyramids[0][-1])
    # The camera's own frame is convex, so a blank background between the fingers stays within it.
    frame = convex_interior(photographed, margin=2) * np.uint8(255)
    rim = (frame > 0) & (cv2.erode(frame, np.ones((3, 3), np.uint8), borderValue=0) == 0)
    frames = [cv2.resize(frame, level.shape[::-1], interpolation=cv2.INTER_LINEAR) for level in pyramids[0]]
    for positive in pyramids:
        for pyramid in (positive, [~level for level in positive]):
            haze = HAZE * int(pyramid[-1].min(where=frame > 0, initial=255))
            levels = (level - np.minimum(level, np.uint8(haze)) for level in pyramid)
            yield View([np.minimum(*pair) for pair in zip(levels, frames, strict=True)], photographed, rim)


def _planes(pixels: Grey) -> list[Grey]:
    """Brightness and, in colour, redness: it is blind to shadows, and all skin is redder than grey."""
    if pixels.ndim == 2:
        return [pixels]
    red, green, blue = cv2.split(pixels)
    # Adding 16 keeps noise near black from looking coloured. Grey comes out at 32, twice as red at 224.
    others = cv2.addWeighted(green, 0.5, blue, 0.5, 16)
    ratio = cv2.divide(cv2.convertScaleAbs(red, beta=16), others, scale=128)
    redness = cv2.addWeighted(ratio, 1.5, ratio, 0, -160)
    return [np.asarray(plane, np.uint8) for plane in (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), redness)]


def _pyramid(plane: Grey) -> list[Grey]:
    levels = [plane]
    while max(levels[-1].shape) > THUMBNAIL_SIDE:
        levels.append(halve(levels[-1]))
    return levels


def _photographed(thumbnail: Grey) -> Mask:
    """Leave out perfectly flat areas that reach a corner, such as turning a picture adds."""
    height, width = thumbnail.shape
    flat = np.zeros((height + 2, width + 2), np.uint8)
    for corner in ((0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)):
        cv2.floodFill(thumbnail, flat, corner, 0, flags=4 | cv2.FLOODFILL_MASK_ONLY)
    return np.asarray(flat[1:-1, 1:-1] == 0)
