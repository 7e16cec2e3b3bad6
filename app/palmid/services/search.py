"""Identification and verification. Only a caller with `explain` is told more than the decision."""

from typing import TypeVar

from palmid.capture import Kind, accept
from palmid.errors import not_found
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
    Verification,
    VerifyRequest,
)
from palmid.schemas.training import ModelName
from palmid.services.captures import reading_image
from palmid.services.context import Context
from palmid.storage import subjects

Answer = TypeVar("Answer", Identification, Verification)


def identify(context: Context, request: IdentifyRequest) -> Identification:
    with context.recording_refusal("identify", None):
        probe = _probe(context, None, request.image, request.kind)
    result = context.snapshot.recognizer.identify(probe, request.top_k)
    found = result.subject_id
    reason = (
        _bar(context, found)
        if found
        else "ambiguous"
        if (result.score or 0) >= result.threshold
        else "unknown"
    )
    context.service.failures.record(context.caller, None, matched=not reason)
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
        probe = _probe(context, subject_id, request.image, request.kind)
    result, bar = recognizer.verify(probe, subject_id), _bar(context, subject_id)
    hidden = bar == "not_in_group"  # Whether the palm is theirs is not for this key to learn.
    reason = bar if result and (result.match or hidden) else "unknown"
    context.service.failures.record(context.caller, subject_id, matched=not reason)
    if result is None:
        context.record_later("verify", subject_id, "unknown_subject")
        if context.caller.may("explain"):
            raise not_found("subject")
        recognizer.compare(probe, [Sample(0, 0, subject_id, None, probe.template)])  # Or speed would tell.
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
        with context.database.connect() as connection:
            answer.metadata = subjects.metadata(connection, subject_id)
    return answer


def _probe(context: Context, subject_id: str | None, image: bytes, kind: Kind) -> Probe:
    with reading_image():
        roi = accept(image, kind).roi
    context.service.failures.admit(context.caller, subject_id)  # A capture too poor to judge takes no turn.
    return Probe(roi)
