"""Audit entries that go with no change, such as searches, written in batches; and the log's retention."""

import logging
import threading
from collections import deque
from datetime import UTC, datetime, timedelta

from palmid.storage import audit
from palmid.storage.database import Database
from palmid.storage.records import Event

log = logging.getLogger(__name__)

MAX_WAITING = 100_000  # Some 30 MB. Only a database that reads but does not write lets this many gather.
BATCH = 2000


class AuditWriter:
    def __init__(self, database: Database, retention: timedelta) -> None:
        self._database, self._retention = database, retention
        self._waiting: deque[Event] = deque()
        self._flushing = threading.Lock()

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
                with self._database.write() as connection:
                    audit.add(connection, batch)
                for _ in batch:
                    self._waiting.popleft()

    def expire(self) -> None:
        """Delete one batch of the entries that are past the retention period."""
        with self._database.connect() as connection:
            expired = audit.older_than(connection, datetime.now(UTC) - self._retention, BATCH)
        if expired:
            with self._database.write() as connection:
                audit.remove(connection, expired)
