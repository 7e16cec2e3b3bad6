"""From the bytes that a device sends to a palm ROI, with a judgement of its quality."""

from app.engine.capture.errors import CaptureError
from app.engine.capture.formats import MAX_PIXELS
from app.engine.capture.inspection import Capture, Kind, accept, inspect, warm_up
from app.engine.capture.picture import decode_roi, encode_roi
from app.engine.capture.quality import Quality, Reason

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
