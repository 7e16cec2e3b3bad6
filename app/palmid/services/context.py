"""What a use case works with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from palmid.errors import RefusalError
from palmid.runtime.access import Caller
from palmid.runtime.replica import Snapshot
from palmid.runtime.service import Service
from palmid.storage import audit
from palmid.storage.database import Connection, Database, StorageError
from palmid.storage.records import Action, Event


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
        audit.add(connection, [self.event(action, subject_id, "ok", detail)])

    def record_later(
        self, action: Action, subject_id: str | None, outcome: str = "ok", detail: str | None = None
    ) -> None:
        self.service.audit.add(self.event(action, subject_id, outcome, detail, self.snapshot.revision))

    @contextmanager
    def recording_refusal(self, action: Action, subject_id: str | None) -> Iterator[None]:
        try:
            yield
        except RefusalError as refusal:
            self.record_later(action, subject_id, refusal.code)
            raise

    def event(
        self,
        action: Action,
        subject_id: str | None,
        outcome: str,
        detail: str | None,
        revision: int | None = None,
    ) -> Event:
        now, key = datetime.now(UTC), self.caller
        return Event(
            now, key.name, action, subject_id, outcome, detail, self.request_id, revision, key.groups
        )


def storage_refusal(error: StorageError) -> RefusalError:
    """What a caller is told when the database fails under a use case."""
    if error.full:
        return RefusalError("storage_full", "Nothing was changed. Free some disk space.", retry_after=60)
    return RefusalError("database_unavailable", "The database is not answering. Try again shortly.")
