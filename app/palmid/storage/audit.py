"""The audit log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    delete,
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


def page(connection: Connection, wanted: Filter, *, before: int | None, limit: int) -> list[AuditEntry]:
    """Entries newest first. By time, as batching leaves ids out of order."""
    statement = select(audit).where(_passing(wanted)).order_by(audit.c.at.desc(), audit.c.id.desc())
    if before:
        last = connection.execute(select(audit.c.at, audit.c.id).where(audit.c.id == before)).first()
        if last is None:  # It has expired, and so has all that is older.
            return []
        statement = statement.where(tuple_(audit.c.at, audit.c.id) < tuple(last))
    return [AuditEntry.model_validate(row) for row in connection.execute(statement.limit(limit))]


def _passing(wanted: Filter) -> ColumnElement[bool]:
    conditions = [audit.c[column] == value for column, value in wanted.equal.items()]
    if wanted.since:
        conditions.append(audit.c.at >= wanted.since)
    if wanted.before:
        conditions.append(audit.c.at < wanted.before)
    if query := wanted.query:
        # SQLite knows the case of ASCII letters only, so the others are tried in their usual spellings.
        spellings = {query} if query.isascii() else {query, query.lower(), query.upper(), query.title()}
        conditions.append(
            or_(*(text.icontains(part, autoescape=True) for text in _TEXTS for part in spellings))
        )
    return and_(visible_to(wanted.groups), *conditions)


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
    statement = select(audit).where(_open_history(subject_id)).order_by(audit.c.at, audit.c.id)
    return [AuditEntry.model_validate(row) for row in connection.execute(statement)]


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
