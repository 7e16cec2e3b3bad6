"""Gallery, model and thresholds as one snapshot that identifies and verifies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from palmid.arrays import Grey
from palmid.matching.probe import Probe
from palmid.matching.template import LAYOUT, feature_matrices, pixel_matrices
from palmid.recognition.answers import Candidate, Identification, Verification, Vote
from palmid.recognition.crowd import SOUND
from palmid.recognition.decision import NARROW, Policy, stands_out, threshold
from palmid.recognition.gallery import Gallery, Sample
from palmid.recognition.model import Model
from palmid.recognition.search import (
    ABOVE_CHANCE,
    BEYOND_DOUBT,
    QUICK,
    THOROUGH,
    Comparisons,
    compare,
    shortlist,
)
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import ExactVote
from palmid.subspace.recipe import Recipe

WITHIN_REACH = 0.7  # Of the threshold. No vote and no rivals can lift a lower score past it.
LISTING_SPARE = 20  # Enough to reach past palms that are full of samples.


@dataclass(frozen=True)
class Recognizer:
    """Any number of threads may read a snapshot. One at a time derives the next from the newest."""

    gallery: Gallery = field(default_factory=Gallery)
    model: Model | None = None
    policy: Policy = field(default_factory=Policy)
    _poll: ExactVote | None = None  # Every sample, ready for the vote. Kept for a model on pixels only.

    def __post_init__(self) -> None:
        if self.model and self.model.recipe.features == "pixels" and self._poll is None:
            object.__setattr__(self, "_poll", _extended(ExactVote(self.model.ensemble), list(self.gallery)))

    def changed(self, added: Sequence[Sample] = (), removed: Iterable[int] = ()) -> "Recognizer":
        removed = list(removed)
        poll = None if self._poll is None else _extended(self._poll, added, removed)
        return replace(self, gallery=self.gallery.changed(added, removed), _poll=poll)

    def with_model(self, model: Model | None) -> "Recognizer":
        return Recognizer(self.gallery, model, self.policy)

    def expecting(self, rois: Sequence[Grey]) -> "Recognizer":
        """Poll the gallery for many captures at once, which makes their searches cheaper."""
        if not (self._poll and rois):
            return self
        return replace(self, _poll=self._poll.foreseeing(pixel_matrices(rois)))

    def identify(self, *frames: Probe, top_k: int = 5) -> Identification:
        """Name the one subject whom the frames of a presentation show."""
        least = threshold(len(self.gallery), self.policy.fpir, len(frames))
        answers = [self._identify(frame, least) for frame in frames]
        best = max(
            range(len(frames)), key=lambda at: (answers[at].subject_id is not None, answers[at].score or 0)
        )
        names = {answer.subject_id for answer in answers} - {None}
        ambiguous = len(names) > 1 or any(answer.ambiguous for answer in answers)
        return replace(
            answers[best],
            subject_id=None if ambiguous else answers[best].subject_id,
            candidates=self._listing(frames[best], answers[best], top_k),
            ambiguous=ambiguous,
            marked=any(answer.marked for answer in answers),
        )

    def verify(self, subject_id: str, *frames: Probe) -> Verification | None:
        """Return None for an unknown subject."""
        samples = self.gallery.of_subject(subject_id)
        return self.verify_against(samples, *frames) if samples else None

    def verify_against(self, samples: Sequence[Sample], *frames: Probe) -> Verification:
        """Say whether the frames show one of these samples of one subject, and nobody else."""
        least = threshold(len(samples), self.policy.fmr, len(frames))
        found = [self.claim(frame, samples, least) for frame in frames]
        scores = [each.by_subject()[samples[0].subject_id][1] for each in found]
        failed = [frame for frame, score in zip(frames, scores, strict=True) if score < least <= max(scores)]
        names = {self.identify(frame, top_k=1).subject_id for frame in failed} - {None, samples[0].subject_id}
        return Verification(max(scores), least, bool(names), any(each.marked(least) for each in found))

    def sees_marks(self, *frames: Probe) -> bool:
        """Say whether the frames share a reader's marks with the gallery, whoever they claim to show."""
        least = threshold(len(self.gallery), self.policy.fpir)
        return any(
            compare(frame, shortlist(self.gallery, frame, QUICK), QUICK).marked(least) for frame in frames
        )

    def claim(self, probe: Probe, samples: Sequence[Sample], least: float) -> Comparisons:
        """Compare the probe with one subject's samples and, where that could tip the scales, with rivals'."""
        found = compare(probe, samples, QUICK)
        if found.best < max(BEYOND_DOUBT, NARROW * least):
            found = compare(probe, samples)
        if least * WITHIN_REACH <= found.best < max(SOUND, least):
            found = compare(probe, shortlist(self.gallery, probe, QUICK, samples), THOROUGH, self.model)
        return found

    def _identify(self, probe: Probe, least: float) -> Identification:
        if self._poll:
            answer = self._confirmed(probe, least, *self._vote(probe, self._poll))
            if answer.subject_id or answer.ambiguous:
                return answer
            vote, winner = self._vote(probe.mirrored, self._poll)
            if compare(probe, winner).best < least * WITHIN_REACH:  # This tries the mirror image too.
                return answer
            mirrored = self._confirmed(probe.mirrored, least, vote, winner)
            return mirrored if mirrored.subject_id else answer
        found = self._search(probe, least)
        votes = found.vote.counts()
        candidates = [
            Candidate(subject, sample.hand, score, votes.get(subject, 0))
            for subject, (sample, score) in found.by_subject().items()
        ]
        return _decided(candidates, found.vote, found, least)

    def _search(self, probe: Probe, least: float, first: Sequence[Sample] = ()) -> Comparisons:
        size = len(self.gallery)
        found = compare(probe, shortlist(self.gallery, probe, QUICK, first), QUICK, self.model, size)
        if found.best < NARROW * least or found.first_look < least:
            # More poses give strangers more chances too, and may push a faint palm off the shortlist.
            leaders = [sample for sample, score in found.by_subject().values() if score > ABOVE_CHANCE]
            scout = probe.unmarked if found.marked(least) else probe  # Or marks would choose the shortlist.
            samples = shortlist(self.gallery, scout, THOROUGH, list(dict.fromkeys([*first, *leaders])))
            found = compare(probe, samples, THOROUGH, self.model, size)
        return found

    def _vote(self, probe: Probe, poll: ExactVote) -> tuple[Vote, list[Sample]]:
        """Poll every sample on pixels, as the papers do. Return the winner's samples too."""
        ids, distances = poll.nearest(feature_matrices([probe.template], "pixels")[0])
        owners = {sample.id: sample.subject_id for sample in self.gallery.get(np.unique(ids).tolist())}
        alive = np.isin(ids, list(owners))  # A sample deleted during this search loses its votes.
        nearest = np.searchsorted(sorted(owners), ids[alive])
        vote = Vote([owners[each] for each in sorted(owners)], nearest, distances[alive], len(poll))
        return vote, [one for name in list(vote.counts())[:1] for one in self.gallery.of_subject(name)]

    def _confirmed(self, probe: Probe, least: float, vote: Vote, winner: Sequence[Sample]) -> Identification:
        """Only the winner of the vote can be named, once its score confirms it."""
        found = self._search(probe, least, winner)
        return _decided(_candidates(found, dict(list(vote.counts().items())[:1])), vote, found, least)

    def _listing(self, probe: Probe, answer: Identification, count: int) -> list[Candidate]:
        """Fill the list of candidates. This comes after the decision, so that `count` cannot sway it."""
        listed, names = list(answer.candidates[:count]), {each.subject_id for each in answer.candidates}
        if self._poll:
            votes = dict(list(answer.vote.counts().items())[len(listed) : count])
            samples = [sample for name in votes for sample in self.gallery.of_subject(name)]
            return listed + _candidates(compare(probe, samples), votes)
        if len(listed) == count or len(self.gallery) <= len(names):
            return listed
        wider = replace(QUICK, shortlist=2 * count, per_palm=1, ranked=2 * count * LISTING_SPARE)
        found = compare(
            probe, [s for s in shortlist(self.gallery, probe, wider) if s.subject_id not in names], wider
        )
        listed += _candidates(found, dict.fromkeys(found.by_subject(), 0))
        return listed[:1] + sorted(listed[1:], key=lambda candidate: -candidate.score)[: count - 1]


def _candidates(found: Comparisons, votes: dict[str, int]) -> list[Candidate]:
    scored = found.by_subject()
    return [
        Candidate(name, scored[name][0].hand, scored[name][1], votes[name])
        for name in votes
        if name in scored
    ]


def _decided(candidates: Sequence[Candidate], vote: Vote, found: Comparisons, least: float) -> Identification:
    """Name the first candidate if their score stands out from those of the other subjects found."""
    name, score = (candidates[0].subject_id, candidates[0].score) if candidates else (None, 0)
    rivals = [other for subject, (_, other) in found.by_subject().items() if subject != name]
    clear = stands_out(score, rivals, least)
    ambiguous = not clear and score >= least
    return Identification(name if clear else None, least, candidates, vote, ambiguous, found.marked(least))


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
        recognizer.with_model(Model(recipe, ensemble, 1, 1, 0)).identify(probe)
