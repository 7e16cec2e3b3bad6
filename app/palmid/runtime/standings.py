"""A replica's knowledge of who may enter where."""

import sys
from collections.abc import Collection
from functools import lru_cache

from palmid.storage import standings
from palmid.storage.database import Connection, Database
from palmid.storage.records import Standing

UNRESTRICTED = Standing()
GONE = Standing(suspended=True)  # Erased or renamed while a search was under way.


class MemoryStandings:
    """Holds only the subjects who have a group or a bar, so that a search asks the database nothing.

    An erased subject's entry stays, since a search under way may still need it. Whoever gets the id next
    replaces it.
    """

    def __init__(self) -> None:
        self._restricted: dict[str, Standing] = {}

    def of(self, subject_ids: Collection[str]) -> dict[str, Standing]:
        return {subject_id: self._restricted.get(subject_id, UNRESTRICTED) for subject_id in subject_ids}

    def caught_up(self, connection: Connection, revision: int, subjects: int) -> "MemoryStandings":
        """Apply what has changed since `revision`. Applying it twice does no harm."""
        if len(self._restricted) > 2 * subjects + 1000:  # Mostly of the erased.
            return MemoryStandings().caught_up(connection, 0, subjects)
        for subject_id, standing in standings.changed_since(connection, revision):
            if standing == UNRESTRICTED:
                self._restricted.pop(subject_id, None)
            else:
                self._restricted[subject_id] = _shared(
                    standing._replace(groups=_shared_groups(standing.groups))
                )
        return self


class StoredStandings:
    """For a replica that holds no gallery, and so must hold nothing for each subject."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, subject_ids: Collection[str]) -> dict[str, Standing]:
        with self._database.connect() as connection:
            return dict.fromkeys(subject_ids, GONE) | standings.of(connection, subject_ids)

    def caught_up(self, connection: Connection, revision: int, subjects: int) -> "StoredStandings":
        return self


@lru_cache(4096)
def _shared(standing: Standing) -> Standing:
    """Many subjects have equal standings, and one object serves them all."""
    return standing


@lru_cache(4096)
def _shared_groups(groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(sys.intern, groups))
