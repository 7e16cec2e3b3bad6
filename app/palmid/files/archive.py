"""The export format: a zip of subjects and their ROIs.

    manifest.json                what the archive is, and the training recipe
    subjects/N/subject.json      all that is known of a subject; each palm names its ROI files
    subjects/N/palmP-S.png       the ROIs, exactly as stored
    audit.json                   in one person's export: their entries in the audit log
    part.json                    in a part of an archive: the numbers N that it holds

Folders are numbered, so a subject's id never becomes a path. With a key, each file but the manifest is
encrypted by itself and ends in `.enc`. So a client can check and divide an archive without the key.
"""

import zipfile
import zlib
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, ValidationError

from palmid.encryption import SEALED, Keyring, SealError
from palmid.errors import RefusalError
from palmid.files.zips import stored_zip

VERSION = 2
MAX_MEMBER_BYTES = 1 << 20  # An ROI is at most 256 x 256 grey pixels, so no real member comes near.
MAX_LISTED = 100  # Palms of a subject, and ROIs of a palm.
PART_BYTES = 700_000  # Within the smallest limit that a server can have on a body.
MANIFEST, PART, ENCRYPTED = "manifest.json", "part.json", ".enc"

_NUMBERS = TypeAdapter(list[int])


class ArchiveError(RefusalError):
    """The file is not an export that this release can read."""

    def __init__(self, detail: str) -> None:
        super().__init__("bad_archive", detail)


class Manifest(BaseModel, frozen=True):
    format: Literal["palmid-export"] = "palmid-export"
    version: int = VERSION
    encrypted: bool = False
    created_at: AwareDatetime = Field(
        gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC)
    )
    subjects: int
    recipe: dict[str, Any]  # The body for POST /train.


class Sample(NamedTuple):
    png: bytes
    mark: bytes | None = None  # Format 1 has neither.
    created_at: str | None = None


class Palm(NamedTuple):
    hand: str | None
    samples: list[Sample]


@dataclass(frozen=True)
class Subject:
    details: dict[str, Any]  # The fields of GET /subjects/{id} but `palms`, as JSON values.
    palms: list[Palm]


class _PalmEntry(BaseModel):
    hand: str | None
    rois: list[str] = Field(max_length=MAX_LISTED)
    marks: list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None] | None = None
    created_at: list[str | None] | None = None


class _SubjectEntry(BaseModel, extra="allow"):
    subject_id: str
    palms: list[_PalmEntry] = Field(max_length=MAX_LISTED)


def write_archive(
    manifest: Manifest, subjects: Iterable[Subject], keyring: Keyring, extras: Mapping[str, bytes]
) -> Iterator[bytes]:
    """Yield an archive in chunks."""

    def members() -> Iterator[tuple[str, bytes]]:
        for number, subject in enumerate(subjects, 1):
            yield from _members(f"subjects/{number}", subject)
        yield from extras.items()

    return _pack(manifest, members(), keyring)


def _members(folder: str, subject: Subject) -> Iterator[tuple[str, bytes]]:
    palms = []
    for number, (hand, samples) in enumerate(subject.palms, 1):
        files = {f"palm{number}-{shot}.png": sample.png for shot, sample in enumerate(samples, 1)}
        yield from ((f"{folder}/{name}", png) for name, png in files.items())
        marks = [sample.mark.hex() if sample.mark else None for sample in samples]
        dates = [sample.created_at for sample in samples]
        palms.append(_PalmEntry(hand=hand, rois=list(files), marks=marks, created_at=dates))
    yield (
        f"{folder}/subject.json",
        _SubjectEntry(**subject.details, palms=palms).model_dump_json(indent=2).encode(),
    )


def _pack(manifest: Manifest, members: Iterable[tuple[str, bytes]], keyring: Keyring) -> Iterator[bytes]:
    manifest = manifest.model_copy(update={"encrypted": keyring.key_id is not None})
    heading, ending = manifest.model_dump_json(indent=2).encode(), ENCRYPTED * manifest.encrypted
    sealed = ((name + ending, keyring.seal(data, _label(heading, name))) for name, data in members)
    return stored_zip(chain([(MANIFEST, heading)], sealed))


def _label(heading: bytes, name: str) -> bytes:
    """So the manifest cannot be changed either, and no ROI moved to another subject or archive."""
    return heading + name.encode()


class Archive:
    """An export opened for reading: `with Archive(path, keyring) as archive: for subject in archive: ...`"""

    def __init__(self, file: Path | BinaryIO, keyring: Keyring | None = None) -> None:
        self._keyring = keyring or Keyring()
        with _reading("the file"):
            self._zip = zipfile.ZipFile(file)
        # Python unpacks the other methods with no bound on memory.
        if {member.compress_type for member in self._zip.infolist()} - {
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        }:
            raise ArchiveError("Not a palmid export: it is compressed by another method than Deflate.")
        with _reading(MANIFEST):
            self._heading = self._raw(MANIFEST)
            self.manifest = Manifest.model_validate_json(self._heading.removeprefix(BOM_UTF8))
        if self.manifest.version > VERSION:
            raise ArchiveError(f"The export has format {self.manifest.version}. Upgrade palmid to read it.")
        self._ending = ENCRYPTED * self.manifest.encrypted

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def __iter__(self) -> Iterator[Subject]:
        for number in self._numbers():
            yield self._subject(f"subjects/{number}")

    def check(self) -> None:
        """Find any damage that shows without the key."""
        with _reading("the file"):
            for number in self._numbers():
                self._zip.getinfo(f"subjects/{number}/subject.json{self._ending}")
            if self._zip.testzip():
                raise zipfile.BadZipFile

    def parts(self) -> Iterator[tuple[int, bytes]]:
        """Smaller archives that hold the same subjects, each with its number of them."""
        folders: dict[str, list[zipfile.ZipInfo]] = defaultdict(list)
        for member in self._zip.infolist():
            folders[member.filename.rpartition("/")[0]].append(member)
        batch: dict[int, list[zipfile.ZipInfo]] = {}
        size = 0
        for number in self._numbers():
            members = folders[f"subjects/{number}"]
            more = sum(member.file_size + 200 for member in members)  # With its two headers.
            if batch and size + more > PART_BYTES:
                yield self._part(batch)
                batch, size = {}, 0
            batch[number], size = members, size + more
        if batch:
            yield self._part(batch)

    def decrypted(self) -> Iterator[bytes]:
        """The same archive without its encryption, in chunks."""
        self.check()
        members = [member for member in self._zip.infolist() if member.filename != MANIFEST]
        names = {member.filename.removesuffix(self._ending): member.file_size for member in members}
        return _pack(
            self.manifest, ((name, self._read(name, size)) for name, size in names.items()), Keyring()
        )

    def _numbers(self) -> Iterable[int]:
        if PART not in self._zip.namelist():
            return range(1, self.manifest.subjects + 1)
        with _reading(PART):
            return dict.fromkeys(_NUMBERS.validate_json(self._raw(PART)))

    def _part(self, batch: Mapping[int, list[zipfile.ZipInfo]]) -> tuple[int, bytes]:
        files = [(MANIFEST, self._heading), (PART, _NUMBERS.dump_json(list(batch)))]
        with _reading("the file"):
            files += [
                (one.filename, self._raw(one.filename)) for members in batch.values() for one in members
            ]
        return len(batch), b"".join(stored_zip(files))

    def _subject(self, folder: str) -> Subject:
        with _reading(folder):
            text = self._read(f"{folder}/subject.json").removeprefix(BOM_UTF8)
            entry = _SubjectEntry.model_validate_json(text)
            palms = []
            for palm in entry.palms:
                pngs, unknown = (
                    [self._read(f"{folder}/{name}") for name in palm.rois],
                    [None] * len(palm.rois),
                )
                marks = [bytes.fromhex(mark) if mark else None for mark in palm.marks or unknown]
                samples = zip(pngs, marks, palm.created_at or unknown, strict=True)
                palms.append(Palm(palm.hand, [Sample(*sample) for sample in samples]))
        return Subject(entry.model_dump(exclude={"palms"}), palms)

    def _read(self, name: str, limit: int = MAX_MEMBER_BYTES) -> bytes:
        data = self._raw(name + self._ending, limit)
        if data.startswith(SEALED) != self.manifest.encrypted:
            raise ArchiveError(f"Not a palmid export: {name!r} is not encrypted as its manifest says.")
        try:
            return self._keyring.open(data, _label(self._heading, name))
        except SealError as error:
            raise ArchiveError(f"The export {error}.") from None

    def _raw(self, name: str, limit: int = MAX_MEMBER_BYTES) -> bytes:
        with self._zip.open(name) as member:
            data = member.read(limit + 1)
        if len(data) > limit:
            raise ArchiveError(f"Not a palmid export: {name!r} is larger than any of its files can be.")
        return data


@contextmanager
def _reading(part: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:  # Someone may have edited it.
        fault = error.errors(include_input=False)[0]
        where = "".join(f"{step}: " for step in fault["loc"])
        raise ArchiveError(
            f"Not a complete palmid export: {part} is damaged. {where}{fault['msg']}."
        ) from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        RuntimeError,
        ValueError,
    ) as error:
        raise ArchiveError(f"Not a complete palmid export: {part} is missing parts or damaged.") from error
