"""Reading the audit log."""

from contextlib import suppress

from palmid.schemas.audit import AuditPage, AuditQuery
from palmid.services.context import Context
from palmid.storage import audit
from palmid.storage.database import StorageError


def page(context: Context, query: AuditQuery) -> AuditPage:
    with suppress(StorageError):  # What is already written can be read from a full disk too.
        context.service.audit.flush()
    where = query.model_dump(exclude={"cursor", "limit"}, exclude_defaults=True)
    with context.database.read() as connection:
        found = audit.page(connection, before=query.last_id, limit=query.limit + 1, where=where)
    return AuditPage.of(found, query.limit, lambda entry: entry.id)
