"""One serving process: its parts, its start and stop, and the context that it gives each request."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import cv2
from threadpoolctl import threadpool_limits

from app.engine import capture, recognizer
from app.services.access import Caller
from app.services.audit import AuditBuffer
from app.services.errors import RefusalError
from app.services.replica import Replica, Snapshot
from app.services.routine import Routine
from app.services.templates import upgrade_batch
from app.services.throttle import FailureRuns, RateLimit
from app.services.trainer import Trainer
from app.settings import Settings
from app.storage import audit, models
from app.storage.database import Connection, Database, StorageError
from app.storage.records import Action, Event

log = logging.getLogger(__name__)


class Service:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.settings = settings
        self.replica = Replica(database, settings)
        self.audit = AuditBuffer(database, settings.audit_retention)
        self.rate_limit = RateLimit(settings.rate_limit)
        self.failures = FailureRuns(database, settings.failure_limit, settings.failure_pause_seconds)
        self.ready = False
        self._upkeep = Routine(
            "upkeep", self._follow, self.audit.flush, self.audit.expire, self.failures.sync, database.scrub
        )
        self._trainer = Trainer(database, settings)

    def start(self) -> None:
        """Return at once. `ready` turns true when the gallery is loaded and the kernels are warm."""
        self._upkeep.start()

    def stop(self) -> None:
        self._upkeep.stop()
        self._trainer.stop()
        try:
            self.audit.flush()
        except StorageError as error:
            log.error("%d audit entries could not be written: %s", len(self.audit), error)
        self.database.close()

    def _follow(self) -> None:
        """Catch up between requests, so that few have to, and so that erased palms leave memory."""
        if not self.ready:
            self._load()
        if version := self.replica.current().unusable_model:
            with self.database.write(erasing=True) as connection:
                models.discard(connection, version)

    def _load(self) -> None:
        capture.warm_up()
        recognizer.warm_up()
        # Requests run side by side, so a library's own threads would only get in their way.
        threadpool_limits(1)
        cv2.setNumThreads(1)
        while rebuilt := upgrade_batch(self.database):
            log.info("Rebuilt %d templates from their ROIs.", rebuilt)
            if self._upkeep.stopping.is_set():
                return
        samples = len(self.replica.current().recognizer.gallery)
        gc.collect()
        gc.freeze()  # Spares every later collection a walk through the libraries and the gallery.
        if self.settings.train:
            self._trainer.start()
        self.ready = True
        log.info("Ready, with %d samples.", samples)


@dataclass(frozen=True, slots=True)
class Context:
    """What a request works with. The snapshot is up to date, and the caller's key is valid in it."""

    service: Service
    snapshot: Snapshot
    caller: Caller
    request_id: str

    @property
    def database(self) -> Database:
        return self.service.database

    def record(
        self, connection: Connection, action: Action, subject_id: str | None = None, detail: str | None = None
    ) -> None:
        """Write an audit entry in the transaction of the change that it describes."""
        audit.add(connection, [self._event(action, subject_id, "ok", detail)])

    def record_later(self, action: Action, subject_id: str | None, outcome: str) -> None:
        self.service.audit.add(self._event(action, subject_id, outcome, None))

    @contextmanager
    def recording_refusal(self, action: Action, subject_id: str | None) -> Iterator[None]:
        try:
            yield
        except RefusalError as refusal:
            self.record_later(action, subject_id, refusal.code)
            raise

    def _event(self, action: Action, subject_id: str | None, outcome: str, detail: str | None) -> Event:
        return Event(
            datetime.now(UTC), self.caller.name, action, subject_id, outcome, detail, self.request_id
        )
