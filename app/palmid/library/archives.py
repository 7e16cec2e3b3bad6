"""Saving an export, whole or not at all, and sending one in parts that any server takes."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from palmid.files.archive import Archive
from palmid.files.drafts import replacing
from palmid.library.threads import side_by_side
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
    """Several parts are under way at once, so that every core of the server has one."""

    def send_one(part: tuple[int, bytes]) -> tuple[int, ImportReport]:
        return part[0], send(part[1], **options)

    report, sent = ImportReport(), 0
    for subjects, answer in side_by_side(send_one, archive.parts()):
        report.include(answer)
        sent += subjects
        progress(sent / archive.manifest.subjects)
    return report
