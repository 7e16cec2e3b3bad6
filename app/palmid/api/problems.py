"""Errors, as RFC 9457 problem details."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Scope

from palmid.errors import RefusalError
from palmid.storage.database import StorageError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

# Each code, with its status and its meaning.
CODES = {
    "malformed_body": (400, "The body is not what its content type says, or is cut short"),
    "unauthorized": (401, "The key is missing, unknown or revoked"),
    "forbidden": (403, "The key lacks a scope"),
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
    "name_taken": (409, "Another key has that name"),
    "body_too_large": (413, "The body is over the size limit"),
    "too_many_pixels": (413, "An image is over the pixel limit"),
    "unsupported_media_type": (415, "The route does not take this content type"),
    "unsupported_format": (415, "An image is in a format that is not read"),
    "invalid_request": (422, "A field is missing or invalid"),
    "unreadable_image": (422, "An image is damaged, cut short or no image"),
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
OF_ANY_CALL = ("unauthorized", "forbidden", "invalid_request", "rate_limited", "starting", "overloaded",
               "database_unavailable", "storage_full")  # fmt: skip
OF_A_BODY = ("malformed_body", "upload_timeout", "body_too_large", "unsupported_media_type")
OF_AN_IMAGE = (*OF_A_BODY, "too_many_pixels", "unsupported_format", "unreadable_image", "no_hand")


class Problem(BaseModel):
    type: str = Field(examples=["urn:palmid:problem:poor_quality"])
    title: str
    status: int
    code: str = Field(description="Stable: branch on this.", examples=["poor_quality"])
    detail: str = Field(description="What went wrong and what to do about it.")
    image: int | None = Field(default=None, description="The image at fault, counted from 0.")
    reasons: list[str] | None = Field(default=None, description="For `poor_quality`: as in `/inspect`.")


def problems(*codes: str, common: Sequence[str] = OF_ANY_CALL) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI responses of a route that can fail with these codes."""
    by_status = defaultdict(list)
    for code, (status, _) in CODES.items():
        if code in codes or code in common:
            by_status[status].append(code)
    return {status: _documented(status, grouped) for status, grouped in by_status.items()}


def _documented(status: int, codes: Sequence[str]) -> dict[str, Any]:
    examples = {
        code: {"value": _problem(RefusalError(code, f"{CODES[code][1]}.")).model_dump(exclude_none=True)}
        for code in codes
    }
    response: dict[str, Any] = {
        "description": "\n".join(f"- `{code}`: {CODES[code][1]}." for code in codes),
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}, "examples": examples}},
    }
    if status in (429, 503):
        response["headers"] = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    return response


def invalid(errors: Sequence[Mapping[str, Any]]) -> RefusalError:
    """Pydantic's first complaint, without the input, which may be an image."""
    error = errors[0]
    if error["type"] == "json_invalid" and not error["loc"]:
        return RefusalError("malformed_body", f"{error['msg']}.")
    field = ".".join(str(part)[:40] for part in error["loc"]) or "body"
    detail = f"{field}: {error['msg'].removeprefix('Value error, ')}."
    if error["type"] == "unreadable_image":
        index = error["loc"][-1]
        return RefusalError("unreadable_image", detail, image=index if isinstance(index, int) else 0)
    return RefusalError("invalid_request", detail)


def _problem(refusal: RefusalError) -> Problem:
    status, title = CODES[refusal.code]
    return Problem(
        type=f"urn:palmid:problem:{refusal.code}",
        title=title,
        status=status,
        code=refusal.code,
        detail=refusal.detail,
        image=refusal.image,
        reasons=list(refusal.reasons) or None,
    )


def respond(scope: Scope, refusal: RefusalError, headers: Mapping[str, str] | None = None) -> Response:
    scope["refusal"] = refusal  # For the log line and the metrics.
    problem = _problem(refusal)
    response = Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)
    if problem.status in (429, 503):
        response.headers["Retry-After"] = str(math.ceil(refusal.retry_after or 1))
    if problem.status == HTTPStatus.REQUEST_TIMEOUT:
        response.headers["Connection"] = "close"
    if problem.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RefusalError)
    async def refused(request: Request, refusal: RefusalError) -> Response:
        return respond(request.scope, refusal)

    @app.exception_handler(RequestValidationError)
    async def invalid_parameter(request: Request, error: RequestValidationError) -> Response:
        return respond(request.scope, invalid(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = "method_not_allowed" if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED else "not_found"
        return respond(request.scope, RefusalError(code, f"{CODES[code][1]}. See /docs."), error.headers)

    @app.exception_handler(StorageError)
    async def storage_failed(request: Request, error: StorageError) -> Response:
        log.error("Database error: %s", error, extra={"fields": {"request_id": request.scope["request_id"]}})
        if error.full:
            refusal = RefusalError(
                "storage_full", "Nothing was changed. Free some disk space.", retry_after=60
            )
        else:
            refusal = RefusalError(
                "database_unavailable", "The database is not answering. Try again shortly."
            )
        return respond(request.scope, refusal)
