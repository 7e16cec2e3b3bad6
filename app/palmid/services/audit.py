"""Reading the audit log: by pages, as CSV, and as a feed."""

from collections.abc import Generator

from palmid.files.spreadsheets import csv_heading, csv_rows
from palmid.schemas.audit import AuditFilter, AuditPage, AuditQuery, EventPage, EventQuery
from palmid.services.context import Context
from palmid.storage import audit, feed
from palmid.storage.records import AuditEntry

CSV_BATCH = 2000


def page(context: Context, query: AuditQuery) -> AuditPage:
    context.service.audit.try_flush()
    found = _newest(context, query, query.last_id, query.limit + 1)
    return AuditPage.of(found, query.limit, lambda entry: entry.id)


def as_csv(context: Context, wanted: AuditFilter) -> Generator[bytes, None, None]:
    """Every entry that passes. A slow reader holds no transaction open."""
    context.service.audit.try_flush()
    first = _newest(context, wanted, None, CSV_BATCH)  # Here, while a failure can still be answered.

    def chunks(entries: list[AuditEntry]) -> Generator[bytes, None, None]:
        yield csv_heading(AuditEntry.model_fields)
        while entries:
            yield csv_rows(entry.model_dump(mode="json").values() for entry in entries)
            entries = _newest(context, wanted, entries[-1].id, CSV_BATCH)

    return chunks(first)


def events(context: Context, query: EventQuery) -> EventPage:
    context.service.audit.try_flush()
    with context.database.read() as connection:
        items, cursor = feed.read(connection, query.cursor or feed.START, query.limit, context.caller.groups)
    return EventPage(items=items, next=cursor)


def _newest(context: Context, wanted: AuditFilter, before: int | None, limit: int) -> list[AuditEntry]:
    equal = wanted.model_dump(include={"action", "actor", "subject_id", "outcome"}, exclude_defaults=True)
    passing = audit.Filter(equal, wanted.query, wanted.since, wanted.until, context.caller.groups)
    with context.database.read() as connection:
        return audit.page(connection, passing, before=before, limit=limit)
