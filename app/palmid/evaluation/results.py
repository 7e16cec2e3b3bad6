"""What an evaluation found. Dumped, this is the JSON of `palmid evaluate`; rates are in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, computed_field

from palmid.evaluation.metrics import OperatingPoint, Rate, Scores


class Data(BaseModel):
    folder: str
    layout: str
    palms: int
    images: int
    whole_hands: int
    enroll: int
    probing: Literal["later", "rest"]
    enrolled: int
    probes: int


@dataclass(frozen=True, slots=True)
class Attempt:
    """One presentation. The `candidate` is the palm that was claimed, or that a search listed first."""

    probe: str
    palm: str
    candidate: str | None
    score: float | None
    threshold: float | None
    accepted: bool
    refusal: str | None


class Scored(BaseModel):
    """Keeps the attempts for the plots and the CSV, and out of the JSON."""

    own: list[Attempt] = Field(exclude=True)  # Those that should be accepted.
    others: list[Attempt] = Field(exclude=True)


def genuine_scores(attempts: Sequence[Attempt]) -> Scores:
    """No threshold mends a refusal or a wrong candidate, so those score minus infinity."""
    return np.where([each.candidate == each.palm for each in attempts], scores(attempts), -np.inf)


def scores(attempts: Sequence[Attempt]) -> Scores:
    return np.array([-np.inf if each.score is None else each.score for each in attempts])


class ClosedSet(BaseModel):
    """Every palm enrolled."""

    attempts: list[Attempt] = Field(exclude=True)
    cmc: list[Rate]
    named_wrongly: Rate
    enrolments_refused: Rate
    refusals: dict[str, str]  # By palm.


class OpenSet(Scored):
    """Every third palm held out. The rates without a threshold are the service's own decisions."""

    palms: int
    target_fpir: float
    fnir: Rate
    fpir: Rate
    named_wrongly: Rate
    at_fpir_percent: float
    at_fpir: OperatingPoint | None


class Verifications(Scored):
    """`fnmr` and `fmr` are the service's own decisions."""

    target_fmr: float
    fnmr: Rate
    fmr: Rate
    eer: float | None
    at_eer: OperatingPoint | None


class Times(BaseModel):
    """Medians on one thread, without HTTP or a database."""

    capture_ms: float
    enrolment_ms: float | None
    identify_ms: float | None
    identify_stranger_ms: float | None
    training_s: float


class Mistake(BaseModel):
    kind: Literal["named_wrongly", "stranger_named", "missed"]
    probe: str
    palm: str
    nearest: str | None
    score: float | None
    threshold: float


class Repeats(BaseModel):
    """Rank-1 of the subspace method alone, for each seed."""

    runs: list[Rate]
    mean: float
    deviation: float | None

    @classmethod
    def of(cls, runs: list[Rate]) -> "Repeats":
        percents = [run.percent or 0.0 for run in runs]
        return cls(runs=runs, mean=mean(percents), deviation=stdev(percents) if len(runs) > 1 else None)


class Choice(BaseModel):
    eigenvectors: int
    discriminants: int
    rank1: Rate


class CrossValidation(BaseModel):
    folds: int
    chosen: Choice
    grid: list[Choice]


class Sweep(BaseModel):
    """Rank-1 against one parameter, as one or more named curves."""

    title: str
    parameter: str
    curves: dict[str, dict[int, Rate]]


class Evaluation(BaseModel):
    format: Literal[1] = 1
    data: Data
    method: str
    features: str
    parameters: dict[str, int | float | str]
    subspace: Repeats
    closed_set: ClosedSet
    open_set: OpenSet
    verification: Verifications
    captures_refused: Rate
    refusals: dict[str, str]  # By file.
    times: Times
    worst_errors: list[Mistake]
    cross_validation: CrossValidation | None
    baselines: dict[str, Rate | None]  # None where a method cannot learn from this gallery.
    sweeps: list[Sweep]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rank1(self) -> float | None:
        return self.closed_set.cmc[0].percent

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rank1_subspace(self) -> float:
        return self.subspace.mean
