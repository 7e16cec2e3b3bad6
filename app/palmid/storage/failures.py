"""Runs of failed attempts, which replicas share."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import Connection, delete, insert, select

from palmid.storage.tables import failure_runs, now

FORGOTTEN_AFTER = timedelta(minutes=15)


def lengths(connection: Connection) -> dict[str, int]:
    recent = select(failure_runs).where(failure_runs.c.last_at > now() - FORGOTTEN_AFTER)
    return {row.name: row.length for row in connection.execute(recent)}


def set_lengths(connection: Connection, changed: Mapping[str, int]) -> None:
    forgotten = failure_runs.c.last_at <= now() - FORGOTTEN_AFTER
    connection.execute(delete(failure_runs).where(forgotten | failure_runs.c.name.in_(changed)))
    if rows := [
        {"name": name, "length": length, "last_at": now()} for name, length in changed.items() if length
    ]:
        connection.execute(insert(failure_runs), rows)
