"""Writing a file whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from palmid.errors import RefusalError


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """An owner-only draft that takes the file's place if the block succeeds, and vanishes if not."""
    if file.exists() and not file.is_file():
        raise RefusalError("bad_destination", f"{file} is not an ordinary file.")
    target = file.resolve()
    if not target.parent.is_dir():
        raise RefusalError("bad_destination", f"There is no folder {file.parent}.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".palmid-draft-") as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written)
        draft.replace(target)
