"""Whatever a program holds a picture in, as the bytes of a file. From there on all take the same way."""

import io
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from palmid.errors import RefusalError

if TYPE_CHECKING:
    import numpy as np
    import PIL.Image

Image: TypeAlias = "str | PathLike[str] | bytes | BinaryIO | np.ndarray[Any, Any] | PIL.Image.Image"
Images: TypeAlias = "Image | Iterable[Image]"

FILES = (str, PathLike, bytes, bytearray, memoryview)
CHANNELS = (1, 3, 4)


def as_files(images: Images) -> list[bytes]:
    """One image or several, which may be stacked in an array."""
    some: Any = images
    return [as_file(image, index) for index, image in enumerate([some] if _is_one(some) else some)]


def as_file(image: Image, index: int = 0) -> bytes:
    if isinstance(image, str | PathLike):
        return Path(image).read_bytes()
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if hasattr(image, "read") and isinstance(data := image.read(), bytes):
        return data
    # Imported here, so that a client that only sends files starts without them.
    import numpy as np
    import PIL.Image

    try:
        if isinstance(image, PIL.Image.Image):
            return _from_pillow(image)
        if isinstance(image, np.ndarray):
            return _from_array(image)
    except (OSError, ValueError) as error:
        raise RefusalError("unreadable_image", f"The image cannot be used: {error}.", image=index) from None
    kinds = "a path, bytes, a binary file, a NumPy array or a Pillow image"
    raise TypeError(f"An image is {kinds}, not {type(image).__name__}.")


def _is_one(images: Any) -> bool:
    if hasattr(images, "ndim"):
        return bool(images.ndim < 3 or (images.ndim == 3 and images.shape[2] in CHANNELS))
    return isinstance(images, FILES) or hasattr(images, "read") or not isinstance(images, Iterable)


def _from_pillow(image: "PIL.Image.Image") -> bytes:
    import numpy as np
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith(("I", "F")):
        return _from_array(np.asarray(upright))
    if upright.mode not in ("L", "RGB") or upright.has_transparency_data:
        upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    file = io.BytesIO()
    upright.save(file, "PNG", compress_level=1, icc_profile=None)
    return file.getvalue()


def _from_array(pixels: "np.ndarray[Any, Any]") -> bytes:
    import cv2
    import numpy as np

    if not (pixels.size and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in CHANNELS))):
        raise ValueError(f"its shape is {pixels.shape}, not (height, width) with 1, 3 or 4 channels")
    if pixels.dtype.kind not in "buif" or not np.isfinite(pixels).all():
        raise ValueError("not all of its values are finite numbers")
    if pixels.dtype != np.uint8:
        if pixels.dtype.kind in "bf" and pixels.max() < 2:  # From 0 to 1, and a filter may overshoot.
            pixels = pixels.clip(0, 1) * 255.0
        # The decoder finds out how many of the 16 bits are in use, as it does for a camera's file.
        pixels = np.rint(pixels.astype(np.float32)).clip(0, 65535)
        pixels = pixels.astype(np.uint8 if pixels.max() <= 255 else np.uint16)
    if pixels.ndim == 3 and pixels.shape[2] > 1:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]  # OpenCV's order.
    return cv2.imencode(".png", np.ascontiguousarray(pixels))[1].tobytes()
