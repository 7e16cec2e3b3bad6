"""Identification and verification. Only a caller with `explain` is told more than the decision."""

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
    Verification,
    VerifyRequest,
)
from palmid.schemas.training import ModelName
from palmid.services.captures import reading_image
from palmid.services.context import Context


def identify(context: Context, request: IdentifyRequest) -> Identification:
    with context.recording_refusal("identify", None):
        probe = _probe(context, None, request.image, request.kind)
    result = context.snapshot.recognizer.identify(probe, request.top_k)
    matched = result.subject_id is not None
    context.service.failures.record(context.caller, None, matched=matched)
    context.record_later("identify", result.subject_id, decision(matched))
    if context.caller.may("explain"):
        return _explained(context, result, per_subspace=request.per_subspace)
    named = [
        Candidate(subject_id=candidate.subject_id, votes=candidate.votes)
        for candidate in result.candidates
        if candidate.subject_id == result.subject_id
    ]
    return Identification(decision=decision(matched), subject_id=result.subject_id, candidates=named)


def _explained(context: Context, result: answers.Identification, *, per_subspace: bool) -> Identification:
    model, version = context.snapshot.recognizer.model, context.snapshot.model_version
    answer = Identification(
        decision=decision(result.subject_id is not None),
        subject_id=result.subject_id,
        score=result.score,
        threshold=result.threshold,
        candidates=[Candidate.model_validate(candidate) for candidate in result.candidates],
        subspaces=result.subspaces,
        samples_polled=result.samples_polled,
        model=ModelName(version=version, method=model.recipe.method) if model and version else None,
    )
    if per_subspace:
        answer.ballots = [Ballot(subject_id=name, distance=distance) for name, distance in result.ballots()]
    return answer


def verify(context: Context, request: VerifyRequest) -> Verification:
    recognizer, subject_id = context.snapshot.recognizer, request.subject_id
    with context.recording_refusal("verify", subject_id):
        probe = _probe(context, subject_id, request.image, request.kind)
    result = recognizer.verify(probe, subject_id)
    matched = result is not None and result.match
    context.service.failures.record(context.caller, subject_id, matched=matched)
    context.record_later("verify", subject_id, decision(matched) if result else "unknown_subject")
    if context.caller.may("explain"):
        if result is None:
            raise not_found("subject")
        return Verification(decision=decision(matched), score=result.score, threshold=result.threshold)
    if result is None:
        recognizer.compare(probe, [Sample(0, 0, subject_id, None, probe.template)])  # Or speed would tell.
    return Verification(decision=decision(matched))


def decision(matched: bool) -> Decision:
    return "match" if matched else "no_match"


def _probe(context: Context, subject_id: str | None, image: bytes, kind: Kind) -> Probe:
    context.service.failures.admit(context.caller, subject_id)
    with reading_image():
        return Probe(accept(image, kind).roi)
