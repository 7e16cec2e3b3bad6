"""The revision row. Writers take turns, so revisions commit in order and a replica can miss none."""

import secrets
from typing import Any, Protocol

from sqlalchemy import Connection, delete, func, insert, literal, select, update

from palmid.storage.records import State
from palmid.storage.sealed import require_key
from palmid.storage.tables import Moment, history, now, state

REMEMBERED = 50_000  # Revisions. A replica that is further behind loads everything again.


class Stamped(Protocol):
    @property
    def revision(self) -> int: ...
    @property
    def stamp(self) -> int | None: ...


def descends_from(connection: Connection, earlier: Stamped) -> bool:
    """Whether the database still has every write that it had then."""
    statement = select(history.c.stamp).where(history.c.revision == earlier.revision)
    return bool(connection.scalar(statement) == earlier.stamp)


def read(connection: Connection) -> State:
    require_key(connection)
    return State(**connection.execute(select(state)).mappings().one())


def advance(connection: Connection, **values: Any) -> int:
    """Raise the revision, setting other columns with it, and return it."""
    new_stamp = secrets.randbits(63)
    statement = update(state).values(revision=state.c.revision + 1, stamp=new_stamp, **values)
    revision = int(connection.execute(statement.returning(state.c.revision)).scalar_one())
    connection.execute(insert(history), {"revision": revision, "stamp": new_stamp})
    if revision % 1000 == 0:
        connection.execute(delete(history).where(history.c.revision < revision - REMEMBERED))
    return revision


def start_anew(connection: Connection) -> None:
    """Make every replica load everything again, after a change that no revision describes."""
    connection.execute(delete(history))
    advance(connection)


def gallery_changed(connection: Connection, *, subjects: int = 0) -> int:
    """Note a change of samples, and of the number of subjects by `subjects`."""
    return advance(
        connection,
        gallery_revision=state.c.revision + 1,
        subjects=state.c.subjects + subjects,
        changed_at=now(),
        stale_since=func.coalesce(state.c.stale_since, literal(now(), Moment)),
    )


def keys_changed(connection: Connection) -> None:
    advance(connection, keys_revision=state.c.revision + 1)
