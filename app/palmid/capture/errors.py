"""The one way in which a capture is refused."""

from typing import Literal

Code = Literal["unsupported_format", "too_many_pixels", "unreadable_image", "no_hand", "poor_quality"]


class CaptureError(Exception):
    """A capture that cannot be used. `detail` says what to change, and never quotes the file."""

    def __init__(self, code: Code, detail: str, reasons: tuple[str, ...] = ()) -> None:
        super().__init__(code, detail, reasons)
        self.code = code
        self.detail = detail
        self.reasons = reasons

    def __str__(self) -> str:
        return self.detail
