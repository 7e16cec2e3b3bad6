"""Enrolment: all of a request's images join one palm, or none is stored."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from palmid.capture import Kind, accept, encode_roi
from palmid.errors import RefusalError
from palmid.matching.probe import Probe
from palmid.matching.template import TEMPLATE_VERSION
from palmid.recognition.admission import DuplicatePalmError, PalmMismatchError, admit
from palmid.services.captures import reading_image
from palmid.services.context import Context
from palmid.storage import subjects
from palmid.storage.database import Connection
from palmid.storage.records import Hand, NewSample, Subject

MAX_PALMS = 2
MAX_SAMPLES = 20  # Of one palm, and so also in one request: any palm can be sent again as a whole.


@dataclass(frozen=True)
class Application:
    subject_id: str
    images: Sequence[bytes]
    kind: Kind
    hand: Hand | None
    metadata: dict[str, Any] | None
    new_palm: bool
    force: bool


@dataclass(frozen=True)
class Receipt:
    subject_id: str
    palm_id: int
    sample_ids: list[int]
    added: int


def enrol(context: Context, application: Application) -> Receipt:
    with context.recording_refusal("enroll", application.subject_id):
        if application.new_palm:
            context.caller.require("manage", "new_palm")
        if application.force:
            context.caller.require("admin", "force")
        context.service.failures.admit(context.caller, application.subject_id)
        prepared = [
            _prepare(index, image, application.kind) for index, image in enumerate(application.images)
        ]
        probes, samples = zip(*prepared, strict=True)
        gallery = context.snapshot.recognizer.gallery
        replaces = application.metadata is not None and bool(gallery.of_subject(application.subject_id))
        with context.database.write(erasing=replaces) as connection:
            receipt = _store(context, connection, application, probes, samples)
            detail = f"{receipt.added} added to palm {receipt.palm_id}{', forced' * application.force}"
            context.record(connection, "enroll", receipt.subject_id, detail)
    context.service.failures.record(context.caller, None, matched=True)
    return receipt


def _prepare(index: int, image: bytes, kind: Kind) -> tuple[Probe, NewSample]:
    with reading_image(index):
        roi = accept(image, kind).roi
    probe = Probe(roi)
    digest = hashlib.sha256(roi.tobytes()).digest()
    return probe, NewSample(digest, encode_roi(roi), TEMPLATE_VERSION, probe.template)


def _store(
    context: Context,
    connection: Connection,
    application: Application,
    probes: Sequence[Probe],
    samples: Sequence[NewSample],
) -> Receipt:
    subject_id = application.subject_id
    subject = subjects.find(connection, subject_id)
    stored = subjects.digests(connection, subject_id)
    new = {sample.digest: sample for sample in samples if sample.digest not in stored}
    palm_id = _admit(context, application, probes) if new else stored[samples[0].digest].palm_id

    if subject is None:
        subjects.add(connection, subject_id, application.metadata or {})
    else:
        _check_room(subject, palm_id, len(new), force=application.force)
        if application.metadata not in (None, subject.metadata):
            context.caller.require("manage", "Changing a subject's metadata")
            subjects.set_metadata(connection, subject_id, application.metadata or {})
            context.record(connection, "update_subject", subject_id)
    if palm_id is None:
        palm_id = subjects.add_palm(connection, subject_id, application.hand)
    if new:
        subjects.add_samples(connection, palm_id, list(new.values()))
        stored = subjects.digests(connection, subject_id)
    return Receipt(subject_id, palm_id, [stored[sample.digest].sample_id for sample in samples], len(new))


def _admit(context: Context, application: Application, probes: Sequence[Probe]) -> int | None:
    # Under the write lock this snapshot stays the newest, so of two racing enrolments one sees the other.
    recognizer = context.service.replica.current().recognizer
    try:
        return admit(
            recognizer, application.subject_id, probes, new_palm=application.new_palm, force=application.force
        )
    except PalmMismatchError as error:
        if error.image is None:  # A failed verification in all but name.
            context.service.failures.record(context.caller, application.subject_id, matched=False)
        raise RefusalError("palm_mismatch", error.detail, image=error.image) from None
    except DuplicatePalmError as error:
        owner = f"the subject '{error.subject_id}'" if context.caller.may("manage") else "another subject"
        detail = (
            f"This palm is already enrolled for {owner}. If that is a mistake, an admin can send force=true."
        )
        raise RefusalError("duplicate_palm", detail, image=error.image) from None


def _check_room(subject: Subject, palm_id: int | None, new: int, *, force: bool) -> None:
    if palm_id is None and len(subject.palms) >= MAX_PALMS and not force:
        raise RefusalError("too_many_palms", "This subject has two palms already. Check the subject id.")
    held = sum(len(palm.samples) for palm in subject.palms if palm.id == palm_id)
    if held + new > MAX_SAMPLES:
        detail = f"A palm holds at most {MAX_SAMPLES} samples, and this one has {held}. Delete some first."
        raise RefusalError("palm_full", detail)
