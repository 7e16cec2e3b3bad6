"""The revision row. Writers take turns, so revisions commit in order and a replica can miss none."""

import secrets
from typing import Any, Protocol

from sqlalchemy import Connection, Update, bindparam, delete, func, insert, select, update

from palmid.storage.records import State
from palmid.storage.sealed import require_key
from palmid.storage.tables import Moment, history, now, state

REMEMBERED = 50_000  # Revisions. A replica that is further behind loads everything again.

_READ = select(state)
_STAMP_AT = select(history.c.stamp).where(history.c.revision == bindparam("revision"))
_ADVANCE = (
    update(state)
    .values(revision=state.c.revision + 1, stamp=bindparam("new_stamp"))
    .returning(state.c.revision)
)
_GALLERY_CHANGED = _ADVANCE.values(
    gallery_revision=state.c.revision + 1,
    subjects=state.c.subjects + bindparam("more"),
    changed_at=bindparam("now", type_=Moment),
    stale_since=func.coalesce(state.c.stale_since, bindparam("now", type_=Moment)),
)


class Stamped(Protocol):
    @property
    def revision(self) -> int: ...
    @property
    def stamp(self) -> int | None: ...


def descends_from(connection: Connection, earlier: Stamped) -> bool:
    """Whether the database still has every write that it had then."""
    return bool(connection.scalar(_STAMP_AT, {"revision": earlier.revision}) == earlier.stamp)


def read(connection: Connection) -> State:
    require_key(connection)
    return State(**connection.execute(_READ).mappings().one())


def advance(connection: Connection, **values: Any) -> int:
    """Raise the revision, setting other columns with it, and return it."""
    return _advance(connection, _ADVANCE.values(values) if values else _ADVANCE)


def _advance(connection: Connection, statement: Update, **parameters: Any) -> int:
    new_stamp = secrets.randbits(63)
    revision = int(connection.execute(statement, parameters | {"new_stamp": new_stamp}).scalar_one())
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
    return _advance(connection, _GALLERY_CHANGED, more=subjects, now=now())


def keys_changed(connection: Connection) -> None:
    advance(connection, keys_revision=state.c.revision + 1)
