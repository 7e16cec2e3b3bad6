"""A copy of `storage.erasures` in a file, which outlives a database that is lost or put back by hand."""

import logging
import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path

from palmid.runtime.access import by_operator
from palmid.storage import api_keys, audit, erasures, subjects
from palmid.storage.database import Connection, Database
from palmid.storage.erasures import Entry
from palmid.storage.records import Event

log = logging.getLogger(__name__)

LINE = re.compile(rb"\b([0-9a-f]{32}) ([01])\b")
AGAIN = "again, in older data"


class Ledger:
    def __init__(self, database: Database, data_dir: Path) -> None:
        self._database = database
        self._file = database.folder(data_dir) / f"{database.installation}.erasures"
        self._lock = threading.Lock()
        self._merged = False
        self._last: Entry | None = None  # While the database has this entry, it has all before it.
        self._unwritten: dict[bytes, bool] = {}
        self._failing = False

    def sync(self) -> bool:
        """Copy what is new to the file. If the database has lost entries, carry them out again and say so."""
        redone = False
        with self._lock:
            with self._database.connect() as connection:
                entries = erasures.since(connection, self._last.id if self._last else 0)
            if not self._merged or (self._last and self._last not in entries[:1]):
                redone = self._merge()
            else:
                self._note(entries, known=[self._last.mark] if self._last else [])
            self._write()
        return redone

    def _merge(self) -> bool:
        filed = self._read()
        with self._database.read(patient=True) as connection:
            entries = erasures.since(connection)
        if lost := (filed | self._unwritten).keys() - {entry.mark for entry in entries}:
            log.warning("The database lacked %d erasures and revocations that %s has.", len(lost), self._file)
            with self._database.write(patient=True) as connection:
                erasures.add(connection, filed | self._unwritten)
                redo(connection)
                entries = erasures.since(connection)
        self._merged, self._last = True, None
        self._note(entries, known=filed)
        return bool(lost)

    def _note(self, entries: list[Entry], known: Iterable[bytes]) -> None:
        filed = set(known)
        self._unwritten |= {entry.mark: entry.whole for entry in entries if entry.mark not in filed}
        self._last = entries[-1] if entries else self._last

    def _read(self) -> dict[bytes, bool]:
        try:
            text = self._file.read_bytes()
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                log.error("The erasures in %s cannot be read: %s", self._file, error.strerror)
            return {}
        return {bytes.fromhex(mark.decode()): whole == b"1" for mark, whole in LINE.findall(text)}

    def _write(self) -> None:
        """The database has the entries, so a folder that cannot be written must not fail an erasure."""
        if not self._unwritten:
            return
        # The first line break ends a line that a crash cut short.
        lines = "".join(f"\n{mark.hex()} {whole:d}" for mark, whole in self._unwritten.items())
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.touch(mode=0o600)
            with self._file.open("ab") as output:
                output.write(lines.encode())
                output.flush()
                os.fsync(output)
        except OSError as error:
            if not self._failing:
                log.error("Erasures cannot be copied to %s: %s", self._file, error.strerror)
            self._failing = True
        else:
            self._unwritten, self._failing = {}, False


def redo(connection: Connection) -> list[Event]:
    """Erase and revoke whatever here has been erased or revoked before. Return the audit entries."""
    events: list[Event] = []

    def record(event: Event) -> None:
        audit.add(connection, [event])
        events.append(event)

    for subject_id, returned in erasures.returned_samples(connection).items():
        (subject,) = subjects.with_ids(connection, [subject_id])
        held = subject.sample_ids
        whole = any(returned.values()) or len(returned) == len(held)
        record(by_operator("delete_subject" if whole else "delete_sample", subject_id, AGAIN))
        subjects.remove_samples(connection, subject, held if whole else list(returned))
    for key_id in erasures.returned_keys(connection):
        if key := api_keys.remove(connection, key_id):
            record(by_operator("revoke_key", detail=key.name))
    return events
