"""Reading the audit log: by pages, as CSV, and as a feed."""

import time
from collections.abc import Generator

from palmid.files.spreadsheets import csv_heading, csv_rows
from palmid.schemas.audit import AuditFilter, AuditPage, AuditQuery, EventPage, EventQuery
from palmid.services.context import Context
from palmid.storage import audit, feed
from palmid.storage.records import AuditEntry

CSV_BATCH = 2000
PAGE_SECONDS = 2  # A filter that passes few entries of a long log gives short pages, and no long waits.


def page(context: Context, query: AuditQuery) -> AuditPage:
    context.service.audit.try_flush()
    return _newest(context, query, query.last_id, query.limit)


def as_csv(context: Context, wanted: AuditFilter) -> Generator[bytes, None, None]:
    """Every entry that passes. A slow reader holds no transaction open."""
    context.service.audit.try_flush()
    first = _newest(context, wanted, None, CSV_BATCH)  # Here, while a failure can still be answered.

    def chunks(page: AuditPage) -> Generator[bytes, None, None]:
        yield csv_heading(AuditEntry.model_fields)
        while True:
            yield csv_rows(entry.values() for entry in page.model_dump(mode="json")["items"])
            if page.next is None:
                return
            page = _newest(context, wanted, int(page.next), CSV_BATCH)

    return chunks(first)


def events(context: Context, query: EventQuery) -> EventPage:
    context.service.audit.try_flush()
    with context.database.read() as connection:
        items, cursor = feed.read(connection, query.cursor or feed.START, query.limit, context.caller.groups)
    return EventPage(items=items, next=cursor)


def _newest(context: Context, wanted: AuditFilter, before: int | None, limit: int) -> AuditPage:
    equal = wanted.model_dump(include={"action", "actor", "subject_id", "outcome"}, exclude_defaults=True)
    passing = audit.Filter(equal, wanted.query, wanted.since, wanted.until, context.caller.groups)
    deadline, found = time.monotonic() + PAGE_SECONDS, list[AuditEntry]()
    with context.database.read() as connection:
        for entries, reached in audit.page(connection, passing, before=before, limit=limit + 1):
            found += entries
            if reached and time.monotonic() > deadline:
                return AuditPage(items=found, next=str(reached))
    return AuditPage.of(found, limit, lambda entry: entry.id)
