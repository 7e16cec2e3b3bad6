"""Audit entries that go with no change, such as searches, written in batches."""

import heapq
import logging
from collections import deque
from contextlib import suppress
from operator import attrgetter

from palmid.sharing import Everywhere, Lock, Shared
from palmid.storage import audit
from palmid.storage.database import Database, StorageError
from palmid.storage.records import Event

log = logging.getLogger(__name__)

MAX_WAITING = 100_000  # Some 30 MB. Only a database that reads but does not write lets this many gather.
BATCH = 2000


class AuditWriter:
    """Each worker keeps its own entries. Whichever flushes takes them all, so that a read misses none."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[Event] = deque()
        self._backlog = Shared({"entries": 0, "matches": 0, "refused": False})  # Of all workers.
        self._take_all = Everywhere(self._take)
        self._flushing = Lock()

    def __len__(self) -> int:
        return self._backlog.read()["entries"]

    def add(self, event: Event) -> None:
        with self._backlog as backlog:
            if backlog["entries"] < MAX_WAITING:
                backlog["entries"] += 1
                backlog["matches"] += event.outcome == "match"
                self._waiting.append(event)
                return
        log.error("An audit entry was dropped: the database has long been refusing writes.")

    def flush(self) -> None:
        """Write what was waiting when the call began. What cannot be written goes on waiting."""
        with self._flushing:
            events = list(heapq.merge(*self._take_all(), key=attrgetter("at"))) if len(self) else []
            try:
                while events:
                    self._write(events[:BATCH])
                    del events[:BATCH]
            finally:
                self._waiting.extendleft(reversed(events))
                with self._backlog as backlog:
                    backlog["refused"] = bool(events)

    def _take(self) -> list[Event]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def _write(self, batch: list[Event]) -> None:
        with self._database.write() as connection:
            audit.add(connection, batch)
        with self._backlog as backlog:
            backlog["entries"] -= len(batch)
            backlog["matches"] -= sum(event.outcome == "match" for event in batch)

    def try_flush(self) -> None:
        """Before a read, which must work on a full disk too."""
        with suppress(StorageError):
            self.flush()

    def flush_matches(self) -> None:
        """Before `last_seen` is read, which is not worth a wait for a locked database."""
        backlog = self._backlog.read()
        if backlog["matches"] and not backlog["refused"]:
            self.try_flush()
