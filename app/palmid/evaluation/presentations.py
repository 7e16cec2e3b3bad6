"""Presenting captures to both sites. All that is asked of one capture is asked together, of one probe."""

import pickle
import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import lru_cache

from palmid.arrays import Grey
from palmid.evaluation import trials
from palmid.evaluation.protocol import Accepted, Plan, Reading, Split, Track, accepted
from palmid.evaluation.results import Attempt
from palmid.evaluation.site import TOP_K, Search, Site
from palmid.evaluation.workers import gather, shares
from palmid.matching.probe import Probe
from palmid.recognition import recognizer

SHARE = 400  # Captures in one job. More make the vote cheaper, and leave cores idle for longer at the end.
TIMED_EVERY = 25  # These searches are made just as the service makes them, and timed.


@dataclass
class Presentation:
    """A capture, what is asked of it, and the answers."""

    reading: Reading
    is_probe: bool  # Among all palms.
    is_stranger: bool  # Among two in three.
    claims: Sequence[str]  # The palms to verify it against.
    ranked: Search | None = None  # Among all palms.
    held_out: Search | None = None
    verified: list[Attempt] = field(default_factory=list)


def present(
    readings: Sequence[Reading],
    split: Split,
    held_out: Split,
    sites: tuple[Site, Site],
    plan: Plan,
    pool: Executor,
    track: Track,
) -> list[Presentation]:
    probes, strangers = set(split.probes), set(held_out.strangers)
    false = trials.impostor_claims(
        accepted(split.probes), sites[0].enrolled(), plan.impostor_pairs, plan.recipe.seed
    )
    claims = {reading: [reading.shot.palm, *false[reading]] for reading in split.probes}
    asked = [
        Presentation(reading, reading in probes, reading in strangers, claims.get(reading, ()))
        for reading in readings
        if reading in probes or reading in strangers
    ]
    packed = pickle.dumps(sites)
    jobs = [pool.submit(_answer, packed, share) for share in shares(asked, SHARE)]
    answered = gather(jobs, track, "Searching and verifying")
    _unpacked.cache_clear()
    return answered


@lru_cache(1)
def _unpacked(sites: bytes) -> tuple[Site, Site]:
    recognizer.warm_up()  # Compiling is no part of the times.
    full, partial = pickle.loads(sites)
    return full, partial


def _answer(sites: bytes, share: Sequence[Presentation]) -> list[Presentation]:
    full, partial = _unpacked(sites)
    known, strangers = ([one for one in share if one.is_stranger == kind] for kind in (False, True))
    timed = {one.reading for one in known[::TIMED_EVERY] + strangers[::TIMED_EVERY]}

    def rois(some: Iterable[Presentation], besides: Collection[Reading] = ()) -> list[Grey]:
        return [capture.roi for capture in accepted(one.reading for one in some) if capture not in besides]

    full = full.expecting(rois(one for one in share if one.is_probe))
    # A palm that gets no name is tried mirrored too.
    partial = partial.expecting(rois(share, timed) + [roi[:, ::-1] for roi in rois(strangers, timed)])
    for one in share:
        start = time.perf_counter()
        probe = Probe(one.reading.roi) if isinstance(one.reading, Accepted) else None
        one.held_out = partial.search(one.reading, TOP_K if one.reading in timed else 1, probe)
        if probe and one.reading in timed:
            one.held_out = replace(one.held_out, seconds=time.perf_counter() - start)
        if one.is_probe:
            one.ranked = full.search(one.reading, 1, probe)
            if one.ranked.rank is None:  # Listing costs more than searching, and seldom matters.
                one.ranked = full.search(one.reading, trials.DEEPEST_RANK, probe)
        for palm in one.claims:
            answer = full.recognizer.verify(palm, probe) if probe else None
            one.verified.append(trials.claimed(one.reading, palm, answer))
    return list(share)
