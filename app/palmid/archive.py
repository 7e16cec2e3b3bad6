"""The export format: a zip of subjects, their metadata and their ROIs.

    manifest.json                what the archive is, and the training recipe
    subjects/N/subject.json      id, metadata and palms; each palm names its ROI files
    subjects/N/palmP-S.png       the ROIs, exactly as stored

Folders are numbered, so a subject's id never becomes a path.
"""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

VERSION = 1
MAX_MEMBER_BYTES = 1 << 20  # An ROI is at most 256 x 256 grey pixels, so no real member comes near.
CHUNK_BYTES = 1 << 20


class ArchiveError(Exception):
    """The file is not an export that this release can read."""


class Manifest(BaseModel, frozen=True):
    format: Literal["palmid-export"] = "palmid-export"
    version: int = VERSION
    created_at: datetime
    subjects: int
    recipe: dict[str, Any]  # The body for POST /train.


@dataclass(frozen=True)
class Palm:
    hand: str | None
    rois: list[bytes]


@dataclass(frozen=True)
class Subject:
    subject_id: str
    metadata: dict[str, Any]
    palms: list[Palm]


class _PalmEntry(BaseModel):
    hand: str | None
    rois: list[str]


class _SubjectEntry(BaseModel):
    subject_id: str
    metadata: dict[str, Any]
    palms: list[_PalmEntry]


class _Outbox(io.RawIOBase):
    """A stream that cannot seek, so that `zipfile` never goes back to bytes already sent."""

    def __init__(self) -> None:
        self.unsent = bytearray()

    def write(self, data: Any) -> int:
        self.unsent += data
        return len(data)

    def take(self) -> bytes:
        chunk, self.unsent = bytes(self.unsent), bytearray()
        return chunk


def write_archive(manifest: Manifest, subjects: Iterable[Subject]) -> Iterator[bytes]:
    """Yield an archive in chunks."""
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        archive.writestr("manifest.json", manifest.model_dump_json(indent=2))
        for number, subject in enumerate(subjects, 1):
            _write_subject(archive, f"subjects/{number}", subject)
            if len(outbox.unsent) >= CHUNK_BYTES:
                yield outbox.take()
    yield outbox.take()


def _write_subject(archive: zipfile.ZipFile, folder: str, subject: Subject) -> None:
    palms = []
    for number, palm in enumerate(subject.palms, 1):
        files = {f"palm{number}-{shot}.png": roi for shot, roi in enumerate(palm.rois, 1)}
        for name, roi in files.items():
            archive.writestr(f"{folder}/{name}", roi)
        palms.append(_PalmEntry(hand=palm.hand, rois=list(files)))
    entry = _SubjectEntry(subject_id=subject.subject_id, metadata=subject.metadata, palms=palms)
    archive.writestr(f"{folder}/subject.json", entry.model_dump_json(indent=2))


class Archive:
    """An export opened for reading: `with Archive(path) as archive: for subject in archive: ...`"""

    def __init__(self, path: Path) -> None:
        with _reading("the file"):
            self._zip = zipfile.ZipFile(path)
        with _reading("manifest.json"):
            self.manifest = Manifest.model_validate_json(self._read("manifest.json"))
        if self.manifest.version > VERSION:
            raise ArchiveError(f"The export has format {self.manifest.version}. Upgrade palmid to read it.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def __iter__(self) -> Iterator[Subject]:
        for number in range(1, self.manifest.subjects + 1):
            yield self._subject(f"subjects/{number}")

    def _subject(self, folder: str) -> Subject:
        with _reading(folder):
            entry = _SubjectEntry.model_validate_json(self._read(f"{folder}/subject.json"))
            palms = [
                Palm(palm.hand, [self._read(f"{folder}/{name}") for name in palm.rois])
                for palm in entry.palms
            ]
        return Subject(entry.subject_id, entry.metadata, palms)

    def _read(self, name: str) -> bytes:
        with self._zip.open(name) as member:
            data = member.read(MAX_MEMBER_BYTES + 1)
        if len(data) > MAX_MEMBER_BYTES:
            raise ArchiveError(f"Not a palmid export: {name!r} is larger than any of its files can be.")
        return data


@contextmanager
def _reading(part: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValidationError) as error:
        raise ArchiveError(f"Not a complete palmid export: {part} is missing parts or damaged.") from error
