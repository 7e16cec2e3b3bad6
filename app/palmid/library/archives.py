"""Saving an export, whole or not at all, and sending one in parts that any server takes."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from palmid.files.archive import Archive
from palmid.files.drafts import replacing
from palmid.schemas.transfer import ImportReport

Progress = Callable[[float], object]


def save_export(chunks: Generator[bytes, None, None], file: Path, progress: Callable[[int], object]) -> int:
    """Return the number of subjects."""
    with closing(chunks), replacing(file) as draft:
        with draft.open("wb") as output:
            for chunk in chunks:
                output.write(chunk)
                progress(output.tell())
        with Archive(draft) as archive:
            archive.check()
            return archive.manifest.subjects


def send_parts(
    archive: Archive, send: Callable[..., ImportReport], progress: Progress, **options: Any
) -> ImportReport:
    report, sent = ImportReport(), 0
    for subjects, part in archive.parts():
        report.include(send(part, **options))
        sent += subjects
        progress(sent / archive.manifest.subjects)
    return report
