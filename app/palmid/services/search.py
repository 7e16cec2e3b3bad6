"""Identification and verification. Only a caller with `explain` is told more than the decision."""

from functools import cache
from typing import TypeVar

import numpy as np

from palmid.capture import accept
from palmid.errors import RefusalError, not_found
from palmid.matching.probe import Probe
from palmid.recognition import answers
from palmid.recognition.gallery import Sample
from palmid.schemas.recognition import (
    Ballot,
    Candidate,
    Decision,
    Identification,
    IdentifyRequest,
    NoMatchReason,
    Presentation,
    Verification,
    VerifyRequest,
)
from palmid.schemas.training import ModelName
from palmid.services.captures import reader_pattern, reading_image
from palmid.services.context import Context
from palmid.storage import lookups

Answer = TypeVar("Answer", Identification, Verification)


def identify(context: Context, request: IdentifyRequest) -> Identification:
    with context.recording_refusal("identify", None):
        frames = _frames(context, None, request)
        result = context.snapshot.recognizer.identify(*frames.values(), top_k=request.top_k)
        found = result.subject_id
        reason = _bar(context, found) if found else "ambiguous" if result.ambiguous else "unknown"
        context.service.failures.record(context.caller, None, matched=not reason)
        _heed_marks(context, frames, reason, marked=result.marked)
    context.record_later("identify", found, _decision(reason), reason)
    answer = Identification(decision=_decision(reason), subject_id=None if reason else found, candidates=[])
    if context.caller.may("explain"):
        _explain(context, answer, result, per_subspace=request.per_subspace)
    else:
        answer.candidates = [
            Candidate(subject_id=candidate.subject_id, votes=candidate.votes)
            for candidate in result.candidates
            if candidate.subject_id == answer.subject_id
        ]
    return _completed(context, answer, found, reason)


def _explain(
    context: Context, answer: Identification, result: answers.Identification, *, per_subspace: bool
) -> None:
    ballots = result.ballots() if per_subspace else []
    seen = {candidate.subject_id for candidate in result.candidates} | {name for name, _ in ballots}
    if context.caller.groups:
        standings = context.snapshot.standings.of(seen)
        seen = {name for name in seen if context.caller.sees(standings[name].groups)}
    model, version = context.snapshot.recognizer.model, context.snapshot.model_version
    answer.candidates = [
        Candidate.model_validate(each) for each in result.candidates if each.subject_id in seen
    ]
    answer.score = answer.candidates[0].score if answer.candidates else None
    answer.threshold = result.threshold
    answer.subspaces, answer.samples_polled = result.subspaces, result.samples_polled
    answer.model = ModelName(version=version, method=model.recipe.method) if model and version else None
    if per_subspace:
        answer.ballots = [
            Ballot(subject_id=name if name in seen else None, distance=far) for name, far in ballots
        ]


def verify(context: Context, request: VerifyRequest) -> Verification:
    recognizer, subject_id = context.snapshot.recognizer, request.subject_id
    with context.recording_refusal("verify", subject_id):
        frames = _frames(context, subject_id, request)
        result, bar = recognizer.verify(subject_id, *frames.values()), _bar(context, subject_id)
        hidden = bar == "not_in_group"  # Whether the palm is theirs is not for this key to learn.
        reason = bar if result and (result.match or hidden) else "unknown"
        if result and result.ambiguous and not hidden:
            reason = "ambiguous"
        context.service.failures.record(context.caller, subject_id, matched=not reason)
        if result is None and context.caller.may("explain"):
            raise not_found("subject")
        # Not from the claimed samples, or a refusal would tell that the id exists.
        marked = recognizer.sees_marks(*frames.values()) if reason else bool(result and result.marked)
        _heed_marks(context, frames, reason, marked=marked)
    if result is None:
        context.record_later("verify", subject_id, "unknown_subject")
        recognizer.verify_against([_nobody()], *frames.values())  # Or speed would tell.
        return Verification(decision="no_match")
    context.record_later("verify", subject_id, _decision(reason), reason)
    answer = Verification(decision=_decision(reason))
    if context.caller.may("explain") and not hidden:
        answer.score, answer.threshold = result.score, result.threshold
    return _completed(context, answer, subject_id, reason)


def _bar(context: Context, subject_id: str) -> NoMatchReason | None:
    return context.caller.bar(context.snapshot.standings.of([subject_id])[subject_id])


def _decision(reason: NoMatchReason | None) -> Decision:
    return "no_match" if reason else "match"


def _completed(
    context: Context, answer: Answer, subject_id: str | None, reason: NoMatchReason | None
) -> Answer:
    if reason and context.caller.may("explain"):
        answer.reason = reason
    elif subject_id and not reason and context.caller.may("read"):
        answer.metadata = lookups.metadata(context.database, subject_id)
    return answer


def _frames(context: Context, subject_id: str | None, request: Presentation) -> dict[int, Probe]:
    """Return the usable frames by their index. With none, the first one's fault is the request's."""
    rois, refusals = {}, []
    for index, image in enumerate(request.frames()):
        try:
            with reading_image(index):
                rois[index] = accept(image, request.kind).roi
        except RefusalError as refusal:
            refusals.append(refusal)
    if not rois:
        raise refusals[0]
    context.service.failures.admit(context.caller, subject_id)  # A capture too poor to judge takes no turn.
    return {index: Probe(roi) for index, roi in rois.items()}


def _heed_marks(
    context: Context, frames: dict[int, Probe], reason: NoMatchReason | None, *, marked: bool
) -> None:
    """Marks that leave a palm readable are only counted. Where they do not, "nobody" would be a guess."""
    if marked:
        # Without `explain`, someone barred must get what a stranger gets.
        decided = reason is None or (reason != "unknown" and context.caller.may("explain"))
        context.service.marked_captures[context.caller.name, "read" if decided else "refused"] += 1
        if not decided:
            raise reader_pattern(min(frames))


@cache
def _nobody() -> Sample:
    return Sample(
        -1,
        -1,
        "",
        None,
        Probe(np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)).template,
    )
