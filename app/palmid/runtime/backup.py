"""Backups: a SQLite file with everything, encrypted whole if the site has a key, and closed by a checksum."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from palmid.encryption import SealError, chunks_of
from palmid.files.drafts import replacing
from palmid.runtime import templates
from palmid.runtime.access import ADMIN_NAME, by_operator
from palmid.runtime.ledger import redo
from palmid.runtime.scratch import scratch_file
from palmid.settings import Settings, sqlite_url
from palmid.storage import audit, backups, directory, erasures, rekeying, state
from palmid.storage.database import Database, SetupError, StorageError
from palmid.storage.migrate import migrate, version_of

LABEL = b"backup"
CHECKSUM = b"palmid sha256 "  # SQLite ignores what follows its last page.
TRAILER_BYTES = len(CHECKSUM) + hashlib.sha256().digest_size


@dataclass(frozen=True)
class Restored:
    subjects: int
    still_erased: int  # Subjects.
    still_revoked: int


def back_up(settings: Settings, file: Path) -> None:
    """It migrates and encrypts nothing, so it can be the first step of an upgrade."""
    with closing(Database(settings.database_url, settings.keyring)) as database:
        rekeying.check_key(database)
        with database.read() as connection:
            if version_of(connection) is None:
                raise SetupError(
                    "The database holds no gallery. Check PALMID_DATABASE_URL and PALMID_DATA_DIR."
                )
        if database.file and str(file.resolve()) in (
            f"{database.file.resolve()}{end}" for end in ("", "-wal", "-shm")
        ):
            raise SetupError(f"{file} is the database itself.")
        with replacing(file) as draft, scratch_file(database, settings.data_dir) as copy:
            # A database that is full, or of an earlier release, needs its backup all the more.
            with suppress(StorageError), database.write() as connection:
                audit.add(connection, [by_operator("backup")])
            backups.save(database, copy)
            with copy.open("rb") as source, draft.open("wb") as output:
                output.writelines(database.keyring.seal_stream(_with_checksum(chunks_of(source)), LABEL))


@contextmanager
def opened(settings: Settings, file: Path) -> Iterator[Database]:
    """A working copy of a backup, checked and brought to this release and the site's key."""
    log = Path(f"{file}-wal")
    if log.is_file() and log.stat().st_size:
        raise SetupError(
            f"{file} is a live database, whose latest writes are in {log.name}. Back it up first."
        )
    with (
        closing(Database(settings.database_url)) as place,
        scratch_file(place, settings.data_dir) as copy,
        closing(Database(sqlite_url(copy), settings.keyring)) as backup,
    ):
        try:
            with file.open("rb") as source, copy.open("wb") as output:
                output.writelines(backup.keyring.open_stream(source, LABEL))
            _prepare(backup, copy)
        except SealError as error:
            raise SetupError(f"{file} {error}. Nothing was changed.") from None
        except StorageError as error:
            if error.full:
                raise
            raise SetupError(f"{file} is damaged, or is no backup ({error}). Nothing was changed.") from None
        yield backup


def size(database: Database) -> int:
    with database.read() as connection:
        return state.read(connection).subjects


def restore(database: Database, backup: Database, *, undo_erasures: bool, undo_revocations: bool) -> Restored:
    """Replace the gallery in one transaction. What was erased is dropped from the copy beforehand."""
    with database.write(erasing=True, patient=True) as live, backup.write() as old:
        backups.take_time(live)
        erasures.add(old, {entry.mark: entry.whole for entry in erasures.since(live)})
        if keeps_log := backups.carries_on(live, old):
            erasures.add(old, erasures.unmarked(live, old))
        else:
            backups.append_log(live, old)
        if undo_erasures:
            erasures.pardon_samples(old)
        if undo_revocations:
            erasures.pardon_keys(old)
        redone = redo(old)
        if keeps_log:
            backups.follow_subjects(live, old)
        backups.carry_key(live, old, ADMIN_NAME)
        backups.load(live, old, with_log=not keeps_log)
        erasures.add(live, {entry.mark: entry.whole for entry in erasures.since(old)})
        actions = [event.action for event in redone]
        result = Restored(
            state.read(live).subjects, actions.count("delete_subject"), actions.count("revoke_key")
        )
        undone = ", erasures undone" * undo_erasures + ", revocations undone" * undo_revocations
        detail = f"{result.subjects} subjects{undone}"
        audit.add(live, [by_operator("restore", detail=detail)])
    return result


def _prepare(backup: Database, copy: Path) -> None:
    _remove_checksum(copy)
    with backup.read() as connection:
        if not backups.is_whole(connection):
            raise StorageError("it holds no whole gallery")
    rekeying.check_key(backup, "backup")
    migrate(backup)
    with backup.write() as connection:
        rekeying.rekey(connection)
        directory.mend(connection)
    templates.rebuild(backup)  # Now, or running replicas could not answer until they had done it.


def _with_checksum(chunks: Iterable[bytes]) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    yield CHECKSUM + digest.digest()


def _remove_checksum(copy: Path) -> None:
    """A copy that SQLite's own tools made has none."""
    with copy.open("r+b") as file:
        end = file.seek(max(file.seek(0, os.SEEK_END) - TRAILER_BYTES, 0))
        if (trailer := file.read()).startswith(CHECKSUM):
            file.truncate(end)
            file.seek(0)
            if trailer != CHECKSUM + hashlib.file_digest(file, "sha256").digest():
                raise StorageError("its checksum is wrong")
