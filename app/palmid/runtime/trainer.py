"""Decides when to train, and runs each job in a child process. Any number may run: leases admit one."""

import json
import logging
import os
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from palmid.runtime.periodic import Periodic
from palmid.settings import Settings, sqlite_url
from palmid.storage import jobs, state
from palmid.storage.database import Connection, Database, StorageError
from palmid.storage.records import Job

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=8)  # How long a job waits for a trainer that has died.
RENEW_SECONDS = 1
MAX_ATTEMPTS = 5  # A job that keeps killing its process must not hold up the queue for ever.
PATIENCE = timedelta(minutes=1)  # Changes that never pause still get a model this often.
RETRY_AFTER_FAILURE = timedelta(minutes=1)

CHILD = (sys.executable, "-P", "-m", "palmid.runtime.training_run")  # -P: not from the working folder.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class Trainer(Periodic):
    def __init__(self, database: Database, settings: Settings) -> None:
        super().__init__("trainer", self.run_next)
        self._database = database
        key = settings.encryption_key.get_secret_value() if settings.encryption_key else None
        # By its full path: a program that holds a gallery open may change its working folder.
        url = sqlite_url(database.file) if database.file else settings.database_url
        self._access = {"database_url": url, "encryption_key": key}
        self._delay = timedelta(seconds=settings.retrain_delay_seconds)

    def claim(self) -> Job | None:
        """Lease the oldest unfinished job, or a new one if retraining is due."""
        with self._database.read() as connection:  # Most looks find nothing, and need no lock.
            if not self._has_work(connection):
                return None
        with self._database.write() as connection:
            if not self._has_work(connection):
                return None
            waiting = jobs.unfinished(connection)
            job = (
                waiting[0] if waiting else jobs.add(connection, state.read(connection).recipe, automatic=True)
            )
            if job.attempts < MAX_ATTEMPTS:
                return jobs.start(connection, job, LEASE)
            jobs.fail(connection, job, f"Training was cut short {job.attempts} times. Is memory running out?")
            return None

    def _has_work(self, connection: Connection) -> bool:
        if jobs.unfinished(connection):
            return not jobs.any_leased(connection)
        now, gallery = datetime.now(UTC), state.read(connection)
        if gallery.stale_since is None or gallery.changed_at is None:
            return False
        for last in jobs.page(connection, before=None, limit=1):
            if (
                last.automatic
                and last.error
                and last.finished_at
                and now < last.finished_at + RETRY_AFTER_FAILURE
            ):
                return False
        return now >= min(gallery.changed_at, gallery.stale_since + PATIENCE) + self._delay

    def run_next(self) -> None:
        """Run one job, if any is due."""
        if not (job := self.claim()):
            return
        log.info("Training job %d has started.", job.id)
        self._supervise(job)
        self._database.scrub()  # The model that was replaced.
        with self._database.write() as connection:
            jobs.renew(connection, job, timedelta())  # If it is unfinished, anyone may resume it now.
            ended = jobs.find(connection, job.id) or job
        level = logging.INFO if ended.status == "succeeded" else logging.WARNING
        log.log(
            level,
            "Training job %d: %s",
            job.id,
            ended.error or ended.status.replace("running", "cut short"),
        )

    def _supervise(self, job: Job) -> None:
        """The child exits when its input closes, so it cannot outlive this process."""
        with subprocess.Popen(CHILD, stdin=subprocess.PIPE, bufsize=0, env=os.environ | ONE_THREAD) as child:
            assert child.stdin is not None
            try:
                order = {**self._access, "job": job.model_dump(mode="json")}
                child.stdin.write(json.dumps(order).encode() + b"\n")
                while not _exits(child, RENEW_SECONDS) and not self.stopping.is_set():
                    with suppress(StorageError), self._database.write() as connection:
                        if not jobs.renew(connection, job, LEASE):
                            return
            finally:
                child.kill()


def _exits(child: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode is not None
