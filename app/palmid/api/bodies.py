"""Request bodies: received into bounded memory, never a file, and parsed from JSON or a form alike.

Routes do not declare their bodies to FastAPI, which would read them before the key is checked.
"""

import asyncio
from codecs import BOM_UTF8
from collections import Counter
from typing import Any, Self, TypeVar

from fastapi import Request
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from pydantic import BaseModel, ValidationError

from palmid.errors import RefusalError
from palmid.runtime.access import Caller
from palmid.schemas.fields import Upload
from palmid.schemas.problems import invalid
from palmid.settings import Settings
from palmid.sharing import Shared

Form = TypeVar("Form", bound=BaseModel)

MEGABYTE = 1 << 20
FREE_BYTES = 65_536  # Of a body. Any connection may hold as much in headers, so these are not counted.
MAX_PARTS = 100
MAX_JSON_VALUES = 50_000  # Parsed, a value takes many times its bytes. Metadata of full size has fewer.
FILE_FIELDS = ("image", "images", "other", "archive")
AS_TEXT = {
    "subject_id": "The subject's id.",
    "metadata": "A JSON object, as text.",
    "groups": "Groups to join, with commas between them.",
    "valid_until": "An RFC 3339 time, or a date in UTC.",
}
# Also what keeps openapi-python-client working: it fails on two body types with no optional parameter.
REQUEST_ID = {
    "name": "X-Request-ID",
    "in": "header",
    "description": "Your own id for this request, for the logs and the audit log.",
    "schema": {"type": "string"},
}


class Inbox:
    """Keeps the bodies in flight within a budget. Bytes count as they come, so a slow sender holds few."""

    def __init__(self, settings: Settings) -> None:
        self.max_upload = settings.max_body_mb * MEGABYTE
        self.timeout = settings.transfer_timeout_seconds
        self._held = Shared(Counter[str]())  # By the key's name.

    def hold(self, caller: Caller, more: int, *, large: bool) -> None:
        with self._held as held:
            # Large bodies may fill two thirds of the budget, so that a reader's small ones still get through.
            full = held.total() + more > self.max_upload * (2 if large else 3)
            greedy = held[caller.name] + more > self.max_upload and not caller.may("admin")
            if full or greedy:
                raise RefusalError("overloaded", "Too many large uploads are under way. Try again shortly.")
            held[caller.name] += more

    def release(self, caller: Caller, size: int) -> None:
        with self._held as held:
            held -= Counter({caller.name: size})


class Arrival:
    """One body, which holds its room in the inbox until the `with` block ends."""

    def __init__(self, inbox: Inbox, request: Request, form: type[BaseModel]) -> None:
        self._inbox, self._request = inbox, request
        self._limit = inbox.max_upload if issubclass(form, Upload) else MEGABYTE
        self._held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._inbox.release(self._request.scope["caller"], self._held)

    async def receive(self) -> list[bytes]:
        if int(header(self._request, b"content-length") or 0) > self._limit:
            raise _too_large(self._limit)
        chunks: list[bytes] = []
        size = 0
        try:
            async with asyncio.timeout(self._inbox.timeout):
                while (message := await self._request.receive())["type"] == "http.request":
                    chunks.append(message["body"])
                    if (size := size + len(chunks[-1])) > FREE_BYTES:
                        self._grow_to(size)
                    if not message["more_body"]:
                        return chunks
        except TimeoutError:
            detail = f"Send the body within {self._inbox.timeout:g} seconds."
            raise RefusalError("upload_timeout", detail) from None
        raise RefusalError("malformed_body", "The connection closed before the body ended.")

    def _grow_to(self, size: int) -> None:
        if size > self._limit:
            raise _too_large(self._limit)
        self._inbox.hold(self._request.scope["caller"], size - self._held, large=size > MEGABYTE)
        self._held = size


def header(request: Request, name: bytes) -> str:
    """From the observer's index, which is quicker than `request.headers`."""
    return str(request.scope["header"].get(name, b""), "latin-1")


def _too_large(limit: int) -> RefusalError:
    return RefusalError(
        "body_too_large", f"The body is over {limit // MEGABYTE} MB. Send fewer or smaller images."
    )


def parse(form: type[Form], content_type: str, chunks: list[bytes]) -> Form:
    """Takes the chunks out of the list, so that they are freed before the images are decoded."""
    media_type, options = parse_options_header(content_type)
    body = b"".join(chunks)
    chunks.clear()
    try:
        if media_type == "multipart/form-data" and issubclass(form, Upload):
            return form.model_validate(_form_fields(body, options.get("boundary", "")))
        if media_type == "application/json" or not body:
            if len(body) > MAX_JSON_VALUES and sum(map(body.count, b",[{")) > MAX_JSON_VALUES:
                raise RefusalError("body_too_large", f"The JSON has more than {MAX_JSON_VALUES} values.")
            return form.model_validate_json(body.removeprefix(BOM_UTF8) or b"{}")
    except ValidationError as error:
        raise invalid(error.errors(include_input=False)) from None
    accepted = "multipart/form-data or application/json" if issubclass(form, Upload) else "application/json"
    raise RefusalError("unsupported_media_type", f"Send the body as {accepted}.")


def _form_fields(body: bytes, boundary: str) -> dict[str, Any]:
    """An image's file name and type are ignored. An empty text field, as forms send, counts as left out."""
    fields: dict[str, Any] = {}
    for name, data in _parts(body, boundary):
        if name == "images":
            fields.setdefault(name, []).append(data)
        elif name == "groups" and name in fields:
            fields[name] += f",{_decoded(name, data)}"
        elif name in fields:
            raise RefusalError("invalid_request", f"{name[:40]}: must be sent only once.")
        elif name in FILE_FIELDS:
            fields[name] = data
        elif data:
            fields[name] = _decoded(name, data)
    return fields


def _decoded(name: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RefusalError(
            "invalid_request", f"{name[:40]}: is no image field, and not UTF-8 text."
        ) from None


def _parts(body: bytes, boundary: str) -> list[tuple[str, bytes]]:
    parts: list[tuple[str, list[bytes]]] = []
    try:
        # Any bytes are valid Latin-1, so a file's name cannot be in the wrong encoding.
        with PushMultipartParser(boundary, max_segment_count=MAX_PARTS, header_charset="latin-1") as parser:
            for event in parser.parse(body):
                if isinstance(event, MultipartSegment):
                    parts.append((event.name or "", []))
                elif event:
                    parts[-1][1].append(event)
    except MultipartError as error:
        raise RefusalError("malformed_body", f"The form cannot be read: {str(error)[:100]}.") from None
    return [(name, b"".join(pieces)) for name, pieces in parts]


def takes(form: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` that describes a body."""
    schema = form.model_json_schema()
    content = {"application/json": {"schema": schema}}
    if issubclass(form, Upload):
        properties = {name: _as_part(name, field) for name, field in schema["properties"].items()}
        multipart = schema | {"title": f"{form.__name__}Form", "properties": properties}
        content = {"multipart/form-data": {"schema": multipart}, **content}
    required = "required" in schema or issubclass(form, Upload)
    return {"requestBody": {"required": required, "content": content}, "parameters": [REQUEST_ID]}


def _as_part(name: str, field: dict[str, Any]) -> dict[str, Any]:
    file = {"type": "string", "format": "binary"}
    if name in FILE_FIELDS:
        return field | {"items": file} if "items" in field else file
    if name in AS_TEXT:  # With no example, /docs would fill in the word "string" and send it.
        return {"type": "string", "description": AS_TEXT[name], "examples": [""]}
    if "anyOf" in field:  # A form has no null: an optional field is just left out.
        return {**field["anyOf"][0], "description": field["description"], "examples": [""]}
    return field
