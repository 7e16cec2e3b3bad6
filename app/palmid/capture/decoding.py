"""Decoding: any supported file becomes an upright 8-bit picture of a workable size."""

from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

from palmid.arrays import Grey
from palmid.capture.errors import CaptureError
from palmid.capture.formats import SEND_FEWER, Header, check_header, name_format, open_image, without_bulk
from palmid.capture.memory import within_memory
from palmid.capture.picture import Picture, shrink

# Large pictures are reduced, but not below this many pixels along the longer side: a palm that spans
# an eighth of the frame then still has the resolution of an ROI.
WORKING_SIDE = 960

STRIP = 32  # Rows of the reduced picture that are made at a time.
STRAY = 0.001  # The share of a sensor's pixels that may be hot or dead.

# EXIF orientation: whether to transpose, then the step along the rows and along the columns.
ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def decode(data: bytes) -> Picture:
    name = name_format(data)
    try:
        data = without_bulk(data) if name == "PNG" else data
        header = check_header(data, name)
        work = (
            partial(_decode_deep, data, name, header) if header.deep else partial(_decode_plain, data, name)
        )
        return within_memory(round(header.width * header.height * header.cost), work)
    except (CaptureError, MemoryError):
        raise
    except Image.DecompressionBombError:  # Pillow's readers have a higher limit of their own.
        raise CaptureError("too_many_pixels", f"The image declares too many pixels. {SEND_FEWER}") from None
    except Exception as error:  # Decoders report damage with every kind of exception, and may quote the file.
        if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        raise CaptureError(
            "unreadable_image", f"The {name} file is damaged or cut short. Send the whole file again."
        ) from None


def encode_roi(roi: Grey) -> bytes:
    return cv2.imencode(".png", roi)[1].tobytes()


def decode_roi(png: bytes) -> Grey:
    return decode(png).grey


def _decode_plain(data: bytes, name: str) -> Picture:
    file = open_image(data, name)
    width, height = file.size
    if (factor := max(width, height) // WORKING_SIDE) > 1:
        file.draft(None, (max(width // factor, 1), max(height // factor, 1)))  # A JPEG decodes reduced.
    file.load()
    mode = ("L" if file.mode in ("1", "L", "LA") else "RGB") + ("A" if file.has_transparency_data else "")
    if (factor := max(file.size) // WORKING_SIDE) > 1:  # In strips, or each step would copy the whole.
        tops = [*range(0, file.height, STRIP * factor), file.height]
        strips = (file.crop((0, top, file.width, bottom)) for top, bottom in pairwise(tops))
        pixels = np.vstack([np.asarray(strip.convert(mode).reduce(factor)) for strip in strips])
    else:
        pixels = np.asarray(file if file.mode == mode else file.convert(mode))
    pixels = _over_black(pixels)
    transpose, down, across = _orientation(file)
    if transpose:
        pixels, width, height = pixels.swapaxes(0, 1), height, width
    return Picture(pixels[::down, ::across].copy(), (width, height))


def _orientation(file: Image.Image) -> tuple[bool, int, int]:
    with suppress(Exception):  # Missing or damaged metadata leaves the picture as it is stored.
        return ORIENTATIONS[file.getexif()[Tag.Orientation]]
    return False, 1, 1


def _decode_deep(data: bytes, name: str, header: Header) -> Picture:
    """Decode with OpenCV, which keeps the low bits of colour samples. It applies the orientation."""
    if name == "PNG":  # Left to itself, libpng would report damage on standard error, among the logs.
        open_image(data, name).verify()
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if samples is None:
        raise ValueError("not decoded")
    height, width = samples.shape[:2]
    pixels = shrink(_to_bytes(samples), 2 * WORKING_SIDE)
    if pixels.ndim == 3:
        pixels = np.ascontiguousarray(pixels[..., ::-1])
    return Picture(~pixels if header.negative else pixels, (width, height))


def _to_bytes(samples: NDArray[Any]) -> Grey:
    """Scale samples to 8 bits, keeping black at zero.

    Files seldom say how many of their bits the sensor used, so the range is the smallest of the usual
    ones that holds all but stray samples: 0 to 1, or 8, 10, 12, 14, ... bits.
    """
    if samples.dtype == np.uint8:
        return samples
    step = max(samples.shape) // WORKING_SIDE + 1
    some = np.nan_to_num(samples[::step, ::step].astype(np.float64), posinf=0, neginf=0)
    lowest, highest = np.quantile(some, (STRAY, 1 - STRAY), method="nearest")
    black = min(lowest, 0)
    gain = 255 / max(highest - black, 1) if samples.dtype.kind == "f" and highest - black < 16 else 1
    bits = round((highest - black) * gain).bit_length()
    level = 2 ** max(bits + bits % 2 - 8, 0)
    pixels = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), STRIP):
        strip = np.nan_to_num(samples[top : top + STRIP].astype(np.float64), copy=False, posinf=0, neginf=0)
        pixels[top : top + STRIP] = np.clip(np.rint((strip - black) * gain) / level, 0, 255)
    return pixels


def _over_black(pixels: Grey) -> Grey:
    """Composite any alpha channel. What is transparent is no part of the palm, like black padding."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    *colours, alpha = cv2.split(pixels)
    return np.asarray(cv2.merge([cv2.multiply(colour, alpha, scale=1 / 255) for colour in colours]), np.uint8)
