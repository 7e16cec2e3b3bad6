"""`palmid export`."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from palmid.cli.client import Client, Exit, Failure, connect
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json


def export(
    file: Annotated[Path, typer.Argument(dir_okay=False, readable=False, help="The zip file to write.")],
    as_json: AsJson = False,
) -> None:
    """Save every subject, with metadata and ROIs, in a file that only you can read."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up, as for Ctrl-C.
    with connect(as_json) as client:
        with _replacing(file) as draft:
            _download(client, draft)
            subjects = _read_back(draft)
        if as_json:
            show_json({"file": str(file), "subjects": subjects})
        else:
            say(f"Exported {count(subjects, 'subject')} to {file}.")


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    """An owner-only draft that takes the file's place if the block succeeds, and vanishes if not."""
    if file.exists() and not file.is_file():
        raise Failure.of(Exit.USAGE, "file_error", f"{file} is not an ordinary file.")
    target = file.resolve()
    if not target.parent.is_dir():
        raise Failure.of(Exit.USAGE, "file_error", f"There is no folder {file.parent}.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".palmid-export-") as folder:
        draft = Path(folder, "draft.zip")
        draft.touch(0o600)
        yield draft
        draft.replace(target)


def _download(client: Client, draft: Path) -> None:
    with closing(client.send("GET", "/export")) as reply, draft.open("wb") as output, progress_bar() as bar:
        task = bar.add_task("Exporting", total=None)
        for chunk in reply.iter_bytes():
            output.write(chunk)
            bar.update(task, description=f"Exporting: {output.tell() / 1e6:,.0f} MB")
        output.flush()
        os.fsync(output.fileno())


def _read_back(draft: Path) -> int:
    """Count the subjects by reading all of them, which checks every checksum."""
    from palmid.archive import Archive, ArchiveError

    try:
        with Archive(draft) as archive:
            return sum(1 for _ in archive)
    except ArchiveError as error:
        raise Failure.of(Exit.FAILED, "bad_archive", f"Nothing was saved. {error}") from error
