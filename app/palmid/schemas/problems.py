"""Refusals as RFC 9457 problem details."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from palmid.errors import RefusalError

# Each code, with its status and its meaning.
CODES = {
    "malformed_body": (400, "The body is not what its content type says, or is cut short"),
    "unauthorized": (401, "The key is missing, unknown, revoked or expired"),
    "forbidden": (403, "The key lacks a scope or a group"),
    "not_found": (404, "No such route"),
    "unknown_subject": (404, "No such subject"),
    "unknown_sample": (404, "The subject has no such sample"),
    "unknown_job": (404, "No such job"),
    "unknown_key": (404, "No such key"),
    "no_model": (404, "No model has been trained yet"),
    "method_not_allowed": (405, "The route does not take this method"),
    "upload_timeout": (408, "The body took too long to arrive"),
    "duplicate_palm": (409, "The palm is enrolled under another id"),
    "palm_mismatch": (409, "The images are of different palms, or of none of the subject's"),
    "palm_full": (409, "The palm has no room for more samples"),
    "too_many_palms": (409, "The subject has two palms already"),
    "erased": (409, "With `unless_erased`: the images were erased here"),
    "name_taken": (409, "A key has or had that name"),
    "id_taken": (409, "Another subject has that id"),
    "last_admin_key": (409, "The site would be left without an admin key"),
    "body_too_large": (413, "The body is over the size limit"),
    "too_many_pixels": (413, "An image is over the pixel limit"),
    "unsupported_media_type": (415, "The route does not take this content type"),
    "unsupported_format": (415, "An image is in a format that is not read"),
    "invalid_request": (422, "A field is missing or invalid"),
    "unreadable_image": (422, "An image is damaged, cut short or no image"),
    "bad_archive": (422, "An export is damaged, or encrypted with another key"),
    "no_hand": (422, "No hand was found in a picture"),
    "poor_quality": (422, "A capture is too poor to use"),
    "rate_limited": (429, "The key is over its rate limit"),
    "slowed_down": (429, "Too many attempts in a row have failed"),
    "too_many_jobs": (429, "The training queue is full"),
    "internal_error": (500, "The service has a fault"),
    "starting": (503, "The gallery is still loading"),
    "overloaded": (503, "The service is at capacity"),
    "database_unavailable": (503, "The database cannot be reached"),
    "storage_full": (503, "The database's disk is full"),
}


class Problem(BaseModel):
    type: str = Field(examples=["urn:palmid:problem:poor_quality"])
    title: str
    status: int
    code: str = Field(description="Stable: branch on this.", examples=["poor_quality"])
    detail: str = Field(description="What went wrong and what to do about it.")
    image: int | None = Field(default=None, description="The image at fault, counted from 0.")
    reasons: list[str] | None = Field(default=None, description="For `poor_quality`: as in `/inspect`.")
    subject_id: str | None = Field(
        default=None, description="For `duplicate_palm`: whose it is, if the key may read that subject."
    )


def problem_of(refusal: RefusalError) -> Problem:
    status, title = CODES[refusal.code]
    return Problem(
        type=f"urn:palmid:problem:{refusal.code}",
        title=title,
        status=status,
        code=refusal.code,
        detail=refusal.detail,
        image=refusal.image,
        reasons=list(refusal.reasons) or None,
        subject_id=refusal.subject_id,
    )


def invalid(errors: Sequence[Mapping[str, Any]]) -> RefusalError:
    """Pydantic's first complaint, without the input, which may be an image."""
    error = errors[0]
    if error["type"] == "json_invalid" and not error["loc"]:
        return RefusalError("malformed_body", f"{error['msg']}.")
    field = ".".join(str(part)[:40] for part in error["loc"]) or "body"
    detail = f"{field}: {error['msg'].removeprefix('Value error, ')}."
    if error["type"] == "unreadable_image":
        index = error["loc"][-1]
        return RefusalError(
            "unreadable_image", detail, image=index if isinstance(index, int) else int(index == "other")
        )
    return RefusalError("invalid_request", detail)
