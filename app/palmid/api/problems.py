"""How refusals are answered, and documented for each route."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Scope

from palmid.errors import RefusalError
from palmid.schemas.problems import CODES, invalid, problem_of
from palmid.services.context import storage_refusal
from palmid.storage.database import StorageError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

OF_ANY_CALL = ("unauthorized", "forbidden", "invalid_request", "rate_limited", "starting", "overloaded",
               "database_unavailable", "storage_full")  # fmt: skip
OF_A_BODY = ("malformed_body", "upload_timeout", "body_too_large", "unsupported_media_type")
OF_AN_IMAGE = (*OF_A_BODY, "too_many_pixels", "unsupported_format", "unreadable_image", "no_hand")


def problems(*codes: str, common: Sequence[str] = OF_ANY_CALL) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI responses of a route that can fail with these codes."""
    by_status = defaultdict(list)
    for code, (status, _) in CODES.items():
        if code in codes or code in common:
            by_status[status].append(code)
    return {status: _documented(status, grouped) for status, grouped in by_status.items()}


def _documented(status: int, codes: Sequence[str]) -> dict[str, Any]:
    examples = {
        code: {"value": problem_of(RefusalError(code, f"{CODES[code][1]}.")).model_dump(exclude_none=True)}
        for code in codes
    }
    response: dict[str, Any] = {
        "description": "\n".join(f"- `{code}`: {CODES[code][1]}." for code in codes),
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}, "examples": examples}},
    }
    if status in (429, 503):
        response["headers"] = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    return response


def respond(scope: Scope, refusal: RefusalError, headers: Mapping[str, str] | None = None) -> Response:
    scope["refusal"] = refusal  # For the log line and the metrics.
    problem = problem_of(refusal)
    response = Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)
    if problem.status in (429, 503):
        response.headers["Retry-After"] = str(math.ceil(refusal.retry_after or 1))
    if problem.status == HTTPStatus.REQUEST_TIMEOUT:
        response.headers["Connection"] = "close"
    if problem.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _allowed(app: FastAPI, scope: Scope) -> str:
    """The router names only the methods of the first route that has the path."""
    if "app_root_path" in scope:  # Within a folder of static files.
        return "GET, HEAD"
    return ", ".join(
        method
        for method in sorted(HTTPMethod)
        if any(route.matches({**scope, "method": method})[0] == Match.FULL for route in app.routes)
    )


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RefusalError)
    async def refused(request: Request, refusal: RefusalError) -> Response:
        return respond(request.scope, refusal)

    @app.exception_handler(RequestValidationError)
    async def invalid_parameter(request: Request, error: RequestValidationError) -> Response:
        return respond(request.scope, invalid(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code, headers = "not_found", error.headers
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            code, headers = "method_not_allowed", {"Allow": _allowed(app, request.scope)}
        return respond(request.scope, RefusalError(code, f"{CODES[code][1]}. See /docs."), headers)

    @app.exception_handler(StorageError)
    async def storage_failed(request: Request, error: StorageError) -> Response:
        log.error("Database error: %s", error, extra={"fields": {"request_id": request.scope["request_id"]}})
        return respond(request.scope, storage_refusal(error))
