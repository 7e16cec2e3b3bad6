"""The routes that take images."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from palmid.api.bodies import takes
from palmid.api.calls import Call, MayEnroll, MayIdentify, MayInspect
from palmid.api.problems import OF_AN_IMAGE, problems
from palmid.api.routing import new_router
from palmid.capture import READER_PATTERN
from palmid.errors import RefusalError
from palmid.schemas.comparison import CompareRequest, Comparison
from palmid.schemas.recognition import (
    Identification,
    IdentifyRequest,
    Inspection,
    InspectRequest,
    Verification,
    VerifyRequest,
)
from palmid.schemas.subjects import EnrollRequest, Enrolment
from palmid.services import comparison, enrolment, inspection, search

Answer = TypeVar("Answer", Identification, Verification)

router = new_router(tags=["recognition"])


@router.post(
    "/identify",
    openapi_extra=takes(IdentifyRequest),
    responses=problems(*OF_AN_IMAGE, "poor_quality", "slowed_down"),
    response_model_exclude_unset=True,
)
async def identify(call: MayIdentify) -> Identification:
    """Say whose palm this is, or that it is nobody's. Two subjects with no clear margin are a `no_match`."""
    return await _decided(call, call.run_on_body(IdentifyRequest, search.identify))


@router.post(
    "/verify",
    openapi_extra=takes(VerifyRequest),
    responses=problems(*OF_AN_IMAGE, "poor_quality", "slowed_down", "unknown_subject"),
    response_model_exclude_unset=True,
)
async def verify(call: MayIdentify) -> Verification:
    """Say whether this palm is the subject's. Without `explain`, an unknown subject is a `no_match`."""
    return await _decided(call, call.run_on_body(VerifyRequest, search.verify))


@router.post(
    "/enroll",
    status_code=201,
    openapi_extra=takes(EnrollRequest),
    responses=problems(
        *OF_AN_IMAGE,
        "poor_quality",
        "duplicate_palm",
        "palm_mismatch",
        "too_many_palms",
        "palm_full",
        "erased",
        "slowed_down",
        "id_taken",
    ),
)
async def enroll(call: MayEnroll) -> Enrolment:
    """Enrol a palm, or add images to one that the subject has. It matches from the next request on.

    All images are stored or none. An image that is already stored adds nothing, so a retry is safe.
    `metadata` and `groups` add to what the subject has. Changing them or `valid_until` needs `manage`.
    """
    return await call.run_on_body(EnrollRequest, enrolment.enrol)


@router.post(
    "/compare", openapi_extra=takes(CompareRequest), responses=problems(*OF_AN_IMAGE, "poor_quality")
)
async def compare(call: MayIdentify) -> Comparison:
    """Say whether two pictures show the same palm. Nothing is stored. The key needs `explain` too.

    In an error, `image` counts as 0 and `other` as 1.
    """
    return await call.run_on_body(CompareRequest, comparison.compare)


@router.post("/inspect", openapi_extra=takes(InspectRequest), responses=problems(*OF_AN_IMAGE))
async def inspect(call: MayInspect) -> Inspection:
    """Show the palm region that would be used, and judge it as enrolment and search do. Nothing is stored.

    A key with `enroll` may ask too.
    """
    return await call.run_on_body(InspectRequest, inspection.inspect)


async def _decided(call: Call, deciding: Awaitable[Answer]) -> Answer:
    try:
        answer = await deciding
    except RefusalError as refusal:
        if READER_PATTERN.code in refusal.reasons:  # It was searched for, and has failed.
            await _hold(call)
        raise
    call.request.scope["decision"] = answer.decision  # For the metrics.
    if answer.decision == "no_match":
        await _hold(call)
    return answer


async def _hold(call: Call) -> None:
    if seconds := call.gate.service.failures.hold(call.request.scope["caller"]):
        await asyncio.sleep(seconds)  # Here, where it takes no thread from another door.
