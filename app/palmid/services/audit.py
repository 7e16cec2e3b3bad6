"""Reading the audit log: by pages, as CSV, and as a feed."""

import csv
import io
import re
from collections.abc import Generator, Iterable

from palmid.schemas.audit import AuditFilter, AuditPage, AuditQuery, EventPage, EventQuery
from palmid.services.context import Context
from palmid.storage import audit, feed
from palmid.storage.records import AuditEntry

CSV_BATCH = 2000
# Where a spreadsheet would see a formula begin. In many languages it splits cells at semicolons.
FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def page(context: Context, query: AuditQuery) -> AuditPage:
    context.service.audit.try_flush()
    found = _newest(context, query, query.last_id, query.limit + 1)
    return AuditPage.of(found, query.limit, lambda entry: entry.id)


def as_csv(context: Context, wanted: AuditFilter) -> Generator[bytes, None, None]:
    """Every entry that passes. A slow reader holds no transaction open."""
    context.service.audit.try_flush()
    first = _newest(context, wanted, None, CSV_BATCH)  # Here, while a failure can still be answered.

    def chunks(entries: list[AuditEntry]) -> Generator[bytes, None, None]:
        yield _lines([AuditEntry.model_fields]).encode("utf-8-sig")  # Or Excel guesses the encoding.
        while entries:
            yield _lines(entry.model_dump(mode="json").values() for entry in entries).encode()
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


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()
