"""The service as a guest in another program, perhaps beside a server on the same database.

It leaves the process's settings alone. It also leaves to the server all that a site's settings decide
unasked, such as deleting old audit entries: this program may have been given other settings, or none.
"""

from contextlib import suppress

from palmid.runtime.periodic import Periodic
from palmid.runtime.service import Service
from palmid.runtime.trainer import Trainer
from palmid.settings import Settings
from palmid.storage import jobs, state
from palmid.storage.database import Database, StorageError
from palmid.storage.records import Job

POLL_SECONDS = 0.1


class Embedded:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.service = service = Service(database, settings)
        service.mend()
        service.replica.current()
        self._may_wait = settings.train
        steps = service.mend, service.replica.current, service.audit.flush, service.pack, database.scrub
        self._chores = [Periodic("palmid upkeep", *steps)]
        if settings.train:
            # Stopping this waits for its job. A trainer's own stop cuts the job short, and a program
            # that only ever runs briefly would never get a new model.
            self._chores.append(Periodic("palmid trainer", Trainer(database, settings).run_next))
        for chore in self._chores:
            chore.start()

    def await_first_model(self) -> None:
        """Let a search have votes, though the program has only just enrolled its first palms."""
        if self._may_wait and not self.service.replica.last_seen.recognizer.model:
            seen = self.service.replica.current()
            if seen.subjects and not seen.recognizer.model:
                with suppress(StorageError):  # Palms match without votes too, and on a full disk.
                    self._may_wait = self._trained().status != "failed"

    def _trained(self) -> Job:
        """Wait for the next job, whoever runs it."""
        database = self.service.database
        with database.write() as connection:
            waiting = jobs.unfinished(connection)
            job = (
                waiting[0] if waiting else jobs.add(connection, state.read(connection).recipe, automatic=True)
            )
        while job.finished_at is None and not self._chores[-1].stopping.wait(POLL_SECONDS):
            with database.connect() as connection:
                job = jobs.find(connection, job.id) or job
        return job

    def stop(self) -> None:
        self.service.audit.try_flush()  # Before the wait for a job, which someone may interrupt.
        for chore in self._chores:
            chore.stop()
        self.service.stop()
