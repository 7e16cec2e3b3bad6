"""From the bytes that a device sends to a palm ROI, with a judgement of its quality."""

from palmid.capture.decoding import decode_roi, encode_roi
from palmid.capture.errors import CaptureError
from palmid.capture.formats import MAX_PIXELS
from palmid.capture.inspection import Capture, accept, inspect, warm_up
from palmid.capture.locating import Kind
from palmid.capture.quality import Quality
from palmid.capture.reasons import READER_PATTERN, Reason

__all__ = [
    "MAX_PIXELS",
    "READER_PATTERN",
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
