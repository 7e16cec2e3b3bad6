"""The revision row. Writers take turns, so revisions commit in order and a replica can miss none."""

from typing import Any

from sqlalchemy import Connection, func, literal, select, update

from palmid.storage.records import State
from palmid.storage.tables import Moment, now, state


def revision(connection: Connection) -> int:
    # Every request asks this, so it skips the SQL compiler.
    return int(connection.exec_driver_sql("SELECT revision FROM state").scalar_one())


def read(connection: Connection) -> State:
    return State(**connection.execute(select(state)).mappings().one())


def advance(connection: Connection, **values: Any) -> int:
    """Raise the revision, setting other columns with it, and return it."""
    statement = update(state).values(revision=state.c.revision + 1, **values).returning(state.c.revision)
    return int(connection.execute(statement).scalar_one())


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
