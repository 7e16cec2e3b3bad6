"""The images of a request."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from palmid.arrays import Grey
from palmid.capture import READER_PATTERN, CaptureError, decode_roi
from palmid.errors import RefusalError

PNG_HEADER = struct.Struct(">12x4sIIH")  # The chunk's name, the size, and the bit depth with the colour type.
GREY = 8 << 8
STORED_SIDES = range(48, 257)  # Of the ROIs that any release has stored.


@contextmanager
def reading_image(index: int = 0) -> Iterator[None]:
    """Turn a fault in a capture into a refusal that names the image."""
    try:
        yield
    except CaptureError as error:
        raise RefusalError(error.code, error.detail, image=index, reasons=error.reasons) from None
    except MemoryError:
        detail = "There is too little memory for this image now. Try again, or send a smaller one."
        raise RefusalError("overloaded", detail, image=index) from None


def reader_pattern(index: int = 0) -> RefusalError:
    """The one fault of a capture that only a comparison shows."""
    return RefusalError("poor_quality", READER_PATTERN.advice, image=index, reasons=(READER_PATTERN.code,))


def stored_roi(png: bytes) -> Grey:
    """The pixels of an ROI from an export, neither cropped nor judged."""
    chunk, width, height, kind = PNG_HEADER.unpack_from(png.ljust(PNG_HEADER.size))
    if (chunk, kind) != (b"IHDR", GREY) or width not in STORED_SIDES or height not in STORED_SIDES:
        raise RefusalError("unreadable_image", "It is not an ROI as palmid stores them.")
    with reading_image():
        return decode_roi(png)
