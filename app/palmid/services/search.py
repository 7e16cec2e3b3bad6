"""Identification and verification."""

from typing import Literal

from palmid.capture import Kind, accept
from palmid.errors import not_found
from palmid.matching.probe import Probe
from palmid.recognition.answers import Identification, Verification
from palmid.recognition.gallery import Sample
from palmid.services.captures import reading_image
from palmid.services.context import Context

Decision = Literal["match", "no_match"]


def identify(context: Context, image: bytes, kind: Kind, top_k: int) -> Identification:
    with context.recording_refusal("identify", None):
        probe = _probe(context, None, image, kind)
    result = context.snapshot.recognizer.identify(probe, top_k)
    matched = result.subject_id is not None
    context.service.failures.record(context.caller, None, matched=matched)
    context.record_later("identify", result.subject_id, decision(matched))
    return result


def verify(context: Context, subject_id: str, image: bytes, kind: Kind) -> Verification | None:
    """None means an unknown subject, which only a caller with `explain` is told."""
    recognizer = context.snapshot.recognizer
    with context.recording_refusal("verify", subject_id):
        probe = _probe(context, subject_id, image, kind)
    result = recognizer.verify(probe, subject_id)
    matched = result is not None and result.match
    context.service.failures.record(context.caller, subject_id, matched=matched)
    context.record_later("verify", subject_id, decision(matched) if result else "unknown_subject")
    if result is None:
        if context.caller.may("explain"):
            raise not_found("subject")
        recognizer.compare(probe, [Sample(0, 0, subject_id, None, probe.template)])  # Or speed would tell.
    return result


def decision(matched: bool) -> Decision:
    return "match" if matched else "no_match"


def _probe(context: Context, subject_id: str | None, image: bytes, kind: Kind) -> Probe:
    context.service.failures.admit(context.caller, subject_id)
    with reading_image():
        return Probe(accept(image, kind).roi)
