"""Keys, the audit log and its feed, duplicates, export and import."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse

from palmid.api.bodies import takes
from palmid.api.calls import AnyKey, IsAdmin, MayEnroll, MayFollow, MayManage
from palmid.api.downloads import Download
from palmid.api.problems import OF_A_BODY, problems
from palmid.api.routing import new_router
from palmid.schemas.audit import AuditPage, AuditQuery, EventPage, EventQuery
from palmid.schemas.fields import RowId
from palmid.schemas.keys import Identity, KeyPage, KeyRequest, NewKey
from palmid.schemas.paging import RowQuery
from palmid.schemas.subjects import DuplicatePage, DuplicateQuery
from palmid.schemas.transfer import ExportQuery, ImportReport, ImportRequest
from palmid.services import audit, duplicates, importing, keys
from palmid.services.export import export as export_gallery

router = new_router(tags=["administration"], responses=problems())

CSV = {"content": {"text/csv": {"schema": {"type": "string"}}}}
ZIP = {"content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}}


@router.get("/whoami")
async def whoami(call: AnyKey) -> Identity:
    """Show the name, scopes, groups and expiry of the key that is asking."""
    return await call.run(keys.whoami)


@router.post(
    "/keys", status_code=201, openapi_extra=takes(KeyRequest), responses=problems(*OF_A_BODY, "name_taken")
)
async def create_key(call: IsAdmin) -> NewKey:
    """Make a key. Give each device its own, with as few scopes as it needs.

    For example: `{"name": "north door", "scopes": ["identify"], "groups": ["north"]}`.
    The prefilled body is refused until you give it a name.
    """
    return await call.run_on_body(KeyRequest, keys.create)


@router.get("/keys")
async def list_keys(call: IsAdmin, query: Annotated[RowQuery, Query()]) -> KeyPage:
    """List keys, oldest first. A key given as `PALMID_ADMIN_KEY` is not stored, and so not listed."""
    return await call.run(keys.page, query)


@router.delete("/keys/{key_id}", status_code=204, responses=problems("unknown_key", "last_admin_key"))
async def revoke_key(call: IsAdmin, key_id: RowId) -> None:
    """Revoke a key. Every replica refuses it from its next request."""
    await call.run(keys.revoke, key_id)


@router.get("/audit", response_model=AuditPage, responses={200: CSV})
async def read_audit(call: IsAdmin, query: Annotated[AuditQuery, Query()]) -> AuditPage | StreamingResponse:
    """List who did what, newest first. A filter that is named for a field must equal it."""
    if query.format == "csv":
        return Download(call, await call.run(audit.as_csv, query), "palmid-audit.csv", "text/csv")
    return await call.run(audit.page, query)


@router.get("/events")
async def read_events(call: MayFollow, query: Annotated[EventQuery, Query()]) -> EventPage:
    """Follow the audit log, oldest first. No entry is skipped, whichever replica wrote it."""
    return await call.run(audit.events, query)


@router.get("/duplicates")
async def list_duplicates(call: MayManage, query: Annotated[DuplicateQuery, Query()]) -> DuplicatePage:
    """List pairs of subjects whose palms match each other, after `force` or an import. Neither is recognised.

    Each stored image costs a search, so a page ends after ten seconds: follow `next` until it is null.
    """
    return await call.run(duplicates.page, query)


@router.get("/export", response_class=StreamingResponse, responses={200: ZIP, **problems("unknown_subject")})
async def export(call: IsAdmin, query: Annotated[ExportQuery, Query()]) -> StreamingResponse:
    """Download subjects and their ROIs as they stand at one moment. An encrypted gallery's are encrypted."""
    return Download(call, await call.run(export_gallery, query), "palmid-export.zip", "application/zip")


@router.post("/import", openapi_extra=takes(ImportRequest), responses=problems(*OF_A_BODY, "bad_archive"))
async def import_archive(call: MayEnroll) -> ImportReport:
    """Add an export's subjects, with every ROI exactly as it was. Needs `manage` too. A retry is safe.

    Whoever was erased here is left out. `palmid import` sends an export of any size, in parts.
    """
    return await call.run_on_body(ImportRequest, importing.load)
