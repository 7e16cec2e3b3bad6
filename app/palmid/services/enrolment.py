"""Enrolment: all of a request's images join one palm, or none is stored."""

from collections.abc import Collection, Mapping, Sequence

from palmid.capture import Kind, accept, encode_roi
from palmid.errors import RefusalError
from palmid.matching.probe import Probe
from palmid.matching.template import TEMPLATE_VERSION
from palmid.recognition.admission import (
    DuplicatePalmError,
    PalmMismatchError,
    ReaderPatternError,
    duplicates_of,
)
from palmid.recognition.enrolment import Placement, digest, place
from palmid.schemas.fields import MAX_SAMPLES
from palmid.schemas.subjects import EnrollRequest, Enrolment
from palmid.services.captures import reader_pattern, reading_image
from palmid.services.context import Context
from palmid.services.metadata import merged
from palmid.services.subjects import change, id_taken, set_standing
from palmid.storage import erasures, standings, subjects
from palmid.storage.database import Connection
from palmid.storage.records import NewSample, Standing, Subject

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
        gallery = context.snapshot.recognizer.gallery
        replaces = request.metadata is not None and bool(gallery.of_subject(request.subject_id))
        with context.database.write(erasing=replaces) as connection:
            receipt = _store(context, connection, request, probes, samples)
            detail = f"{receipt.added} added to palm {receipt.palm_id}{', forced' * request.force}"
            context.record(connection, "enroll", receipt.subject_id, detail)
    context.service.failures.record(context.caller, None, matched=True)
    return receipt


def _prepare(index: int, image: bytes, kind: Kind) -> tuple[Probe, NewSample]:
    with reading_image(index):
        roi = accept(image, kind).roi
    probe = Probe(roi)
    return probe, NewSample(digest(roi), encode_roi(roi), TEMPLATE_VERSION, probe.template)


def _store(
    context: Context,
    connection: Connection,
    request: EnrollRequest,
    probes: Sequence[Probe],
    samples: Sequence[NewSample],
) -> Enrolment:
    subject_id = request.subject_id
    subject = subjects.find(connection, subject_id)
    if subject and not context.caller.sees(subject.groups):
        raise id_taken()
    stored = subjects.digests(connection, subject_id)
    if request.unless_erased:
        _refuse_erased(connection, subject_id, samples, stored)
    held = {each: where.palm_id for each, where in stored.items()}
    placement = find_place(context, subject_id, probes, held, new_palm=request.new_palm, force=request.force)
    palm_id, new = placement.palm_id, [samples[index] for index in placement.new]

    if subject is None:
        subjects.add(connection, subject_id, request.metadata or {})
        standing = Standing((*(request.groups or context.caller.groups),), valid_until=request.valid_until)
        set_standing(context, connection, subject_id, Standing(), standing)
    else:
        _check_room(subject, palm_id, len(new), force=request.force)
        _add_details(context, connection, subject, request)
    if palm_id is None:
        palm_id = subjects.add_palm(connection, subject_id, request.hand)
    if new:
        subjects.add_samples(connection, palm_id, new)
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


def find_place(
    context: Context,
    subject_id: str,
    probes: Sequence[Probe],
    held: Mapping[bytes, int],
    *,
    new_palm: bool,
    force: bool,
) -> Placement:
    # Under the write lock this snapshot stays the newest, so of two racing enrolments one sees the other.
    snapshot = context.service.replica.current()
    recognizer = snapshot.recognizer

    def sees(owner: str) -> bool:
        return context.caller.sees(snapshot.standings.of([owner])[owner].groups)

    try:
        placement = place(recognizer, subject_id, probes, held, new_palm=new_palm, force=force)
        if force and placement.new and context.caller.groups:
            # A forced twin would shut out somebody whom this key may not change.
            for image, owner, _ in duplicates_of(recognizer, subject_id, probes):
                if not sees(owner):
                    raise DuplicatePalmError(image, owner)
        return placement
    except PalmMismatchError as error:
        if error.image is None:  # A failed verification in all but name.
            context.service.failures.record(context.caller, subject_id, matched=False)
        raise RefusalError("palm_mismatch", error.detail, image=error.image) from None
    except ReaderPatternError as error:
        context.service.marked_captures[context.caller.name, "refused"] += 1
        if error.claimed:
            context.service.failures.record(context.caller, subject_id, matched=False)
        raise reader_pattern(error.image) from None
    except DuplicatePalmError as error:
        known = context.caller.may("read") and sees(error.subject_id)
        owner = f"the subject '{error.subject_id}'" if known else "another subject"
        admin = "an admin without groups" if force else "an admin"
        detail = (
            f"This palm is already enrolled for {owner}. If that is a mistake, {admin} can send force=true."
        )
        raise RefusalError(
            "duplicate_palm", detail, image=error.image, subject_id=error.subject_id if known else None
        ) from None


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
