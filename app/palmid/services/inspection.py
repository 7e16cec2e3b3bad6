"""Showing what would be made of a capture."""

import base64

from palmid import capture
from palmid.schemas.recognition import Inspection, InspectRequest, Quality
from palmid.services.captures import reading_image
from palmid.services.context import Context


def inspect(_: Context, request: InspectRequest) -> Inspection:
    return describe(request)


def describe(request: InspectRequest) -> Inspection:
    with reading_image():
        found = capture.inspect(request.image, request.kind)
    return Inspection(
        acceptable=not found.quality.reasons,
        advice=next((reason.advice for reason in found.quality.reasons), None),
        kind=found.kind,
        roi=base64.b64encode(capture.encode_roi(found.roi)).decode(),
        corners=[list(corner) for corner in found.corners],
        size=list(found.size),
        quality=Quality.model_validate(found.quality),
    )
