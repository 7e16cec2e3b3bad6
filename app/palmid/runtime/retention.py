"""Forgetting: old audit entries, and subjects who have long been unseen.

Both age by the database's steady time, which follows this machine's clock but cannot jump with it.
"""

import logging
import time
from datetime import UTC, datetime, timedelta

from palmid.runtime.access import by_operator
from palmid.runtime.audit_writer import AuditWriter
from palmid.settings import Settings
from palmid.storage import audit, clock, standings, subjects
from palmid.storage.database import Database

log = logging.getLogger(__name__)

# Time spent stopped looks just like a jump. At this pace a site that runs 40 hours a week keeps up.
CATCH_UP = 5
LONGEST_STEP = timedelta(minutes=1)
ENTRY_BATCH, SUBJECT_BATCH = 2000, 50  # Deleted in one transaction.


def followed(steady: datetime, elapsed: timedelta, wall: datetime) -> datetime:
    """The steady time after `elapsed`: as near to the clock as its pace allows. It never slows down."""
    return min(max(wall, steady + elapsed), steady + CATCH_UP * elapsed)


class Retention:
    def __init__(self, database: Database, writer: AuditWriter, settings: Settings) -> None:
        self._database, self._writer = database, writer
        self._entries_for = timedelta(days=settings.audit_retention_days)
        self._unseen_for = timedelta(days=settings.erase_unseen_days) if settings.erase_unseen_days else None
        self._step = min(LONGEST_STEP, self._entries_for / 100, (self._unseen_for or timedelta.max) / 100)
        self._last: tuple[datetime, float] | None = None  # The steady time, and the monotonic clock's then.
        self._unfinished = self._warned = False

    def run(self) -> None:
        if self._tick() or self._unfinished:
            with self._database.connect() as connection:
                steady = clock.read(connection)
            self._unfinished = self._expire(steady) | self._erase_unseen(steady)

    def _tick(self) -> bool:
        """Move the steady time on, if a step is due. Replicas count the same seconds, not a sum."""
        started, wall = time.monotonic(), datetime.now(UTC)
        if self._last:
            elapsed = timedelta(seconds=started - self._last[1])
            if elapsed < self._step:
                return False
            with self._database.write() as connection:
                # A machine that was suspended may count the gap, and get it wrong.
                clock.advance(connection, followed(self._last[0], min(elapsed, 2 * LONGEST_STEP), wall))
        with self._database.connect() as connection:
            steady = clock.read(connection)
        self._last = steady, time.monotonic()
        if (apart := abs(wall - steady) > timedelta(days=7)) and not self._warned:
            log.warning(
                "The clock says %s, but data ages as if it were %s. Check the clock.",
                wall.date(),
                steady.date(),
            )
        self._warned = apart
        return True

    def _expire(self, steady: datetime) -> bool:
        """Delete one batch, and say whether there may be more."""
        with self._database.connect() as connection:
            expired = audit.older_than(connection, steady - self._entries_for, ENTRY_BATCH)
        if expired:
            with self._database.write() as connection:
                audit.remove(connection, expired)
        return len(expired) == ENTRY_BATCH

    def _erase_unseen(self, steady: datetime) -> bool:
        if not self._unseen_for:
            return False
        since = steady - self._unseen_for
        with self._database.connect() as connection:
            if not standings.unseen(connection, since, 1):
                return False
        self._writer.flush()  # A match may be waiting.
        with self._database.write(erasing=True) as connection:
            unseen = subjects.with_ids(connection, standings.unseen(connection, since, SUBJECT_BATCH))
            for subject in unseen:
                audit.add(connection, [by_operator("delete_subject", subject.subject_id, "unseen")])
                subjects.remove_samples(connection, subject, subject.sample_ids)
        return len(unseen) == SUBJECT_BATCH
