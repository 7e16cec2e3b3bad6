"""Importing an export. Its ROIs are stored as they are: each was cut and judged when it was enrolled."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from palmid.arrays import Grey
from palmid.errors import RefusalError
from palmid.files import archive
from palmid.matching.probe import Probe
from palmid.matching.template import TEMPLATE_VERSION
from palmid.recognition.enrolment import digest
from palmid.schemas.fields import MAX_SAMPLES
from palmid.schemas.problems import invalid
from palmid.schemas.transfer import ArchivedSample, ArchivedSubject, ImportReport, ImportRequest
from palmid.services import enrolment
from palmid.services.captures import stored_roi
from palmid.services.context import Context
from palmid.storage import erasures, standings, subjects
from palmid.storage.database import Connection
from palmid.storage.records import Hand, NewSample, Standing, Subject


@dataclass(eq=False)
class _Image:
    name: str
    palm: int  # Its number in the archive.
    hand: Hand | None
    roi: Grey
    sample: NewSample
    mark: bytes


def load(context: Context, request: ImportRequest) -> ImportReport:
    """Each subject is stored in a transaction of their own, once the whole archive has been read."""
    context.caller.require("manage", "Importing")
    context.caller.require_whole_site("Importing")
    if request.force or request.undo_erasures:
        context.caller.require("admin", "force" if request.force else "undo_erasures")
    report = ImportReport()
    with archive.Archive(io.BytesIO(request.archive), context.database.keyring) as source:
        if request.check_only:
            return ImportReport(subjects=sum(_is_here(context, subject) for subject in source))
        for _ in source:
            pass
        for subject in source:
            report.include(_Arrival(context, request, subject, source.manifest.created_at).run())
    return report


def _is_here(context: Context, subject: archive.Subject) -> bool:
    _, images = _read(subject, ImportReport(), templates=False)
    with context.database.read() as connection:
        return _holder(connection, subject.details["subject_id"], images) is not None if images else False


def _read(
    subject: archive.Subject, report: ImportReport, *, templates: bool = True
) -> tuple[ArchivedSubject | None, list[_Image]]:
    """The subject's details and distinct images. What is not valid goes into the report."""
    details, images = None, dict[bytes, _Image]()
    for number, palm in enumerate(subject.palms, 1):
        for shot, stored in enumerate(palm.samples, 1):
            name = f"{subject.details['subject_id'][:200]}, palm {number}, image {shot}"
            try:
                details = details or ArchivedSubject.model_validate(subject.details)
                about = ArchivedSample.model_validate({"hand": palm.hand, "created_at": stored.created_at})
                roi = stored_roi(stored.png)
            except (ValidationError, RefusalError) as error:
                refusal = (
                    error if isinstance(error, RefusalError) else invalid(error.errors(include_input=False))
                )
                report.leave_out(name, refusal.code, refusal.detail)
                continue
            template = Probe(roi).template if templates else b""
            sample = NewSample(
                digest(roi), stored.png, TEMPLATE_VERSION, template, created_at=about.created_at
            )
            mark = stored.mark or erasures.first_mark(details.subject_id, sample.digest)
            images.setdefault(sample.digest, _Image(name, number, about.hand, roi, sample, mark))
    return details, list(images.values())


def _holder(connection: Connection, subject_id: str, images: Sequence[_Image]) -> str | None:
    """Who has one of these very images, perhaps under a newer id."""
    if owners := erasures.owners(connection, [image.mark for image in images]):
        return min(owners.values(), key=lambda owner: owner != subject_id)
    stored = subjects.digests(connection, subject_id)
    return subject_id if any(image.sample.digest in stored for image in images) else None


class _Arrival:
    """One subject of an archive. The checks see only what is committed, so all come before any write."""

    def __init__(
        self, context: Context, request: ImportRequest, subject: archive.Subject, exported_at: datetime
    ) -> None:
        self._context, self._request, self._exported_at = context, request, exported_at
        self._report = ImportReport()
        self._details, self._images = _read(subject, self._report)

    def run(self) -> ImportReport:
        if self._details is None:
            return self._report
        try:
            with (
                self._context.recording_refusal("enroll", self._details.subject_id),
                self._context.database.write() as connection,
            ):
                self._store(connection, self._details)
        except RefusalError as refusal:
            self._leave_out(self._images, refusal)
        return self._report

    def _leave_out(self, images: Sequence[_Image], refusal: RefusalError) -> None:
        for image in images:
            self._report.leave_out(image.name, refusal.code, refusal.detail)
        self._images = [image for image in self._images if image not in images]

    def _store(self, connection: Connection, details: ArchivedSubject) -> None:
        holder = _holder(connection, details.subject_id, self._images)
        if not self._request.undo_erasures:
            erased = erasures.among(connection, [image.mark for image in self._images])
            whole = any(erased.values()) or (
                holder is None and erasures.erased_unmarked(connection, details.subject_id, self._exported_at)
            )
            gone = [one for one in self._images if whole or one.mark in erased]
            self._leave_out(gone, enrolment.was_erased())
        if not self._images:
            return
        subject_id = holder or details.subject_id
        subject = subjects.find(connection, subject_id)
        stored = subjects.digests(connection, subject_id)
        places = {
            one.palm: stored[one.sample.digest].palm_id for one in self._images if one.sample.digest in stored
        }
        present = len(self._images)
        self._images = [one for one in self._images if one.sample.digest not in stored]
        self._report.already_enrolled = present - len(self._images)
        self._report.subjects = int(holder is not None)
        if subject and not holder:
            self._require_same_person(subject_id)
        # An archive's word covers only its own subjects, and not one who merely has the same id.
        if not (self._request.force and subject is None):
            places |= self._admit(subject_id, places, trusted=self._request.force and holder is not None)
        self._make_room(subject, places)
        if self._images:
            self._write(connection, subject_id, None if subject else details, places)

    def _palms(self) -> dict[int, list[_Image]]:
        palms: dict[int, list[_Image]] = {}
        for image in self._images:
            palms.setdefault(image.palm, []).append(image)
        return palms

    def _closest_palm(self, subject_id: str, probes: Sequence[Probe], *, force: bool) -> int | None:
        return enrolment.find_place(self._context, subject_id, probes, {}, new_palm=True, force=force).palm_id

    def _require_same_person(self, subject_id: str) -> None:
        probes = [Probe(image.roi) for image in self._images]
        if self._closest_palm(subject_id, probes, force=True) is None:
            raise RefusalError("palm_mismatch", "Another person has this id: none of the palms is theirs.")

    def _admit(self, subject_id: str, known: dict[int, int], *, trusted: bool) -> dict[int, int]:
        """Check each palm as an enrolment. Say which of the subject's palms those not `known` join."""
        places = {}
        for number, images in self._palms().items():
            probes = [Probe(image.roi) for image in images]
            while True:
                try:
                    palm_id = self._closest_palm(subject_id, probes, force=trusted)
                    break
                except RefusalError as refusal:
                    if refusal.code != "palm_mismatch" or refusal.image is None:
                        raise
                    self._leave_out([images.pop(refusal.image)], refusal)
                    del probes[refusal.image]
            if palm_id is not None and number not in known:
                places[number] = palm_id
        return places

    def _make_room(self, subject: Subject | None, places: dict[int, int]) -> None:
        held = {palm.id: len(palm.samples) for palm in subject.palms} if subject else {}
        for number, images in self._palms().items():
            place = places.get(number, -number)
            if place not in held and len(held) >= enrolment.MAX_PALMS and not self._request.force:
                self._leave_out(images, enrolment.too_many_palms())
                continue
            room = max(MAX_SAMPLES - held.get(place, 0), 0)
            self._leave_out(images[room:], enrolment.palm_full(MAX_SAMPLES))
            held[place] = held.get(place, 0) + len(images[:room])

    def _write(
        self, connection: Connection, subject_id: str, new: ArchivedSubject | None, places: dict[int, int]
    ) -> None:
        """A subject who is here already keeps their details, which are newer."""
        if new:
            subjects.add(connection, subject_id, new.metadata, new.created_at)
            standing = Standing(tuple(sorted(set(new.groups))), new.suspended, new.valid_until)
            if standing != Standing():
                standings.change(connection, subject_id, standing)
            if new.last_seen:
                standings.note_seen(connection, {subject_id: new.last_seen})
        how = f"imported{', forced' * self._request.force}{', erasures undone' * self._request.undo_erasures}"
        for number, images in self._palms().items():
            palm_id = places.get(number) or subjects.add_palm(connection, subject_id, images[0].hand)
            subjects.add_samples(connection, palm_id, [one.sample._replace(mark=one.mark) for one in images])
            self._context.record(
                connection, "enroll", subject_id, f"{len(images)} added to palm {palm_id}, {how}"
            )
        self._report.subjects, self._report.added = 1, len(self._images)
