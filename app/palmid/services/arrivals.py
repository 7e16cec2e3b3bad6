"""One subject of an export, on their way into the gallery."""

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
from palmid.services.admission import Admission
from palmid.services.captures import stored_roi
from palmid.services.context import Context
from palmid.storage import audit, erasures, subjects
from palmid.storage.database import Connection
from palmid.storage.records import Hand, NewPalm, NewSample, NewSubject, Place, Standing, Subject


@dataclass(eq=False)
class _Image:
    name: str
    palm: int  # Its number in the archive.
    hand: Hand | None
    roi: Grey
    png: bytes
    digest: bytes
    mark: bytes
    created_at: datetime | None
    template: bytes = b""

    def sample(self) -> NewSample:
        template = self.template or self.probe().template
        return NewSample(self.digest, self.png, TEMPLATE_VERSION, template, self.mark, self.created_at)

    def probe(self) -> Probe:
        probe = Probe(self.roi)
        self.template = probe.template
        return probe


class Arrival:
    """All is decided twice: first with no lock, and then under it, with the same searches."""

    def __init__(
        self, context: Context, request: ImportRequest, subject: archive.Subject, exported_at: datetime
    ) -> None:
        self._context, self._request, self._exported_at = context, request, exported_at
        self.report = ImportReport()
        self.images = self._read(subject)
        self.subject_id: str = self._details.subject_id if self.images else ""  # Or their newer id here.
        self._subject: Subject | None = None  # Whoever has that id here,
        self._is_here = False  # and whether it is this very subject.
        self._stored: dict[bytes, Place] = {}
        self._places: dict[int, int] = {}  # The palm here that each of the archive's joins.
        self._admissions: dict[object, Admission] = {}

    def run(self) -> None:
        if not self.images:
            return
        try:
            with self._context.recording_refusal("enroll", self._details.subject_id):
                with self._context.database.read() as connection:
                    self._look_up(connection)
                if self._palms():
                    self._admit(None)
                    self.prepare()
                    with self._context.database.write() as connection:
                        self._look_up(connection)
                        self._admit(connection)
                        self.store(self._context, connection, [self])
        except RefusalError as refusal:
            self._leave_out(self._missing(), refusal)
        self._admissions.clear()  # Their probes are large.

    def holder(self, connection: Connection) -> str | None:
        """Who has one of these very images, perhaps under a newer id."""
        if not self.images:
            return None
        subject_id = self._details.subject_id
        if owners := erasures.owners(connection, [image.mark for image in self.images]):
            return min(owners.values(), key=lambda owner: owner != subject_id)
        stored = subjects.digests(connection, subject_id)
        return subject_id if any(image.digest in stored for image in self.images) else None

    def prepare(self) -> None:
        """Make the templates, which takes too long to do under the lock."""
        for image in self._missing():
            image.sample()

    @staticmethod
    def store(context: Context, connection: Connection, arrivals: Sequence["Arrival"]) -> None:
        """A subject who is here already keeps their details, which are newer."""
        for arrival in arrivals:
            arrival._make_room()
        if not (arrivals := [arrival for arrival in arrivals if arrival._missing()]):
            return
        newcomers = [arrival._newcomer() for arrival in arrivals if arrival._subject is None]
        palms = [palm for arrival in arrivals for palm in arrival._new_palms()]
        request = arrivals[0]._request
        how = f"imported{', forced' * request.force}{', erasures undone' * request.undo_erasures}"
        events = [
            context.event(
                "enroll", palm.subject_id, "ok", f"{len(palm.samples)} added to palm {number}, {how}"
            )
            for palm, number in zip(palms, subjects.add(connection, newcomers, palms), strict=True)
        ]
        audit.add(connection, events)
        for arrival in arrivals:
            arrival.report.subjects, arrival.report.added = 1, len(arrival._missing())

    def _read(self, subject: archive.Subject) -> list[_Image]:
        """The subject's distinct images. What is not valid goes into the report."""
        details, images = None, dict[bytes, _Image]()
        for number, palm in enumerate(subject.palms, 1):
            for shot, stored in enumerate(palm.samples, 1):
                name = f"{subject.details['subject_id'][:200]}, palm {number}, image {shot}"
                try:
                    self._details = details = details or ArchivedSubject.model_validate(subject.details)
                    about = ArchivedSample.model_validate(
                        {"hand": palm.hand, "created_at": stored.created_at}
                    )
                    roi = stored_roi(stored.png)
                except (ValidationError, RefusalError) as error:
                    refusal = (
                        error
                        if isinstance(error, RefusalError)
                        else invalid(error.errors(include_input=False))
                    )
                    self.report.leave_out(name, refusal.code, refusal.detail)
                    continue
                pixels = digest(roi)
                mark = stored.mark or erasures.first_mark(details.subject_id, pixels)
                image = _Image(name, number, about.hand, roi, stored.png, pixels, mark, about.created_at)
                images.setdefault(pixels, image)
        return list(images.values())

    def _leave_out(self, images: Sequence[_Image], refusal: RefusalError) -> None:
        for image in images:
            self.report.leave_out(image.name, refusal.code, refusal.detail)
        self.images = [image for image in self.images if image not in images]

    def _look_up(self, connection: Connection) -> None:
        holder, subject_id = self.holder(connection), self._details.subject_id
        if not self._request.undo_erasures:
            erased = erasures.among(connection, [image.mark for image in self.images])
            whole = any(erased.values()) or (
                holder is None and erasures.erased_unmarked(connection, [subject_id], self._exported_at)
            )
            self._leave_out(
                [one for one in self.images if whole or one.mark in erased], enrolment.was_erased()
            )
        self.subject_id, self._is_here = holder or subject_id, bool(holder and self.images)
        self._subject = subjects.find(connection, self.subject_id)
        self._stored = stored = subjects.digests(connection, self.subject_id) if self._subject else {}
        self._places = {one.palm: stored[one.digest].palm_id for one in self.images if one.digest in stored}
        self.report.subjects = int(self._is_here)
        self.report.already_enrolled = len(self.images) - len(self._missing())

    def _missing(self) -> list[_Image]:
        return [image for image in self.images if image.digest not in self._stored]

    def _palms(self) -> dict[int, list[_Image]]:
        palms: dict[int, list[_Image]] = {}
        for image in self._missing():
            palms.setdefault(image.palm, []).append(image)
        return palms

    def _admit(self, locked: Connection | None) -> None:
        """Check each palm as an enrolment, and find which of the subject's palms it joins."""
        # An archive's word covers only its own subjects, and not one who merely has the same id.
        if not self.images or (self._request.force and self._subject is None):
            return
        if (
            self._subject
            and not self._is_here
            and self._closest_palm(locked, self.images, force=True) is None
        ):
            raise RefusalError("palm_mismatch", "Another person has this id: none of the palms is theirs.")
        for number, images in self._palms().items():
            while True:
                try:
                    palm_id = self._closest_palm(locked, images, force=self._request.force and self._is_here)
                    break
                except RefusalError as refusal:
                    if refusal.code != "palm_mismatch" or refusal.image is None:
                        raise
                    self._leave_out([images.pop(refusal.image)], refusal)
            if palm_id is not None:
                self._places.setdefault(number, palm_id)

    def _closest_palm(
        self, locked: Connection | None, images: Sequence[_Image], *, force: bool
    ) -> int | None:
        asked = self.subject_id, force, *images
        if asked not in self._admissions:
            probes = [image.probe() for image in images]
            self._admissions[asked] = Admission(
                self._context, self.subject_id, probes, self._stored, new_palm=True, force=force
            )
        admission = self._admissions[asked]
        return (admission.confirm(locked, self._stored) if locked else admission.placement).palm_id

    def _make_room(self) -> None:
        held = {palm.id: len(palm.samples) for palm in self._subject.palms} if self._subject else {}
        for number, images in self._palms().items():
            place = self._places.get(number, -number)
            if place not in held and len(held) >= enrolment.MAX_PALMS and not self._request.force:
                self._leave_out(images, enrolment.too_many_palms())
                continue
            room = max(MAX_SAMPLES - held.get(place, 0), 0)
            self._leave_out(images[room:], enrolment.palm_full(MAX_SAMPLES))
            held[place] = held.get(place, 0) + len(images[:room])

    def _newcomer(self) -> NewSubject:
        new = self._details
        standing = Standing(tuple(sorted(set(new.groups))), new.suspended, new.valid_until)
        return NewSubject(self.subject_id, new.metadata, standing, new.created_at, new.last_seen)

    def _new_palms(self) -> list[NewPalm]:
        return [
            NewPalm(
                self.subject_id, [one.sample() for one in images], images[0].hand, self._places.get(number)
            )
            for number, images in self._palms().items()
        ]
