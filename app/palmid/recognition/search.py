"""Shortlist the gallery by key, then align and score each shortlisted sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from palmid.arrays import Floats, Grey, Words
from palmid.matching.alignment import align
from palmid.matching.codes import BLOCKS, SKIN, code_table
from palmid.matching.lines import find_lines
from palmid.matching.matcher import quiet_score, score, share_at_rest, warp_roi
from palmid.matching.poses import POSES
from palmid.matching.probe import Probe
from palmid.matching.search_keys import KEY_WORDS, rank_keys
from palmid.matching.template import unpack
from palmid.recognition.gallery import Gallery, Sample


@dataclass(frozen=True)
class Effort:
    poses: int
    shortlist: int
    per_palm: int  # So that one palm's samples cannot crowd out a rival.
    exhaustive: bool  # Whether every key must be looked at, even where an index could guess.
    second_look_from: float  # The least score that is worth one.

    def listing(self, palms: int) -> "Effort":
        """Return this effort with room in the shortlist for that many palms."""
        return replace(self, shortlist=max(self.shortlist, palms * self.per_palm))


ABOVE_CHANCE = 0.15  # Under every threshold, and over nearly every stranger's score.
BEYOND_DOUBT = 0.35  # A higher score needs no second look.
QUICK = Effort(poses=128, shortlist=16, per_palm=2, exhaustive=False, second_look_from=ABOVE_CHANCE)
THOROUGH = Effort(poses=len(POSES), shortlist=32, per_palm=4, exhaustive=True, second_look_from=0)
AT_REST = (0.25, 0.7)  # Over these shares of the frame unmoved, agreement comes to be doubted in full.
QUIET_ALLOWANCE = 1.2  # Faint skin is noisier, so it agrees a little less than the whole.
SPARE = 4  # Samples fetched for each place in the shortlist, since `per_palm` passes over some.


@dataclass(frozen=True)
class Usable:
    """The bits of a key and the points of a code that tell palms apart on one device."""

    key: Words = field(default_factory=lambda: ~np.zeros(KEY_WORDS, np.uint64))
    code: Words = field(default_factory=lambda: ~np.zeros(BLOCKS, np.uint64))


@dataclass(frozen=True)
class Comparisons:
    """One probe against some samples."""

    samples: Sequence[Sample]
    scores: Floats  # (samples,)
    warps: Floats  # (samples, 6, 2)
    first_look: float = 0.0  # The best score before any second look.

    @property
    def best(self) -> float:
        return float(self.scores.max(initial=0))

    def by_subject(self) -> dict[str, tuple[Sample, float]]:
        """Return each subject's best sample and its score, best subject first."""
        subjects: dict[str, tuple[Sample, float]] = {}
        for index in np.argsort(-self.scores, kind="stable").tolist():
            sample = self.samples[index]
            subjects.setdefault(sample.subject_id, (sample, float(self.scores[index])))
        return subjects


def search(
    gallery: Gallery,
    probe: Probe,
    effort: Effort,
    usable: Usable,
    besides: str | None = None,
    first: Sequence[Sample] = (),
) -> Comparisons:
    """Compare the probe with the likeliest samples of the gallery, leaving out the subject `besides`.

    The samples in `first` have their place in the shortlist, however their keys rank.
    """
    queries = probe.queries(effort.poses).within(usable.key)
    samples = gallery.nearest(queries, SPARE * effort.shortlist, exhaustive=effort.exhaustive)
    seen: Counter[int] = Counter()
    shortlist = []
    for sample in {sample.id: sample for sample in (*first, *samples)}.values():
        seen[sample.palm_id] += 1
        if seen[sample.palm_id] <= effort.per_palm and sample.subject_id != besides:
            shortlist.append(sample)
    return compare(probe, shortlist[: effort.shortlist], usable, effort)


def compare(
    probe: Probe, samples: Sequence[Sample], usable: Usable, effort: Effort = THOROUGH
) -> Comparisons:
    """Compare the probe with each of the samples, starting from the pose at which their keys agree best."""
    if not samples:
        return Comparisons((), np.zeros(0, np.float32), np.zeros((0, 6, 2), np.float32))
    records = unpack([sample.template for sample in samples])
    codes = records["code"].copy()
    codes[:, :, SKIN] &= usable.code
    rows, poses = rank_keys(probe.queries(effort.poses).within(usable.key), records["key"], len(samples))
    warps = align(probe.table, codes, poses[rows.argsort()])
    scores = score(probe.lines, codes, warps)
    first_look = float(scores.max())
    for index in _leaders(samples, scores):
        if effort.second_look_from <= scores[index] < BEYOND_DOUBT:
            again, correction = _second_look(probe.roi, codes[index], warps[index])
            if again > scores[index]:
                scores[index], warps[index] = again, warps[index] + correction
    # Scratches and dirt lie still, and are bolder than the skin. A palm agrees between them as well.
    doubt = np.interp(share_at_rest(warps), AT_REST, (0, 1))
    if len(still := np.flatnonzero((scores > ABOVE_CHANCE) & (doubt > 0))):
        quiet = QUIET_ALLOWANCE * quiet_score(probe.lines, codes[still], warps[still])
        scores[still] -= doubt[still] * np.maximum(scores[still] - quiet, 0)
    return Comparisons(samples, scores, warps, first_look)


def _leaders(samples: Sequence[Sample], scores: Floats) -> list[int]:
    """Return the best sample, and the best of another subject if that may be a match too."""
    best, *others = np.argsort(-scores, kind="stable").tolist()
    rivals = (index for index in others if samples[index].subject_id != samples[best].subject_id)
    return [best, *(index for index in islice(rivals, 1) if scores[index] > ABOVE_CHANCE)]


def _second_look(roi: Grey, code: Words, warp: Floats) -> tuple[float, Floats]:
    """Filter the warped ROI afresh: a palm held nearer or tilted has lines of another width and slope."""
    lines = find_lines(warp_roi(roi, warp))
    correction = align(code_table(lines.fine, lines.skin), code[None], np.zeros(1, np.int64))
    return float(score(lines, code[None], correction)[0]), correction[0]
