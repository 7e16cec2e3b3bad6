"""The images of a request."""

from collections.abc import Iterator
from contextlib import contextmanager

from palmid.capture import CaptureError
from palmid.errors import RefusalError


@contextmanager
def reading_image(index: int = 0) -> Iterator[None]:
    """Turn a fault in a capture into a refusal that names the image."""
    try:
        yield
    except CaptureError as error:
        raise RefusalError(error.code, error.detail, image=index, reasons=error.reasons) from None
