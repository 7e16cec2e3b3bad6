"""Room for a working copy of the gallery, in the folder that is trusted with it anyway."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from palmid.storage.database import Database, SetupError


@contextmanager
def scratch_file(database: Database, data_dir: Path) -> Iterator[Path]:
    """One process has it at a time, so whatever is there beforehand was left by one that was killed."""
    folder = _folder(database, data_dir)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{folder}.lock", mode=0o600).acquire(timeout=0)
    except Timeout:
        raise SetupError("Another backup or restore of this database is under way.") from None
    with lock:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder / "gallery.db"
        finally:
            shutil.rmtree(folder)


def sweep(database: Database, data_dir: Path) -> None:
    """A copy that a killed process left would keep palms that are erased or encrypted later."""
    with suppress(SetupError, OSError):
        if _folder(database, data_dir).exists():
            with scratch_file(database, data_dir):
                pass


def _folder(database: Database, data_dir: Path) -> Path:
    return database.folder(data_dir) / f".{database.installation}.scratch"
