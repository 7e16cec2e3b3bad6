"""Shortlist the gallery by key, then align and score each shortlisted sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.engine.alignment import align
from app.engine.arrays import Floats, Ints, Words
from app.engine.codes import SKIN
from app.engine.gallery import Gallery, Sample
from app.engine.keys import rank_keys
from app.engine.matcher import score
from app.engine.poses import POSES
from app.engine.probe import Probe
from app.engine.template import unpack


@dataclass(frozen=True)
class Effort:
    poses: int
    shortlist: int
    per_palm: int  # So that one palm's samples cannot crowd out a rival.

    def listing(self, palms: int) -> "Effort":
        """Return this effort with room in the shortlist for that many palms."""
        return Effort(self.poses, max(self.shortlist, palms * self.per_palm), self.per_palm)


QUICK = Effort(poses=128, shortlist=16, per_palm=2)  # Finds a palm that was placed with some care.
THOROUGH = Effort(poses=len(POSES), shortlist=32, per_palm=4)
SPARE = 4  # Samples fetched for each place in the shortlist, since `per_palm` passes over some.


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


def search(gallery: Gallery, probe: Probe, effort: Effort, usable: Words) -> Comparisons:
    """Compare the probe with the likeliest samples of the gallery, at the `usable` points of a code."""
    samples = gallery.nearest(probe.queries(effort.poses), SPARE * effort.shortlist)
    seen: Counter[int] = Counter()
    shortlist = []
    for sample in samples:
        seen[sample.palm_id] += 1
        if seen[sample.palm_id] <= effort.per_palm:
            shortlist.append(sample)
    return compare(probe, shortlist[: effort.shortlist], usable, effort)


def compare(probe: Probe, samples: Sequence[Sample], usable: Words, effort: Effort = THOROUGH) -> Comparisons:
    """Compare the probe with each of the samples, starting from the pose at which their keys agree best."""
    records = unpack([sample.template for sample in samples])
    poses: Ints = np.empty(len(samples), np.int64)
    if samples:
        rows, best_poses = rank_keys(probe.queries(effort.poses), records["key"], len(samples))
        poses[rows] = best_poses
    codes = records["code"].copy()
    codes[:, :, SKIN] &= usable
    warps = align(probe.table, codes, poses)
    return Comparisons(samples, score(probe.lines, codes, warps), warps)
