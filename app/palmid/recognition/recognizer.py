"""Gallery, model and thresholds as one snapshot that identifies and verifies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from palmid.matching.matcher import warp_line_maps
from palmid.matching.probe import Probe
from palmid.matching.template import LAYOUT, feature_matrices
from palmid.recognition.answers import Candidate, Identification, Verification, Vote
from palmid.recognition.calibration import Calibration
from palmid.recognition.decision import NARROW, Policy, stands_out, threshold
from palmid.recognition.gallery import Gallery, MemoryGallery, Sample
from palmid.recognition.model import Model
from palmid.recognition.search import ABOVE_CHANCE, QUICK, THOROUGH, Comparisons, compare, search
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import ExactVote
from palmid.subspace.recipe import Recipe


@dataclass(frozen=True)
class Recognizer:
    """Any number of threads may read a snapshot. One at a time derives the next from the newest."""

    gallery: Gallery = field(default_factory=MemoryGallery)
    model: Model | None = None
    policy: Policy = field(default_factory=Policy)
    _poll: ExactVote | None = None  # Every sample, ready for the vote. Kept for a model on pixels only.

    def __post_init__(self) -> None:
        if self.model and self.model.recipe.features == "pixels" and self._poll is None:
            object.__setattr__(self, "_poll", _extended(ExactVote(self.model.ensemble), list(self.gallery)))

    @property
    def calibration(self) -> Calibration:
        return self.model.calibration if self.model else Calibration()

    def changed(self, added: Sequence[Sample] = (), removed: Iterable[int] = ()) -> "Recognizer":
        removed = list(removed)
        poll = None if self._poll is None else _extended(self._poll, added, removed)
        return replace(self, gallery=self.gallery.changed(added, removed), _poll=poll)

    def with_model(self, model: Model | None) -> "Recognizer":
        return Recognizer(self.gallery, model, self.policy)

    def identify(self, probe: Probe, top_k: int = 5) -> Identification:
        least = threshold(len(self.gallery), self.policy.fpir, self.calibration.spread)
        if self._poll:
            return self._identify_as_published(probe, top_k, least, self._poll)
        found = self._search(probe, top_k, least)
        vote = self._vote(probe, found)
        votes = vote.counts()
        candidates = [
            Candidate(subject, sample.hand, score, votes.get(subject, 0))
            for subject, (sample, score) in found.by_subject().items()
        ]
        named = _confirmed(candidates, found, least)
        if votes and found.best < NARROW * least and named != next(iter(votes)):
            named = None
        return Identification(named, least, candidates[:top_k], vote)

    def verify(self, probe: Probe, subject_id: str) -> Verification | None:
        """Return None for an unknown subject."""
        samples = self.gallery.of_subject(subject_id)
        least = threshold(len(samples), self.policy.fmr, self.calibration.spread)
        return Verification(self.compare(probe, samples), least) if samples else None

    def compare(self, probe: Probe, samples: Sequence[Sample]) -> float:
        """Return the probe's best score on any of the samples."""
        return compare(probe, samples, self.calibration.usable).best

    def _search(self, probe: Probe, top_k: int, least: float) -> Comparisons:
        found = search(self.gallery, probe, QUICK.listing(top_k), self.calibration.usable)
        if found.best < NARROW * least or found.first_look < least:
            # More poses give strangers more chances too, and may push a faint palm off the shortlist.
            leaders = [sample for sample, score in found.by_subject().values() if score > ABOVE_CHANCE]
            found = search(
                self.gallery, probe, THOROUGH.listing(top_k), self.calibration.usable, first=leaders
            )
        return found

    def _vote(self, probe: Probe, found: Comparisons) -> Vote:
        """Let each subspace choose among the shortlist, with the probe aligned to each sample."""
        if self.model is None or not found.samples:
            return Vote()
        maps = feature_matrices([sample.template for sample in found.samples], "lines")
        distances = self.model.ensemble.distances(warp_line_maps(probe.lines, found.warps), maps)
        nearest = distances.argmin(axis=1)
        subjects = [sample.subject_id for sample in found.samples]
        chosen = distances[np.arange(len(nearest)), nearest]
        return Vote([subjects[index] for index in nearest.tolist()], chosen, len(subjects))

    def _identify_as_published(
        self, probe: Probe, top_k: int, least: float, poll: ExactVote
    ) -> Identification:
        """Poll every sample on pixels. Only the winner can be named, once its score confirms it."""
        ids, distances = poll.nearest(feature_matrices([probe.template], "pixels")[0])
        owners = {sample.id: sample.subject_id for sample in self.gallery.get(np.unique(ids).tolist())}
        alive = np.isin(ids, list(owners))  # A sample deleted during this search loses its votes.
        vote = Vote([owners[sample_id] for sample_id in ids[alive].tolist()], distances[alive], len(poll))
        leaders = list(vote.counts().items())[:top_k]
        samples = [sample for subject, _ in leaders for sample in self.gallery.of_subject(subject)]
        scored = compare(probe, samples, self.calibration.usable).by_subject()
        candidates = [
            Candidate(subject, scored[subject][0].hand, scored[subject][1], votes)
            for subject, votes in leaders
            if subject in scored
        ]
        rivals = self._search(probe, top_k, least)
        return Identification(_confirmed(candidates, rivals, least), least, candidates, vote)


def _confirmed(candidates: Sequence[Candidate], found: Comparisons, least: float) -> str | None:
    """Name the first candidate if their score stands out from those of the other subjects found."""
    if not candidates:
        return None
    first = candidates[0]
    rivals = [score for subject, (_, score) in found.by_subject().items() if subject != first.subject_id]
    return first.subject_id if stands_out(first.score, rivals, least) else None


def _extended(poll: ExactVote, added: Sequence[Sample], removed: Sequence[int] = ()) -> ExactVote:
    pixels = feature_matrices([sample.template for sample in added], "pixels")
    return poll.changed([sample.id for sample in added], pixels, removed)


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no request waits for that."""
    probe = Probe(np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8))
    recognizer = Recognizer().changed([Sample(0, 0, "", None, probe.template)])
    for recipe in (Recipe(features="lines"), Recipe(features="pixels")):
        blank = np.zeros(LAYOUT[recipe.features].shape)
        ensemble = Ensemble(blank, blank[:, :1], blank.T[:, :1], [[0]], [[[1]]])
        recognizer.with_model(Model(recipe, ensemble, Calibration(), 1, 1)).identify(probe)
