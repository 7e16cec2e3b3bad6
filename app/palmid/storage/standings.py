"""Where and until when each subject may enter, and when they last did."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    select,
    true,
    update,
)

from palmid.storage import clock, state
from palmid.storage.records import NewSubject, Standing
from palmid.storage.tables import Moment, memberships, now, standings, subjects

SEPARATOR = "\n"  # No group's name holds one.
BATCH = 5000

_GROUPS = (
    select(func.aggregate_strings(memberships.c.name, SEPARATOR))
    .where(memberships.c.subject_id == standings.c.subject_id)
    .scalar_subquery()
)
COLUMNS = _GROUPS, standings.c.suspended, standings.c.valid_until  # What `from_columns` takes.
_OF = (
    select(subjects.c.id, *COLUMNS)
    .outerjoin_from(subjects, standings)
    .where(subjects.c.id.in_(bindparam("ids", expanding=True)))
)
_CHANGED = (
    select(standings.c.subject_id, *COLUMNS)
    .where(standings.c.revision > bindparam("since"))
    .execution_options(yield_per=BATCH)
)


def of(connection: Connection, subject_ids: Collection[str]) -> dict[str, Standing]:
    rows = connection.execute(_OF, {"ids": list(subject_ids)})
    return {subject_id: from_columns(*rest) for subject_id, *rest in rows}


def changed_since(connection: Connection, revision: int) -> Iterator[tuple[str, Standing]]:
    # Those that the upgrade made have revision 0, and restrict nobody.
    with connection.execute(_CHANGED, {"since": max(revision, 0)}) as rows:
        for subject_id, *rest in rows:
            yield subject_id, from_columns(*rest)


def within(subject_id: ColumnElement[str], groups: Collection[str]) -> ColumnElement[bool]:
    """Whether a key with these groups sees the subject."""
    member = exists().where(memberships.c.subject_id == subject_id, memberships.c.name.in_(groups))
    return member if groups else true()


def members(connection: Connection, group: str, after: str | None, limit: int) -> Sequence[str]:
    later = memberships.c.subject_id > after if after else true()
    statement = select(memberships.c.subject_id).where(memberships.c.name == group, later)
    return connection.scalars(statement.order_by(memberships.c.subject_id).limit(limit)).all()


def add(connection: Connection, newcomers: Sequence[NewSubject], revision: int) -> None:
    shared = {"revision": revision, "unseen_since": clock.stamp(connection)}
    connection.execute(
        insert(standings), [new._asdict() | new.standing._asdict() | shared for new in newcomers]
    )
    _join(connection, {new.subject_id: new.standing.groups for new in newcomers})


def change(connection: Connection, subject_id: str, standing: Standing) -> None:
    values = {
        "revision": state.advance(connection),
        "suspended": standing.suspended,
        "valid_until": standing.valid_until,
    }
    statement = update(standings).where(standings.c.subject_id == subject_id).values(values)
    if not connection.execute(statement).rowcount:  # Enrolled by an older replica, during an upgrade.
        add(connection, [NewSubject(subject_id, {})], 0)
        connection.execute(statement)
    connection.execute(delete(memberships).where(memberships.c.subject_id == subject_id))
    _join(connection, {subject_id: standing.groups})


def _join(connection: Connection, groups: Mapping[str, Collection[str]]) -> None:
    if rows := [{"subject_id": id, "name": name} for id, names in groups.items() for name in set(names)]:
        connection.execute(insert(memberships), rows)


def note_seen(connection: Connection, seen: Mapping[str, datetime]) -> None:
    """Replicas report out of order, so the later time stands, unless a wrong clock put it in the future."""
    at, known = bindparam("at", type_=Moment), standings.c.last_seen
    statement = update(standings).where(standings.c.subject_id == bindparam("id"))
    latest = case((known.between(at, now()), known), else_=at)
    statement = statement.values(last_seen=latest, unseen_since=clock.stamp(connection))
    connection.execute(statement, [{"id": id, "at": at} for id, at in seen.items()])


def restart_count(connection: Connection, subject_ids: Collection[str]) -> None:
    """Count the time towards automatic erasure from now."""
    statement = update(standings).where(standings.c.subject_id.in_(subject_ids))
    connection.execute(statement.values(unseen_since=clock.stamp(connection)))


def unseen(connection: Connection, since: datetime, limit: int) -> Sequence[str]:
    statement = select(standings.c.subject_id).where(standings.c.unseen_since < since)
    return connection.scalars(statement.order_by(standings.c.unseen_since).limit(limit)).all()


def from_columns(groups: str | None, suspended: bool | None, valid_until: datetime | None) -> Standing:
    return Standing(tuple(sorted(groups.split(SEPARATOR))) if groups else (), bool(suspended), valid_until)
