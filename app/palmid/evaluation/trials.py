"""From a site's answers to its identification and verification figures."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np

from palmid.evaluation.metrics import Rate, at_false_positives, cumulative_matches, equal_error
from palmid.evaluation.protocol import Accepted, Plan, Reading, Refused
from palmid.evaluation.results import (
    Attempt,
    ClosedSet,
    Mistake,
    OpenSet,
    Verifications,
    genuine_scores,
    scores,
)
from palmid.evaluation.site import Search, Site
from palmid.recognition.answers import Verification

DEEPEST_RANK = 20  # The most candidates that an answer lists.
WORST = 12  # Mistakes listed of each kind.


def closed_set(site: Site, searches: Sequence[Search]) -> ClosedSet:
    return ClosedSet(
        attempts=[_searched(search) for search in searches],
        cmc=cumulative_matches((search.rank for search in searches), DEEPEST_RANK),
        named_wrongly=Rate.of(search.named_wrongly for search in searches),
        enrolments_refused=Rate.of(palm in site.refusals for palm in site.palms),
        refusals=site.refusals,
    )


def open_set(site: Site, known: Sequence[Search], strangers: Sequence[Search], plan: Plan) -> OpenSet:
    own, others = ([_searched(search) for search in searches] for searches in (known, strangers))
    genuine, impostor = genuine_scores(own), scores(others)
    return OpenSet(
        own=own,
        others=others,
        palms=len(site.palms),
        target_fpir=100 * plan.policy.fpir,
        fnir=Rate.of(search.named != search.palm for search in known),
        fpir=Rate.of(search.named is not None for search in strangers),
        named_wrongly=Rate.of(search.named_wrongly for search in known),
        at_fpir_percent=plan.at_fpir,
        at_fpir=at_false_positives(plan.at_fpir, genuine, impostor) if known and strangers else None,
    )


def verifications(claims: Sequence[Sequence[Attempt]], plan: Plan) -> Verifications:
    """Each probe has claimed its own palm, and then perhaps other palms."""
    own, others = [true for true, *_ in claims], [attempt for _, *false in claims for attempt in false]
    eer, at_eer = equal_error(scores(own), scores(others)) if others else (None, None)
    return Verifications(
        own=own,
        others=others,
        target_fmr=100 * plan.policy.fmr,
        fnmr=Rate.of(not attempt.accepted for attempt in own),
        fmr=Rate.of(attempt.accepted for attempt in others),
        eer=eer,
        at_eer=at_eer,
    )


def _searched(search: Search) -> Attempt:
    if not search.candidates:
        return _attempt(search.reading, None, None, None, accepted=False)
    first = search.candidates[0].subject_id
    return _attempt(search.reading, first, search.score, search.threshold, accepted=search.named is not None)


def claimed(reading: Reading, palm: str, answer: Verification | None) -> Attempt:
    if answer is None:
        return _attempt(reading, palm, None, None, accepted=False)
    return _attempt(reading, palm, answer.score, answer.threshold, accepted=answer.match)


def _attempt(
    reading: Reading, candidate: str | None, score: float | None, threshold: float | None, *, accepted: bool
) -> Attempt:
    refusal = reading.reason if isinstance(reading, Refused) else None
    return Attempt(reading.shot.name, reading.shot.palm, candidate, score, threshold, accepted, refusal)


def impostor_claims(
    probes: Sequence[Accepted], palms: Sequence[str], most: int, seed: int
) -> defaultdict[Reading, list[str]]:
    """Draw up to `most` distinct pairs of a probe and a palm that is not its own."""
    pairs = len(probes) * len(palms)
    drawn = np.random.default_rng(seed).choice(pairs, min(pairs, most + len(probes)), replace=False)
    candidates = [(probes[pair // len(palms)], palms[pair % len(palms)]) for pair in drawn]
    claims: defaultdict[Reading, list[str]] = defaultdict(list)
    for probe, palm in [(probe, palm) for probe, palm in candidates if probe.shot.palm != palm][:most]:
        claims[probe].append(palm)
    return claims


def worst_errors(known: Sequence[Search], strangers: Sequence[Search]) -> list[Mistake]:
    """Return the surest wrong names, then the misses with the lowest scores, leaving out refusals."""
    wrong = sorted((search for search in known if search.named_wrongly), key=lambda search: -search.score)
    named = sorted((search for search in strangers if search.named), key=lambda search: -search.score)
    unnamed = [search for search in known if search.named is None and isinstance(search.reading, Accepted)]
    missed = sorted(unnamed, key=lambda search: (search.rank == 1, search.score))
    false_names = _mistakes("named_wrongly", wrong) + _mistakes("stranger_named", named)
    return false_names + _mistakes("missed", missed)


def _mistakes(
    kind: Literal["named_wrongly", "stranger_named", "missed"], searches: list[Search]
) -> list[Mistake]:
    distinct = {search.reading: search for search in searches}  # A probe may fail in both galleries.
    return [
        Mistake(
            kind=kind,
            probe=search.reading.shot.name,
            palm=search.palm,
            nearest=search.candidates[0].subject_id if search.candidates else None,
            score=search.score if search.candidates else None,
            threshold=search.threshold,
        )
        for search in list(distinct.values())[:WORST]
    ]
