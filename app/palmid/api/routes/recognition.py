"""The routes that take images."""

import base64

from fastapi import APIRouter

from palmid import capture
from palmid.api import schemas
from palmid.api.bodies import takes
from palmid.api.calls import MayEnroll, MayIdentify
from palmid.api.problems import OF_AN_IMAGE, problems
from palmid.services import enrolment, search
from palmid.services.captures import reading_image
from palmid.services.context import Context

router = APIRouter(tags=["recognition"])


@router.post(
    "/identify",
    openapi_extra=takes(schemas.IdentifyRequest),
    responses=problems(*OF_AN_IMAGE, "poor_quality", "slowed_down"),
    response_model_exclude_unset=True,
)
async def identify(call: MayIdentify) -> schemas.Identification:
    """Say whose palm this is, or that it is nobody's. Two subjects with no clear margin are a `no_match`."""
    answer = await call.run_on_body(schemas.IdentifyRequest, _identify)
    call.gate.metrics.decisions.labels("identify", answer.decision).inc()
    return answer


def _identify(context: Context, form: schemas.IdentifyRequest) -> schemas.Identification:
    result = search.identify(context, form.image, form.kind, form.top_k)
    decision = search.decision(result.subject_id is not None)
    if not context.caller.may("explain"):
        named = [
            schemas.Candidate(subject_id=candidate.subject_id, votes=candidate.votes)
            for candidate in result.candidates
            if candidate.subject_id == result.subject_id
        ]
        return schemas.Identification(decision=decision, subject_id=result.subject_id, candidates=named)
    model, version = context.snapshot.recognizer.model, context.snapshot.model_version
    answer = schemas.Identification(
        decision=decision,
        subject_id=result.subject_id,
        score=result.score,
        threshold=result.threshold,
        candidates=[schemas.Candidate.model_validate(candidate) for candidate in result.candidates],
        subspaces=result.subspaces,
        samples_polled=result.samples_polled,
        model=schemas.ModelName(version=version, method=model.recipe.method) if model and version else None,
    )
    if form.per_subspace:
        answer.ballots = [
            schemas.Ballot(subject_id=name, distance=distance) for name, distance in result.ballots()
        ]
    return answer


@router.post(
    "/verify",
    openapi_extra=takes(schemas.VerifyRequest),
    responses=problems(*OF_AN_IMAGE, "poor_quality", "slowed_down", "unknown_subject"),
    response_model_exclude_unset=True,
)
async def verify(call: MayIdentify) -> schemas.Verification:
    """Say whether this palm is the subject's. Without `explain`, an unknown subject is a `no_match`."""
    answer = await call.run_on_body(schemas.VerifyRequest, _verify)
    call.gate.metrics.decisions.labels("verify", answer.decision).inc()
    return answer


def _verify(context: Context, form: schemas.VerifyRequest) -> schemas.Verification:
    result = search.verify(context, form.subject_id, form.image, form.kind)
    decision = search.decision(result is not None and result.match)
    if result and context.caller.may("explain"):
        return schemas.Verification(decision=decision, score=result.score, threshold=result.threshold)
    return schemas.Verification(decision=decision)


@router.post(
    "/enroll",
    status_code=201,
    openapi_extra=takes(schemas.EnrollRequest),
    responses=problems(
        *OF_AN_IMAGE, "poor_quality", "duplicate_palm", "palm_mismatch", "too_many_palms", "palm_full"
    ),
)
async def enroll(call: MayEnroll) -> schemas.Enrolment:
    """Enrol a palm, or add images to one that the subject has. It matches from the next request on.

    All images are stored or none. An image that is already stored adds nothing, so a retry is safe.
    Metadata replaces what the subject has; changing it needs `manage`.
    """
    return await call.run_on_body(schemas.EnrollRequest, _enroll)


def _enroll(context: Context, form: schemas.EnrollRequest) -> schemas.Enrolment:
    return schemas.Enrolment.model_validate(enrolment.enrol(context, enrolment.Application(**dict(form))))


@router.post("/inspect", openapi_extra=takes(schemas.InspectRequest), responses=problems(*OF_AN_IMAGE))
async def inspect(call: MayIdentify) -> schemas.Inspection:
    """Show the palm region that would be used, and judge it as enrolment and search do. Nothing is stored."""
    return await call.run_on_body(schemas.InspectRequest, _inspect)


def _inspect(_: Context, form: schemas.InspectRequest) -> schemas.Inspection:
    with reading_image():
        found = capture.inspect(form.image, form.kind)
    return schemas.Inspection(
        acceptable=not found.quality.reasons,
        kind=found.kind,
        roi=base64.b64encode(capture.encode_roi(found.roi)).decode(),
        corners=[list(corner) for corner in found.corners],
        size=list(found.size),
        quality=found.quality,
    )
