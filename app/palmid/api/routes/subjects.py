"""Subjects and their samples."""

from typing import Annotated

from fastapi import Query, Response

from palmid.api.bodies import takes
from palmid.api.calls import IsAdmin, MayManage, MayRead
from palmid.api.problems import OF_A_BODY, problems
from palmid.api.routing import new_router
from palmid.schemas.fields import RowId, SubjectId
from palmid.schemas.subjects import SubjectChange, SubjectPage, SubjectQuery
from palmid.services import subjects
from palmid.storage.records import Subject

router = new_router(prefix="/subjects", tags=["subjects"])

PNG = {"content": {"image/png": {"schema": {"type": "string", "format": "binary"}}}}


@router.get("", responses=problems())
async def list_subjects(call: MayRead, query: Annotated[SubjectQuery, Query()]) -> SubjectPage:
    """List subjects in the order of their ids."""
    return await call.run(subjects.page, query)


@router.get("/{subject_id}", responses=problems("unknown_subject"))
async def read_subject(call: MayRead, subject_id: SubjectId) -> Subject:
    """Show a subject. The audit log records it."""
    return await call.run(subjects.read, subject_id)


@router.patch(
    "/{subject_id}",
    openapi_extra=takes(SubjectChange),
    responses=problems(*OF_A_BODY, "unknown_subject", "id_taken"),
)
async def update_subject(call: MayManage, subject_id: SubjectId) -> Subject:
    """Rename, regroup or suspend a subject, set their end date, or replace their metadata.

    For example: `{"groups": ["north"], "valid_until": "2030-01-31"}`.
    """
    return await call.run_on_body(SubjectChange, subjects.update, subject_id)


@router.delete("/{subject_id}", status_code=204, responses=problems("unknown_subject"))
async def delete_subject(call: MayManage, subject_id: SubjectId) -> None:
    """Erase a subject's images, templates and metadata. Once this answers, no replica matches their palms."""
    await call.run(subjects.erase, subject_id)


@router.delete(
    "/{subject_id}/samples/{sample_id}",
    status_code=204,
    responses=problems("unknown_subject", "unknown_sample"),
)
async def delete_sample(call: MayManage, subject_id: SubjectId, sample_id: RowId) -> None:
    """Erase one sample. A palm goes with its last sample, and a subject with their last palm."""
    await call.run(subjects.erase_sample, subject_id, sample_id)


@router.get(
    "/{subject_id}/samples/{sample_id}/image",
    response_class=Response,
    responses={200: PNG} | problems("unknown_subject", "unknown_sample"),
)
async def read_sample_image(call: IsAdmin, subject_id: SubjectId, sample_id: RowId) -> Response:
    """Download a sample's ROI. The audit log records it."""
    return Response(await call.run(subjects.image, subject_id, sample_id), media_type="image/png")
