"""The rows that a replica read last, which spare a search its queries."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from palmid.storage import lookups
from palmid.storage.database import Database

Id = TypeVar("Id")
Row = TypeVar("Row")

LIMIT = 8192  # That many templates take 30 MB.


class Cache(Generic[Id, Row]):
    """The replica reports every change. `followed` gives the stamp that it has reached, or None meanwhile."""

    def __init__(
        self,
        database: Database,
        read: Callable[[Database, list[Id]], Mapping[Id, Row]],
        followed: Callable[[], int | None],
    ) -> None:
        self._database, self._read, self._followed = database, read, followed
        self._rows: OrderedDict[Id, Row] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, ids: Collection[Id]) -> dict[Id, Row]:
        found = {each: row for each in ids if (row := self._rows.get(each)) is not None}
        if missing := [each for each in ids if each not in found]:
            before = self._followed()
            fetched, stamp = self._read(self._database, missing), lookups.stamp(self._database)
            with self._lock:
                # Of any other revision, a row could outlast the report of its change, or never get one.
                if before == stamp == self._followed():
                    self._keep(fetched)
            found |= fetched
        return found

    def change(self, added: Mapping[Id, Row], removed: Collection[Id] = ()) -> None:
        with self._lock:
            self._keep(added)
            for each in removed:
                self._rows.pop(each, None)

    def _keep(self, rows: Mapping[Id, Row]) -> None:
        self._rows.update(rows)
        while len(self._rows) > LIMIT:
            self._rows.popitem(last=False)
