"""Audit entries that go with no change, such as searches, written in batches."""

import logging
import threading
from collections import deque
from contextlib import suppress

from palmid.storage import audit
from palmid.storage.database import Database, StorageError
from palmid.storage.records import Event

log = logging.getLogger(__name__)

MAX_WAITING = 100_000  # Some 30 MB. Only a database that reads but does not write lets this many gather.
BATCH = 2000


class AuditWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[Event] = deque()
        self._flushing = threading.Lock()
        self._refused = False  # Whether the last write failed.

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, event: Event) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(event)
        else:
            log.error("An audit entry was dropped: the database has long been refusing writes.")

    def flush(self) -> None:
        """Write what was waiting when the call began. What cannot be written goes on waiting."""
        with self._flushing:
            for _ in range(0, len(self._waiting), BATCH):
                batch = [self._waiting[index] for index in range(min(BATCH, len(self._waiting)))]
                try:
                    with self._database.write() as connection:
                        audit.add(connection, batch)
                except StorageError:
                    self._refused = True
                    raise
                self._refused = False
                for _ in batch:
                    self._waiting.popleft()

    def try_flush(self) -> None:
        """Before a read, which must work on a full disk too."""
        with suppress(StorageError):
            self.flush()

    def flush_matches(self) -> None:
        """Before `last_seen` is read, which is not worth a wait for a locked database."""
        if not self._refused and any(event.outcome == "match" for event in self._waiting.copy()):
            self.try_flush()
