"""Keys, the audit log and export."""

import asyncio
from collections.abc import Generator
from contextlib import closing
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from palmid.api.bodies import takes
from palmid.api.calls import AnyKey, IsAdmin
from palmid.api.problems import OF_A_BODY, problems
from palmid.schemas.audit import AuditPage, AuditQuery
from palmid.schemas.fields import RowId
from palmid.schemas.keys import Identity, KeyPage, KeyRequest, NewKey
from palmid.schemas.paging import RowQuery
from palmid.services import audit, keys
from palmid.services.export import export as export_gallery

router = APIRouter(tags=["administration"], responses=problems())

ZIP = {"content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}}


@router.get("/whoami")
async def whoami(call: AnyKey) -> Identity:
    """Show the name and scopes of the key that is asking."""
    return await call.run(keys.whoami)


@router.post(
    "/keys", status_code=201, openapi_extra=takes(KeyRequest), responses=problems(*OF_A_BODY, "name_taken")
)
async def create_key(call: IsAdmin) -> NewKey:
    """Make a key. Give each device its own, with as few scopes as it needs."""
    return await call.run_on_body(KeyRequest, keys.create)


@router.get("/keys")
async def list_keys(call: IsAdmin, query: Annotated[RowQuery, Query()]) -> KeyPage:
    """List keys, oldest first. A key given as `PALMID_ADMIN_KEY` is not stored, and so not listed."""
    return await call.run(keys.page, query)


@router.delete("/keys/{key_id}", status_code=204, responses=problems("unknown_key"))
async def revoke_key(call: IsAdmin, key_id: RowId) -> None:
    """Revoke a key. Every replica refuses it from its next request."""
    await call.run(keys.revoke, key_id)


@router.get("/audit")
async def read_audit(call: IsAdmin, query: Annotated[AuditQuery, Query()]) -> AuditPage:
    """List who did what, newest first. Each filter must equal its field."""
    return await call.run(audit.page, query)


class Download(StreamingResponse):
    """Closes its source however it ends, and gives up on a reader that has stopped reading."""

    def __init__(self, chunks: Generator[bytes, None, None], timeout: float) -> None:
        disposition = {"Content-Disposition": 'attachment; filename="palmid-export.zip"'}
        super().__init__(chunks, headers=disposition, media_type="application/zip")
        self._chunks, self._timeout = chunks, timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), self._timeout)

        with closing(self._chunks):
            await super().__call__(scope, receive, send_in_time)


@router.get("/export", response_class=StreamingResponse, responses={200: ZIP})
async def export(call: IsAdmin) -> StreamingResponse:
    """Download all subjects, metadata and ROIs as they stand at one moment. `palmid import` reads the zip."""
    return Download(await call.run(export_gallery), call.gate.service.settings.transfer_timeout_seconds)
