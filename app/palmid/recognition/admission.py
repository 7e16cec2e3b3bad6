"""Decide which palm the images of an enrolment belong to, so that no two people are merged or doubled."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from palmid.matching.probe import Probe
from palmid.recognition.decision import Policy, threshold
from palmid.recognition.duplicates import DuplicateSearch, Twin
from palmid.recognition.gallery import Sample
from palmid.recognition.recognizer import Recognizer
from palmid.recognition.search import QUICK, compare

# Images sent together are taken for one palm unless they are clearly not: this is the rate at which
# two different palms pass for one.
TOGETHER = 1e-3


class DuplicatePalmError(Exception):
    """An image shows a palm that is enrolled under another subject."""

    def __init__(self, image: int, subject_id: str) -> None:
        super().__init__(f"image {image} shows a palm that is already enrolled")
        self.image, self.subject_id = image, subject_id


class PalmMismatchError(Exception):
    """An image does not show the palm that it was sent for. With no `image`, none of them does."""

    def __init__(self, image: int | None, detail: str) -> None:
        super().__init__(detail)
        self.image, self.detail = image, detail


class ReaderPatternError(Exception):
    """Marks leave it open whether an image shows the palm of the others, or the `claimed` one."""

    def __init__(self, image: int, *, claimed: bool = False) -> None:
        super().__init__(f"marks on the reader drown image {image}")
        self.image, self.claimed = image, claimed


def admit(
    recognizer: Recognizer,
    subject_id: str,
    probes: Sequence[Probe],
    twins: Iterable[Twin] | None = None,
    *,
    new_palm: bool,
    force: bool,
) -> int | None:
    """Return the id of the subject's palm that the images join, or None if they are a new palm.

    A caller that keeps its own search for duplicates passes that search's `twins`.
    """
    own = recognizer.gallery.of_subject(subject_id)
    rate = min(recognizer.policy.fmr, Policy().fmr)  # A site's lenient doors must not merge people.
    least = threshold(len(own), rate, len(probes))
    claims = [recognizer.claim(probe, own, least) for probe in probes if own]
    scores = [claim.by_subject()[subject_id] for claim in claims]
    known = [sample.palm_id if score >= least else None for sample, score in scores] or [None] * len(probes)
    if not force:
        _require_one_palm(probes, known)
        for twin in DuplicateSearch(recognizer, subject_id, probes).twins() if twins is None else twins:
            raise DuplicatePalmError(twin.image, twin.subject_id)
    if not own:
        return None
    sample, score = max(scores, key=lambda pair: pair[1])
    if score < least and new_palm:
        return None
    if score < least and not force:
        if any(claim.marked(least) for claim in claims):
            raise ReaderPatternError(0, claimed=True)
        raise PalmMismatchError(
            None,
            "The images show none of this subject's palms. Check the subject id, "
            "or send new_palm=true if this is their other hand.",
        )
    return sample.palm_id


def _require_one_palm(probes: Sequence[Probe], known: Sequence[int | None]) -> None:
    """Link the images that match each other or one enrolled palm, and name any outside the main group."""
    least = threshold(len(probes), TOGETHER)
    samples = [Sample(index, 0, "", None, probe.template) for index, probe in enumerate(probes)]
    groups = [index if palm is None else known.index(palm) for index, palm in enumerate(known)]
    marked = False
    for index, probe in enumerate(probes):
        if apart := [sample for sample in samples if groups[sample.id] != groups[index]]:
            found = compare(probe, apart, QUICK)
            if found.scores.min() < least:
                found = compare(probe, apart)
            linked = {
                groups[apart[at].id] for at in np.flatnonzero(found.testimony.alone(vouched=True) >= least)
            }
            marked |= found.marked(least)
            groups = [groups[index] if group in linked else group for group in groups]
    main = Counter(groups).most_common(1)[0][0]
    for index, group in enumerate(groups):
        if group != main:
            if marked:
                raise ReaderPatternError(index)
            raise PalmMismatchError(
                index,
                f"Image {index} shows a different palm from image {groups.index(main)}. "
                "Send the images of one palm in each request.",
            )
