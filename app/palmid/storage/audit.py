"""The audit log."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    delete,
    false,
    func,
    insert,
    or_,
    select,
    true,
    tuple_,
    update,
)

from palmid.storage import clock, standings
from palmid.storage.records import AuditEntry, Event
from palmid.storage.standings import SEPARATOR
from palmid.storage.tables import audit, renames

FIRST_STRETCH, LONGEST_STRETCH = 2500, 250_000  # Entries that one statement looks at.

ENTRY = [audit.c[name] for name in AuditEntry.model_fields]
_PLACE, _NEWEST_FIRST = tuple_(audit.c.at, audit.c.id), (audit.c.at.desc(), audit.c.id.desc())
_TEXTS = (
    audit.c.actor,
    audit.c.action,
    audit.c.subject_id,
    audit.c.outcome,
    audit.c.detail,
    audit.c.request_id,
)


@dataclass(frozen=True)
class Filter:
    equal: Mapping[str, str] = field(default_factory=dict)  # By column.
    query: str = ""  # Part of any text.
    since: datetime | None = None
    before: datetime | None = None
    groups: Collection[str] = ()  # Of the key that is asking.


def add(connection: Connection, events: Sequence[Event]) -> None:
    """Write the entries, and note who was seen."""
    steady = clock.read(connection)
    rows: list[dict[str, Any]] = [
        event._asdict()
        | {"kept_from": steady, "last_groups": None if event.subject_id else _listed(event.groups)}
        for event in events
    ]
    if waited := [row for row in rows if row["revision"] is not None and row["subject_id"]]:
        _follow_subjects(connection, waited)
    connection.execute(insert(audit), rows)
    if seen := {row["subject_id"]: row["at"] for row in waited if row["outcome"] == "match"}:
        standings.note_seen(connection, seen)


def _follow_subjects(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    """A subject may have been renamed or erased while their entry waited, perhaps on another replica."""
    moves = select(renames).where(renames.c.revision > min(row["revision"] for row in rows))
    for move in connection.execute(moves.order_by(renames.c.revision)).all():
        for row in rows:
            if row["subject_id"] == move.former_id and row["revision"] < move.revision:
                row.update(subject_id=move.subject_id, revision=inf)  # That is their id as of now.
    erasures = select(audit).where(
        audit.c.action == "delete_subject", audit.c.at >= min(row["at"] for row in rows)
    )
    ends = {entry.subject_id: entry for entry in connection.execute(erasures)}
    for row in rows:
        if (end := ends.get(row["subject_id"])) and row["at"] <= end.at:
            row["last_groups"] = end.last_groups


def page(
    connection: Connection, wanted: Filter, *, before: int | None, limit: int
) -> Iterator[tuple[list[AuditEntry], int | None]]:
    """Up to `limit` entries, newest first: by time, as batching leaves ids out of order.

    No index serves every filter, so the log is read in stretches. Each gives its entries, and the id to go
    on from, which is None once the page is full or the log has ended.
    """
    stretch, since = FIRST_STRETCH, audit.c.at >= wanted.since if wanted.since else true()
    while True:
        earlier = _earlier(connection, wanted.before, before)
        indexed, end = _narrowest(connection, wanted.equal, since & earlier, stretch)
        later = (audit.c.at >= end.at) & (tuple(end) <= _PLACE) if end else since
        statement = select(*ENTRY).where(earlier, later, _passing(connection, wanted, indexed))
        found = entries(connection, statement.order_by(*_NEWEST_FIRST).limit(limit))
        limit -= len(found)
        before = end.id if end and limit else None
        yield found, before
        if before is None:
            return
        stretch = min(8 * stretch, LONGEST_STRETCH)


def entries(connection: Connection, statement: Select[*tuple[Any, ...]]) -> list[AuditEntry]:
    """From a statement that selects `ENTRY`."""
    names = list(AuditEntry.model_fields)
    return [AuditEntry(**dict(zip(names, row, strict=True))) for row in connection.execute(statement).all()]


def _earlier(connection: Connection, until: datetime | None, before: int | None) -> ColumnElement[bool]:
    """Only the tighter of the two bounds, or SQLite might search by the other."""
    if before:
        last = connection.execute(select(audit.c.at, audit.c.id).where(audit.c.id == before)).first()
        if last is None:  # It has expired, and so has all that is older.
            return false()
        if until is None or last.at < until:
            return and_(audit.c.at <= last.at, tuple(last) > _PLACE)
    return audit.c.at < until if until else true()


def _narrowest(
    connection: Connection, equal: Mapping[str, str], times: ColumnElement[bool], stretch: int
) -> tuple[str | None, Any]:
    """The column on whose index a stretch reaches furthest back, and its last entry if more follow."""
    ends = {}
    for column in equal or [None]:
        statement = select(audit.c.at, audit.c.id).where(
            times, audit.c[column] == equal[column] if column else true()
        )
        ends[column] = connection.execute(
            statement.order_by(*_NEWEST_FIRST).offset(stretch - 1).limit(1)
        ).first()
        if ends[column] is None:
            return column, None
    return min(ends.items(), key=lambda item: tuple(item[1] or ()))


def _passing(connection: Connection, wanted: Filter, indexed: str | None) -> ColumnElement[bool]:
    # SQLite has no statistics to choose an index by, and takes none for a column with something appended.
    conditions = [
        (audit.c[column] if column == indexed else audit.c[column] + "") == value
        for column, value in wanted.equal.items()
    ]
    if query := wanted.query:
        # SQLite knows the case of ASCII letters only, so the others are tried in their usual spellings.
        spellings = {query} if query.isascii() else {query, query.lower(), query.upper(), query.title()}
        conditions.append(or_(*(_holds(connection, text, part) for text in _TEXTS for part in spellings)))
    return and_(visible_to(wanted.groups), *conditions)


def _holds(connection: Connection, text: ColumnElement[str], part: str) -> ColumnElement[bool]:
    """SQLite's LIKE ignores case by itself, several times faster than through `lower`."""
    contains = text.contains if connection.dialect.name == "sqlite" else text.icontains
    return contains(part, autoescape=True)


def visible_to(groups: Collection[str]) -> ColumnElement[bool]:
    """Entries about the groups' members, now or when erased, and their own keys' entries about nobody."""
    if not groups:
        return true()
    member = audit.c.last_groups.is_(None) & standings.within(audit.c.subject_id, groups)
    # Not LIKE, which ignores case in SQLite.
    was = (func.replace(audit.c.last_groups, _listed([name]), "") != audit.c.last_groups for name in groups)
    return or_(member, *was)


def history(connection: Connection, subject_id: str) -> list[AuditEntry]:
    """The entries about whoever has this id now, oldest first."""
    return entries(
        connection, select(*ENTRY).where(_open_history(subject_id)).order_by(audit.c.at, audit.c.id)
    )


def rename(connection: Connection, subject_id: str, new_id: str) -> None:
    connection.execute(update(audit).where(_open_history(subject_id)).values(subject_id=new_id))


def close(connection: Connection, subject_id: str, groups: Collection[str]) -> None:
    """End an erased subject's history, so that it does not pass to whoever gets the id next."""
    connection.execute(update(audit).where(_open_history(subject_id)).values(last_groups=_listed(groups)))


def _open_history(subject_id: str) -> ColumnElement[bool]:
    return (audit.c.subject_id == subject_id) & audit.c.last_groups.is_(None)


def _listed(groups: Collection[str]) -> str:
    return SEPARATOR.join(["", *groups, ""])


def older_than(connection: Connection, moment: datetime, limit: int) -> Sequence[int]:
    """An entry that a wrong clock dated in the past is no older for that."""
    old = (audit.c.at < moment) & (func.coalesce(audit.c.kept_from, audit.c.at) < moment)
    return connection.scalars(select(audit.c.id).where(old).order_by(audit.c.at).limit(limit)).all()


def remove(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(delete(audit).where(audit.c.id.in_(ids)))
