"""What to measure, and which images enrol and which return."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from typing import Literal, Protocol, Self, TypeVar

import numpy as np

from palmid.arrays import Floats, Grey
from palmid.capture import CaptureError, Kind, accept, warm_up
from palmid.evaluation.errors import EvaluationError
from palmid.evaluation.layouts import Shot
from palmid.matching.probe import Probe
from palmid.matching.template import PIXELS, Features, feature_matrices, pixel_matrices
from palmid.recognition.decision import Policy
from palmid.subspace.recipe import Recipe

Step = TypeVar("Step")

_warm_up = cache(warm_up)


class Track(Protocol):
    """Show progress through a sequence."""

    def __call__(self, steps: Sequence[Step], /, *, description: str) -> Iterable[Step]: ...


def quietly(steps: Sequence[Step], /, *, description: str) -> Iterable[Step]:
    return steps


@dataclass(frozen=True)
class Plan:
    enroll: int = 4
    probes: Literal["later", "rest"] = "later"
    pattern: str | None = None
    kind: Kind = "auto"
    recipe: Recipe = field(default_factory=Recipe)
    policy: Policy = field(default_factory=Policy)
    at_fpir: float = 0.1  # Percent.
    impostor_pairs: int = 10_000
    repeats: int = 1
    cross_validate: bool = False
    sweeps: bool = False
    baselines: bool = False


@dataclass(frozen=True, eq=False)
class Accepted:
    shot: Shot
    roi: Grey
    seconds: float  # To decode the file, find the ROI and judge it.
    is_hand: bool = False

    @cached_property
    def template(self) -> bytes:
        return Probe(self.roi).template


@dataclass(frozen=True, eq=False)
class Refused:
    shot: Shot
    reason: str


Reading = Accepted | Refused


def read_capture(shot: Shot, kind: Kind) -> Reading:
    """Take a file as the service takes an upload."""
    try:
        data, start = shot.path.read_bytes(), time.perf_counter()
        capture = accept(data, kind)
        seconds = time.perf_counter() - start
    except CaptureError as error:
        return Refused(shot, ", ".join(error.reasons) or error.code)
    except OSError as error:
        raise EvaluationError(f"{shot.name} cannot be read: {error.strerror}.") from error
    return Accepted(shot, capture.roi, seconds, capture.kind == "hand")


def read_captures(shots: Sequence[Shot], plan: Plan) -> list[Reading]:
    _warm_up()  # Compiling is no part of the times.
    readings = [read_capture(shot, plan.kind) for shot in shots]
    matrices_of(accepted(readings), plan.recipe.features)  # Any templates that it takes are made here, once.
    return readings


def accepted(readings: Iterable[Reading]) -> list[Accepted]:
    return [reading for reading in readings if isinstance(reading, Accepted)]


@dataclass(frozen=True)
class Split:
    """A refused capture keeps its place: it is not replaced in the gallery, and as a probe it is a miss."""

    gallery: dict[str, list[Accepted]]
    probes: list[Reading]
    strangers: list[Reading]

    @classmethod
    def of(cls, readings: Sequence[Reading], plan: Plan, *, strangers: bool = False) -> Self:
        """Split readings that are in order. With `strangers`, every third palm stays unenrolled."""
        split = cls({}, [], [])
        for index, (palm, group) in enumerate(groupby(readings, lambda reading: reading.shot.palm)):
            shots = list(group)
            if strangers and index % 3 == 2:
                split.strangers.extend(shots)
                continue
            later = [r for r in shots if r.shot.session != shots[0].shot.session and plan.probes == "later"]
            enrolled = max(1, min(plan.enroll, len(shots) - max(1, len(later))))
            split.gallery[palm] = accepted(shots[:enrolled])
            split.probes.extend(later or shots[enrolled:])
        return split

    @property
    def enrolled(self) -> list[Accepted]:
        return [capture for captures in self.gallery.values() for capture in captures]

    def with_probes(self, most: int, seed: int) -> "Split":
        """Return this split with a random sample of its probes."""
        chosen = np.random.default_rng(seed).permutation(len(self.probes))[:most]
        return Split(self.gallery, [self.probes[index] for index in chosen], self.strangers)


def matrices_of(captures: Sequence[Accepted], features: Features) -> Floats:
    if features == "pixels":  # The same as a template's, without making one.
        return rois_of(captures)
    return feature_matrices([capture.template for capture in captures], features)


def rois_of(captures: Sequence[Accepted], side: int = PIXELS) -> Floats:
    return pixel_matrices([capture.roi for capture in captures], side)


def palms_of(captures: Sequence[Accepted]) -> list[str]:
    return [capture.shot.palm for capture in captures]
