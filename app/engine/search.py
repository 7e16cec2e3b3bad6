"""Shortlist the gallery by key, then align and score each shortlisted sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from app.engine.alignment import align
from app.engine.arrays import Floats, Grey, Words
from app.engine.codes import BLOCKS, SKIN, code_table
from app.engine.gallery import Gallery, Sample
from app.engine.keys import KEY_WORDS, rank_keys
from app.engine.lines import find_lines
from app.engine.matcher import score, warp_roi
from app.engine.poses import POSES
from app.engine.probe import Probe
from app.engine.template import unpack


@dataclass(frozen=True)
class Effort:
    poses: int
    shortlist: int
    per_palm: int  # So that one palm's samples cannot crowd out a rival.
    exhaustive: bool  # Whether every key must be looked at, even where an index could guess.

    def listing(self, palms: int) -> "Effort":
        """Return this effort with room in the shortlist for that many palms."""
        return replace(self, shortlist=max(self.shortlist, palms * self.per_palm))


QUICK = Effort(poses=128, shortlist=16, per_palm=2, exhaustive=False)  # Finds a palm placed with care.
THOROUGH = Effort(poses=len(POSES), shortlist=32, per_palm=4, exhaustive=True)
BEYOND_DOUBT = 0.35  # A lower best score gets a second look.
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
    gallery: Gallery, probe: Probe, effort: Effort, usable: Usable, besides: str | None = None
) -> Comparisons:
    """Compare the probe with the likeliest samples of the gallery, leaving out the subject `besides`."""
    queries = probe.queries(effort.poses).within(usable.key)
    samples = gallery.nearest(queries, SPARE * effort.shortlist, exhaustive=effort.exhaustive)
    seen: Counter[int] = Counter()
    shortlist = []
    for sample in samples:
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
    if scores[best := scores.argmax()] < BEYOND_DOUBT:
        scores[best] = max(scores[best], _second_look(probe.roi, codes[best], warps[best]))
    return Comparisons(samples, scores, warps)


def _second_look(roi: Grey, code: Words, warp: Floats) -> float:
    """Filter the warped ROI afresh: a palm held nearer or tilted has lines of another width and slope."""
    lines = find_lines(warp_roi(roi, warp))
    rest = align(code_table(lines.fine, lines.skin), code[None], np.zeros(1, np.int64))
    return float(score(lines, code[None], rest)[0])
