"""Shortlist the gallery by key, then align, poll and score each shortlisted sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.matching.agreement import WHOLE
from palmid.matching.overlay import Overlay, glance
from palmid.matching.poses import POSES
from palmid.matching.probe import Probe
from palmid.matching.template import unpack
from palmid.recognition.answers import Vote
from palmid.recognition.gallery import Gallery, Sample
from palmid.recognition.model import Model
from palmid.recognition.witnesses import Testimony


@dataclass(frozen=True)
class Effort:
    poses: int
    sides: int  # 2 tries the mirror image too, as a front camera gives it.
    ranked: int  # Samples taken from the scan, of which `per_palm` passes over some.
    per_palm: int  # So that one palm's samples cannot crowd out a rival.
    shortlist: int
    patient: bool  # Whether it ranks by the maps too, and keeps looking at a faint match.


ABOVE_CHANCE = 0.15  # Under every threshold, and over the agreement of nearly every stranger's lines.
BEYOND_DOUBT = 0.3  # A higher score needs no second look.
LOOKS = 3  # Each starts from the last, so a cupped palm comes into line by steps.
SIBLINGS = 2  # Other samples of the leading palm that get them too.
SETTLED = 8  # The likeliest samples, whose maps may find a warp that the lines missed.
QUICK = Effort(poses=256, sides=1, ranked=40, per_palm=2, shortlist=10, patient=False)
THOROUGH = Effort(poses=len(POSES), sides=2, ranked=160, per_palm=3, shortlist=16, patient=True)


@dataclass(frozen=True)
class Comparisons:
    """One probe against some samples."""

    samples: Sequence[Sample]
    testimony: Testimony
    scores: Floats  # (samples,)
    vote: Vote
    first_look: float  # The best score before any second look, and with no vote.

    @property
    def best(self) -> float:
        return float(self.scores.max(initial=0))

    def marked(self, least: float) -> bool:
        """Say whether the probe shares a reader's marks with some sample."""
        return bool(self.testimony.marked(least).any())

    def by_subject(self) -> dict[str, tuple[Sample, float]]:
        """Return each subject's best sample and its score, best subject first."""
        subjects: dict[str, tuple[Sample, float]] = {}
        for index in np.lexsort((-self.testimony.lines, -self.scores)).tolist():
            sample = self.samples[index]
            subjects.setdefault(sample.subject_id, (sample, float(self.scores[index])))
        return subjects


def shortlist(
    gallery: Gallery, probe: Probe, effort: Effort, first: Sequence[Sample] = (), besides: str | None = None
) -> list[Sample]:
    """Return the samples in `first`, then the gallery's likeliest, leaving out the subject `besides`."""
    queries, seen = probe.queries(effort.poses, effort.sides), Counter(sample.palm_id for sample in first)
    passed = {sample.id for sample in (*first, *(gallery.of_subject(besides) if besides else ()))}
    room, likely = max(effort.shortlist - len(first), effort.shortlist * 2 // 3), {}
    for sample_id, (palm_id, query) in gallery.nearest(queries, effort.ranked).items():
        if sample_id not in passed and seen[palm_id] < effort.per_palm:
            likely[sample_id] = query
            seen[palm_id] += 1
    samples = gallery.get(likely if effort.patient else list(likely)[:room])
    if len(samples) > room:
        best = np.array([likely[sample.id] for sample in samples])
        agreement = glance(probe, unpack([sample.template for sample in samples]), queries, best)
        samples = [samples[at] for at in np.argsort(-agreement, kind="stable")[:room].tolist()]
    return [*first, *samples]


def compare(
    probe: Probe,
    samples: Sequence[Sample],
    effort: Effort = THOROUGH,
    model: Model | None = None,
    of: int = 0,
) -> Comparisons:
    """Score the probe on samples from a gallery `of` this size. A model on lines votes among them."""
    numbers: dict[str, int] = {}
    subjects = np.array([numbers.setdefault(sample.subject_id, len(numbers)) for sample in samples], np.int64)
    overlay = Overlay(probe, unpack([sample.template for sample in samples]), effort.poses, effort.sides)
    testimony = Testimony.of(overlay)
    alone = testimony.alone()
    hopeful = effort.patient or testimony.lines.max(initial=0) >= ABOVE_CHANCE
    if hopeful and (alone.max(initial=0) < BEYOND_DOUBT or _leaders(overlay, subjects)[1:]):
        overlay.look_past_marks(np.flatnonzero((testimony.lines > ABOVE_CHANCE) & (alone < BEYOND_DOUBT)))
        _look_closer(overlay, subjects, np.array([sample.palm_id for sample in samples]), effort)
        testimony = Testimony.of(overlay)
    vote, shares = Vote(), np.zeros(len(samples), np.float32)
    if hopeful and model and model.recipe.features == "lines" and samples:
        vote, shares = _poll(model, overlay, samples, subjects)
    proven = np.array([sample.id for sample in samples]) <= (model.proven_until if model else -1)
    scores = testimony.among(subjects, shares, proven, of)
    return Comparisons(samples, testimony, scores, vote, alone.max(initial=0))


def _leaders(overlay: Overlay, subjects: Ints) -> list[int]:
    """Return the best sample, and the best of another subject if that may be a match too."""
    order = np.argsort(-overlay.lines.sum(axis=1) - overlay.maps.sum(axis=1), kind="stable")
    rivals = order[(subjects[order] != subjects[order[:1]]) & (overlay.lines[order, WHOLE] > ABOVE_CHANCE)]
    return [*order[:1].tolist(), *rivals[:1].tolist()]


def _look_closer(overlay: Overlay, subjects: Ints, palms: Ints, effort: Effort) -> None:
    if effort.patient and len(palms) and Testimony.of(overlay).alone().max() < BEYOND_DOUBT:
        overlay.look_where_maps_lead(np.arange(len(palms))[:SETTLED])
    leaders, scores = _leaders(overlay, subjects), Testimony.of(overlay).alone()
    for index in leaders:
        if scores[index] < BEYOND_DOUBT and overlay.lines[index, WHOLE] >= ABOVE_CHANCE:
            _keep_looking(overlay, index)
    for leader in leaders[: effort.patient]:
        if (
            overlay.lines[leader, WHOLE] >= ABOVE_CHANCE
            and Testimony.of(overlay).alone()[leader] < BEYOND_DOUBT
        ):
            others = np.flatnonzero((palms == palms[leader]) & (np.arange(len(palms)) != leader))
            for index in others[np.argsort(-overlay.maps[others].sum(axis=1))[:SIBLINGS]]:
                _keep_looking(overlay, index, leader if overlay.lines[index, WHOLE] < ABOVE_CHANCE else None)


def _keep_looking(overlay: Overlay, index: int, like: int | None = None) -> None:
    for look in range(LOOKS):
        if (
            not overlay.look_again(index, None if look else like)
            or overlay.lines[index, WHOLE] < ABOVE_CHANCE
        ):
            break


def _poll(model: Model, overlay: Overlay, samples: Sequence[Sample], subjects: Ints) -> tuple[Vote, Floats]:
    """Return the ballots, and each sample's subject's share of them."""
    distances = model.ensemble.lengths(overlay.differences)
    nearest = distances.argmin(axis=1)
    vote = Vote([sample.subject_id for sample in samples], nearest, distances.min(axis=1), len(samples))
    shares = np.bincount(subjects[nearest], minlength=len(samples))[subjects] / len(nearest)
    return vote, shares.astype(np.float32)
