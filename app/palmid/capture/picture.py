"""Decoding: any supported file becomes an upright 8-bit picture of a workable size."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from threading import Semaphore
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

from palmid.arrays import Grey
from palmid.capture.errors import CaptureError
from palmid.capture.formats import SEND_FEWER, Header, check_header, name_format, open_image

# Large pictures are reduced, but not below this many pixels along the longer side: a palm that spans
# an eighth of the frame then still has the resolution of an ROI.
WORKING_SIDE = 960

# A small file can hold a picture of hundreds of megabytes, so few are decoded at a time.
LARGE_PIXELS = 4_000_000
LARGE_DECODES = Semaphore(2)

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


@dataclass(frozen=True)
class Picture:
    pixels: Grey  # (height, width), or (height, width, 3) in RGB order; contiguous and writable
    size: tuple[int, int]  # Width and height before any reduction.

    def grey(self) -> Grey:
        if self.pixels.ndim == 2:
            return self.pixels
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def decode(data: bytes) -> Picture:
    name = name_format(data)
    try:
        header = check_header(data, name)
        with LARGE_DECODES if header.width * header.height > LARGE_PIXELS else nullcontext():
            return _decode_deep(data, name, header) if header.deep else _decode_plain(data, name)
    except (CaptureError, MemoryError):
        raise
    except Image.DecompressionBombError:  # Pillow's readers have a higher limit of their own.
        raise CaptureError("too_many_pixels", f"The image declares too many pixels. {SEND_FEWER}") from None
    except Exception:  # Decoders report damage with every kind of exception, and may quote the file.
        raise CaptureError(
            "unreadable_image", f"The {name} file is damaged or cut short. Send the whole file again."
        ) from None


def encode_roi(roi: Grey) -> bytes:
    return cv2.imencode(".png", roi)[1].tobytes()


def decode_roi(png: bytes) -> Grey:
    return decode(png).grey()


def shrink(pixels: Grey, side: int) -> Grey:
    """Average a picture down until its longer side is at most `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _decode_plain(data: bytes, name: str) -> Picture:
    file = open_image(data, name)
    width, height = file.size
    if (factor := max(width, height) // WORKING_SIDE) > 1:
        file.draft(None, (max(width // factor, 1), max(height // factor, 1)))  # A JPEG decodes reduced.
    file.load()
    image: Image.Image = file
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
    if image.mode != mode:
        image = image.convert(mode)
    if (factor := max(image.size) // WORKING_SIDE) > 1:
        image = image.reduce(factor)
    pixels = _over_black(np.asarray(image))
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
    # Left to themselves, libpng and OpenCV would report damage on standard error, among the logs.
    if name == "PNG":
        open_image(data, name).verify()
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if samples is None:
        raise ValueError("not decoded")
    height, width = samples.shape[:2]
    pixels = ~_to_bytes(samples) if header.negative else _to_bytes(samples)
    if pixels.ndim == 3:
        pixels = np.ascontiguousarray(pixels[..., ::-1])
    return Picture(shrink(pixels, 2 * WORKING_SIDE), (width, height))


def _to_bytes(samples: NDArray[Any]) -> Grey:
    """Scale samples to 8 bits, keeping black at zero. The array is overwritten.

    Files seldom say how many of their bits the sensor used, so the range is the smallest of the usual
    ones that holds every sample: 0 to 1, or 8, 10, 12, 14, ... bits.
    """
    if samples.dtype.kind != "u":
        samples = np.nan_to_num(samples.astype(np.float32, copy=False), copy=False, posinf=0, neginf=0)
        samples -= min(samples.min(), 0)
        if (peak := samples.max()) < 16:
            samples *= 255 / max(peak, 1)
        np.rint(samples, out=samples)
    bits = int(samples.max()).bit_length()
    samples //= 2 ** max(bits + bits % 2 - 8, 0)
    return samples.astype(np.uint8, copy=False)


def _over_black(pixels: Grey) -> Grey:
    """Composite any alpha channel. What is transparent is no part of the palm, like black padding."""
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    *colours, alpha = cv2.split(pixels)
    return np.asarray(cv2.merge([cv2.multiply(colour, alpha, scale=1 / 255) for colour in colours]), np.uint8)
