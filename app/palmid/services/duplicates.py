"""The report of subjects whose palms match each other. Neither of such a pair is recognised."""

import time
from collections.abc import Iterator

from palmid.capture import decode_roi
from palmid.matching.probe import Probe
from palmid.recognition.duplicates import DuplicateSearch
from palmid.schemas.subjects import Duplicate, DuplicatePage, DuplicateQuery
from palmid.services.context import Context
from palmid.storage import samples, subjects
from palmid.storage.records import Subject

PAGE_SECONDS = 10  # Each sample costs a search, so a large gallery takes many pages.
BATCH = 100


def page(context: Context, query: DuplicateQuery) -> DuplicatePage:
    deadline, found = time.monotonic() + PAGE_SECONDS, list[Duplicate]()
    following = last = None
    for subject in _subjects(context, query.cursor):
        if last and (len(found) >= query.limit or time.monotonic() > deadline):
            following = last
            break
        found += _pairs(context, subject)
        last = subject.subject_id
    context.record_later("find_duplicates", None, detail=f"{len(found)} found")
    return DuplicatePage(items=found, next=following)


def _subjects(context: Context, after: str | None) -> Iterator[Subject]:
    while True:
        with context.database.read() as connection:
            batch = subjects.page(connection, after=after, limit=BATCH, groups=context.caller.groups)
        if not batch:
            return
        yield from batch
        after = batch[-1].subject_id


def _pairs(context: Context, subject: Subject) -> Iterator[Duplicate]:
    """A pair is reported with its first id, or with its second if only that one's search finds it."""
    own = subject.subject_id
    for other_id, score in _matches(context, subject).items():
        with context.database.read() as connection:
            other = subjects.find(connection, other_id)
        if (
            other
            and context.caller.sees(other.groups)
            and (own < other_id or own not in _matches(context, other))
        ):
            yield Duplicate(subject_ids=sorted([own, other_id]), score=score)


def _matches(context: Context, subject: Subject) -> dict[str, float]:
    with context.database.connect() as connection:
        pngs = samples.pngs(connection, subject.sample_ids)
    best: dict[str, float] = {}
    for palm in subject.palms:
        probes = [Probe(decode_roi(pngs[sample.id])) for sample in palm.samples if sample.id in pngs]
        search = DuplicateSearch(context.snapshot.recognizer, subject.subject_id, probes)
        for _, other_id, score in search.twins() if probes else ():
            best[other_id] = max(score, best.get(other_id, score))
    return best
