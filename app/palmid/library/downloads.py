"""Saving an export: whole, or not at all."""

import os
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from palmid.archive import Archive, ArchiveError
from palmid.errors import RefusalError


def save_export(chunks: Generator[bytes, None, None], file: Path, progress: Callable[[int], object]) -> int:
    """Return the number of subjects. Counting reads them all back, which checks every checksum."""
    with closing(chunks), _replacing(file) as draft:
        with draft.open("wb") as output:
            for chunk in chunks:
                output.write(chunk)
                progress(output.tell())
            output.flush()
            os.fsync(output.fileno())
        try:
            with Archive(draft) as archive:
                return sum(1 for _ in archive)
        except ArchiveError as error:
            raise RefusalError("bad_archive", f"Nothing was saved. {error}") from error


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    """An owner-only draft that takes the file's place if the block succeeds, and vanishes if not."""
    if file.exists() and not file.is_file():
        raise RefusalError("bad_destination", f"{file} is not an ordinary file.")
    target = file.resolve()
    if not target.parent.is_dir():
        raise RefusalError("bad_destination", f"There is no folder {file.parent}.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".palmid-export-") as folder:
        draft = Path(folder, "draft.zip")
        draft.touch(0o600)
        yield draft
        draft.replace(target)
