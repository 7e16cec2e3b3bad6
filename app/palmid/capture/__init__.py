"""From the bytes that a device sends to a palm ROI, with a judgement of its quality."""

from palmid.capture.errors import CaptureError
from palmid.capture.formats import MAX_PIXELS
from palmid.capture.inspection import Capture, Kind, accept, inspect, warm_up
from palmid.capture.picture import decode_roi, encode_roi
from palmid.capture.quality import Quality, Reason

__all__ = [
    "MAX_PIXELS",
    "Capture",
    "CaptureError",
    "Kind",
    "Quality",
    "Reason",
    "accept",
    "decode_roi",
    "encode_roi",
    "inspect",
    "warm_up",
]
