"""The number of samples, kept up to date without counting them all again."""

from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from palmid.storage import state
from palmid.storage.tables import samples, tombstones


class SampleCount(NamedTuple):
    size: int = 0
    last_id: int = 0  # Writers take turns, so any sample added later has a higher id.
    revision: int = 0


def update(connection: Connection, earlier: SampleCount) -> SampleCount:
    """Call this in a transaction."""
    new = select(func.count(), func.max(samples.c.id)).where(samples.c.id > earlier.last_id)
    added, last_id = connection.execute(new).one()
    gone = (tombstones.c.revision > earlier.revision) & (tombstones.c.sample_id <= earlier.last_id)
    gone &= ~exists().where(samples.c.id == tombstones.c.sample_id)  # It may only have been renamed.
    removed = connection.execute(
        select(func.count(tombstones.c.sample_id.distinct())).where(gone)
    ).scalar_one()
    revision = state.read(connection).revision
    return SampleCount(earlier.size + added - removed, last_id or earlier.last_id, revision)
