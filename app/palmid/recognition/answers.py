"""What the recognizer answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.subspace.tally import tally


@dataclass(frozen=True)
class Vote:
    """Each subspace's nearest neighbour among the samples polled."""

    owners: Sequence[str] = ()  # Of the samples that `nearest` counts in.
    nearest: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    distances: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    polled: int = 0

    def counts(self) -> dict[str, int]:
        """Return the votes of each subject that has any, winner first."""
        names = sorted(set(self.owners))
        places = {name: number for number, name in enumerate(names)}
        numbers = np.array([places[owner] for owner in self.owners], np.int64)
        return {names[number]: votes for number, votes in tally(numbers[self.nearest], self.distances)}


@dataclass(frozen=True)
class Candidate:
    subject_id: str
    hand: str | None
    score: float
    votes: int


@dataclass(frozen=True)
class Identification:
    subject_id: str | None
    threshold: float
    candidates: Sequence[Candidate]
    vote: Vote
    ambiguous: bool  # Somebody passed the threshold, but so nearly did somebody else.
    marked: bool  # The capture shares a reader's marks with some sample.

    @property
    def score(self) -> float | None:
        return self.candidates[0].score if self.candidates else None

    @property
    def subspaces(self) -> int:
        return len(self.vote.nearest)

    @property
    def samples_polled(self) -> int:
        return self.vote.polled

    def ballots(self) -> list[tuple[str, float]]:
        subjects = [self.vote.owners[index] for index in self.vote.nearest]
        return list(zip(subjects, self.vote.distances.tolist(), strict=True))


@dataclass(frozen=True)
class Verification:
    score: float
    threshold: float
    ambiguous: bool = False  # Another frame showed somebody else.
    marked: bool = False

    @property
    def match(self) -> bool:
        return self.score >= self.threshold and not self.ambiguous
