"""The search for other subjects who have a palm."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from palmid.matching.probe import Probe
from palmid.recognition.decision import Policy, threshold
from palmid.recognition.gallery import Gallery, Sample
from palmid.recognition.recognizer import Recognizer
from palmid.recognition.search import QUICK, THOROUGH, Comparisons, Effort, compare, shortlist


class Twin(NamedTuple):
    image: int
    subject_id: str
    score: float


class DuplicateSearch:
    """It scans the gallery once. The best of all are among the best of then and those who came since."""

    def __init__(self, recognizer: Recognizer, subject_id: str, probes: Sequence[Probe]) -> None:
        self._recognizer, self._subject_id, self._probes = recognizer, subject_id, probes
        self._size = len(recognizer.gallery)
        self._scanned: dict[tuple[int, Effort], Comparisons] = {}

    def twins(self, arrived: Sequence[Sample] = (), gone: Collection[int] = ()) -> Iterator[Twin]:
        """Yield the matches in the gallery as it is after these changes. A renamed sample is in both."""
        rate = max(self._recognizer.policy.fpir, Policy().fpir)  # Strict doors must not let duplicates in.
        least = threshold(self._size + len(arrived) - len(gone), rate)
        # Images taken together are placed much alike, so one thorough search serves them all.
        for image, effort in [*((image, QUICK) for image in range(len(self._probes))), (0, THOROUGH)]:
            found = self._scan(image, effort)
            staying = [sample for sample in found.samples if sample.id not in gone]
            if arrived or len(staying) < len(found.samples):
                rivals = self._shortlist(Gallery().changed([*staying, *arrived]), image, effort)
                if set(rivals) != set(found.samples):
                    found = self._compare(rivals, image, effort)
            for other, (_, score) in found.by_subject().items():
                if score >= least:
                    yield Twin(image, other, score)

    def _scan(self, image: int, effort: Effort) -> Comparisons:
        if (image, effort) not in self._scanned:
            rivals = self._shortlist(self._recognizer.gallery, image, effort)
            self._scanned[image, effort] = self._compare(rivals, image, effort)
        return self._scanned[image, effort]

    def _shortlist(self, gallery: Gallery, image: int, effort: Effort) -> list[Sample]:
        return shortlist(gallery, self._probes[image], effort, besides=self._subject_id)

    def _compare(self, rivals: Sequence[Sample], image: int, effort: Effort) -> Comparisons:
        return compare(self._probes[image], rivals, effort, self._recognizer.model, self._size)
