"""Enrolment: all of a request's images join one palm, or none is stored."""

from collections.abc import Collection, Sequence

from palmid.capture import Kind, accept, encode_roi
from palmid.errors import RefusalError
from palmid.matching.probe import Probe
from palmid.matching.template import TEMPLATE_VERSION
from palmid.recognition.enrolment import digest
from palmid.schemas.fields import MAX_SAMPLES
from palmid.schemas.subjects import EnrollRequest, Enrolment
from palmid.services.admission import Admission
from palmid.services.captures import reading_image
from palmid.services.context import Context
from palmid.services.metadata import merged
from palmid.services.subjects import change, id_taken
from palmid.storage import erasures, standings, subjects
from palmid.storage.database import Connection
from palmid.storage.records import NewPalm, NewSample, NewSubject, Place, Standing, Subject

MAX_PALMS = 2


def enrol(context: Context, request: EnrollRequest) -> Enrolment:
    with context.recording_refusal("enroll", request.subject_id):
        if request.new_palm:
            context.caller.require("manage", "new_palm")
        if request.force:
            context.caller.require("admin", "force")
        context.caller.require_groups(request.groups)
        context.service.failures.admit(context.caller, request.subject_id)
        prepared = [_prepare(index, image, request.kind) for index, image in enumerate(request.images)]
        probes, samples = zip(*prepared, strict=True)
        with context.database.read() as connection:
            _, stored = _applicant(context, connection, request, samples)
        admission = Admission(
            context, request.subject_id, probes, stored, new_palm=request.new_palm, force=request.force
        )
        with context.database.write(erasing=request.metadata is not None and bool(stored)) as connection:
            receipt = _store(context, connection, request, admission, samples)
            detail = f"{receipt.added} added to palm {receipt.palm_id}{', forced' * request.force}"
            context.record(connection, "enroll", receipt.subject_id, detail)
    context.service.failures.record(context.caller, None, matched=True)
    return receipt


def _prepare(index: int, image: bytes, kind: Kind) -> tuple[Probe, NewSample]:
    with reading_image(index):
        roi = accept(image, kind).roi
    probe = Probe(roi)
    return probe, NewSample(digest(roi), encode_roi(roi), TEMPLATE_VERSION, probe.template)


def _applicant(
    context: Context, connection: Connection, request: EnrollRequest, samples: Sequence[NewSample]
) -> tuple[Subject | None, dict[bytes, Place]]:
    """The subject and where their images are, unless the request is refused whatever palm it shows."""
    subject = subjects.find(connection, request.subject_id)
    if subject and not context.caller.sees(subject.groups):
        raise id_taken()
    stored = subjects.digests(connection, request.subject_id) if subject else {}
    if request.unless_erased:
        _refuse_erased(connection, request.subject_id, samples, stored)
    return subject, stored


def _store(
    context: Context,
    connection: Connection,
    request: EnrollRequest,
    admission: Admission,
    samples: Sequence[NewSample],
) -> Enrolment:
    subject_id, newcomers = request.subject_id, []
    subject, stored = _applicant(context, connection, request, samples)
    placement = admission.confirm(connection, stored)
    palm_id, new = placement.palm_id, [samples[index] for index in placement.new]
    if subject is None:
        standing = Standing((*(request.groups or context.caller.groups),), valid_until=request.valid_until)
        newcomers.append(NewSubject(subject_id, request.metadata or {}, standing))
    else:
        _check_room(subject, palm_id, len(new), force=request.force)
        _add_details(context, connection, subject, request)
    if new or palm_id is None:
        (palm_id,) = subjects.add(connection, newcomers, [NewPalm(subject_id, new, request.hand, palm_id)])
        stored = subjects.digests(connection, subject_id)
    sample_ids = [stored[sample.digest].sample_id for sample in samples]
    return Enrolment(subject_id=subject_id, palm_id=palm_id, sample_ids=sample_ids, added=len(new))


def _refuse_erased(
    connection: Connection, subject_id: str, samples: Sequence[NewSample], stored: Collection[bytes]
) -> None:
    marks = [erasures.first_mark(subject_id, sample.digest) for sample in samples]
    erased = erasures.among(connection, marks)
    if not stored and any(erased.values()):
        raise was_erased()
    for index, (mark, sample) in enumerate(zip(marks, samples, strict=True)):
        if mark in erased and sample.digest not in stored:
            raise was_erased(index)


def _add_details(context: Context, connection: Connection, subject: Subject, request: EnrollRequest) -> None:
    """Enrolling takes no field and no group away from a subject."""
    old = subject.standing
    new = Standing(
        tuple(sorted({*old.groups, *request.groups})), old.suspended, request.valid_until or old.valid_until
    )
    metadata = merged(subject.metadata, request.metadata or {})
    changed = {name: value for name, value in new._asdict().items() if value != getattr(old, name)}
    if metadata:
        changed["metadata"] = metadata
    if changed:
        context.caller.require("manage", f"Changing a subject's {' and '.join(changed)}")
        change(context, connection, subject, changed)
    standings.restart_count(connection, [subject.subject_id])


def _check_room(subject: Subject, palm_id: int | None, new: int, *, force: bool) -> None:
    if palm_id is None and len(subject.palms) >= MAX_PALMS and not force:
        raise too_many_palms()
    held = sum(len(palm.samples) for palm in subject.palms if palm.id == palm_id)
    if held + new > MAX_SAMPLES:
        raise palm_full(held)


def too_many_palms() -> RefusalError:
    return RefusalError("too_many_palms", "This subject has two palms already. Check the subject id.")


def palm_full(held: int) -> RefusalError:
    detail = f"A palm holds at most {MAX_SAMPLES} samples, and this one has {held}. Delete some first."
    return RefusalError("palm_full", detail)


def was_erased(image: int | None = None) -> RefusalError:
    return RefusalError(
        "erased", "It was erased here. An admin can bring it back: --undo-erasures.", image=image
    )
