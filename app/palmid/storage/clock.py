"""The steady time, by which data ages. `runtime.retention` moves it on, and no jump of a clock does."""

from datetime import datetime

from sqlalchemy import Connection, select, update

from palmid.storage.tables import clock, now


def read(connection: Connection) -> datetime:
    steady: datetime = connection.execute(select(clock.c.steady)).scalar_one()
    return steady


def advance(connection: Connection, to: datetime) -> None:
    connection.execute(update(clock).where(clock.c.steady < to).values(steady=to))


def stamp(connection: Connection) -> datetime:
    """When what is stored now starts to age: whichever of the two clocks is wrong, it is not too early."""
    return max(read(connection), now())
