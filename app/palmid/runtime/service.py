"""One serving process: its parts, and its start and stop."""

import gc
import logging
from collections import Counter

import cv2
from PIL import Image
from threadpoolctl import threadpool_limits

from palmid import capture
from palmid.recognition import recognizer
from palmid.runtime import key_pages, templates
from palmid.runtime.audit_writer import AuditWriter
from palmid.runtime.periodic import Periodic
from palmid.runtime.replica import Replica
from palmid.runtime.retention import Retention
from palmid.runtime.throttle import FailureRuns, RateLimit
from palmid.runtime.trainer import Trainer
from palmid.runtime.webhook import Webhook
from palmid.settings import Settings
from palmid.storage import models
from palmid.storage.database import Database, StorageError

log = logging.getLogger(__name__)


class Service:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.settings = settings
        self.replica = Replica(database, settings)
        self.audit = AuditWriter(database)
        self.rate_limit = RateLimit(settings.rate_limit)
        self.failures = FailureRuns(database, settings.failure_limit, settings.failure_pause_seconds)
        self.marked_captures: Counter[tuple[str, str]] = Counter()  # By key, and what came of them.
        self.ready = False
        self.leads = True  # Of several workers, one does what is needed only once.
        self._upkeep = Periodic("upkeep")
        self._announced = False
        self._trainer = Trainer(database, settings)
        self._retention = Periodic("retention", Retention(database, self.audit, settings).run)
        self._webhook: Webhook | None = None

    def load_first(self) -> None:
        """Wait until ready, leaving no thread running, so that the process may be forked before `start`."""

        def load() -> None:
            self._load()
            loader.stopping.set()

        loader = Periodic("load", load)  # On a thread, or a signal would wait for the compiler.
        loader.start()
        loader.join()

    def start(self) -> None:
        """Return at once. `ready` turns true when the gallery is loaded and the kernels are warm."""
        duties = self._lead, self.audit.flush, self.failures.sync, self.pack, self.database.scrub
        self._upkeep = Periodic("upkeep", self._follow, *(duties if self.leads else ()))
        self._upkeep.start()
        if not self.leads:
            return
        self._retention.start()
        if self.settings.webhook_url and self.settings.webhook_secret:
            url, secret = self.settings.webhook_url, self.settings.webhook_secret
            self._webhook = Webhook(self.database, url.get_secret_value(), secret.get_secret_value())
            self._webhook.start()

    def stop(self) -> None:
        self._upkeep.stop(wait=self.ready)  # Compiling and rebuilding take long, and may be cut short.
        self._retention.stop()
        self._trainer.stop()
        try:
            self.audit.flush()
        except StorageError as error:
            log.error("%d audit entries could not be written: %s", len(self.audit), error)
        if self._webhook:
            self._webhook.stop()
        self.database.close()

    def undelivered(self) -> int:
        return self._webhook.waiting if self._webhook else 0

    def _follow(self) -> None:
        """Catch up between requests, so that few have to, and so that erased palms leave memory."""
        if not self.ready:
            self._load()
        self.mend()
        if version := self.replica.current().unusable_model:
            with self.database.write(erasing=True) as connection:
                models.discard(connection, version)

    def _lead(self) -> None:
        if self.ready and not self._announced:
            self._announced = True
            if self.settings.train and not self._upkeep.stopping.is_set():
                self._trainer.start()
            log.info("Ready, with %d samples.", len(self.replica.last_seen.recognizer.gallery))

    def mend(self) -> None:
        """Remake what is derived from the ROIs, after an upgrade, a restore or an operator's slip."""
        templates.rebuild(self.database)

    def pack(self) -> None:
        key_pages.pack(self.database)

    def _load(self) -> None:
        capture.warm_up()
        recognizer.warm_up()
        # Requests run side by side, so a library's own threads would only get in their way.
        threadpool_limits(1)
        cv2.setNumThreads(1)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # It reports damaged files as text.
        # malloc gives blocks this large back. Each worker would keep a large picture's worth of smaller ones.
        Image.core.set_block_size(64 << 20)  # type: ignore[attr-defined]
        self.mend()
        self.replica.current()
        gc.collect()
        gc.freeze()  # Spares every later collection a walk through the libraries and the gallery.
        self.ready = True
