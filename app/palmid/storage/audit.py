"""The audit log."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select, tuple_

from palmid.storage.records import AuditEntry, Event
from palmid.storage.tables import audit


def add(connection: Connection, events: Sequence[Event]) -> None:
    connection.execute(insert(audit), [event._asdict() for event in events])


def page(
    connection: Connection, *, before: int | None, limit: int, where: Mapping[str, str]
) -> list[AuditEntry]:
    """Entries whose columns equal `where`, newest first. By time, as batching leaves ids out of order."""
    statement = select(audit).filter_by(**where).order_by(audit.c.at.desc(), audit.c.id.desc()).limit(limit)
    if before:
        last = connection.execute(select(audit.c.at, audit.c.id).where(audit.c.id == before)).first()
        if last is None:  # It has expired, and so has all that is older.
            return []
        statement = statement.where(tuple_(audit.c.at, audit.c.id) < tuple(last))
    return [AuditEntry.model_validate(row) for row in connection.execute(statement)]


def older_than(connection: Connection, moment: datetime, limit: int) -> Sequence[int]:
    return connection.scalars(
        select(audit.c.id).where(audit.c.at < moment).order_by(audit.c.at).limit(limit)
    ).all()


def remove(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(delete(audit).where(audit.c.id.in_(ids)))
