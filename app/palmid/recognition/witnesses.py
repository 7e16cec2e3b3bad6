"""From an overlay's agreements to a score that a reader cannot supply.

A reader's marks are on everybody's palm, and make strangers' lines agree. But a mark outweighs the skin only
in some respects, while a palm agrees with itself in all. So each respect is a witness, and the score is the
word of the weakest. No witness recognises a mark: each only looks where some kind of mark is not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Ints
from palmid.matching.agreement import WHOLE
from palmid.matching.overlay import Overlay
from palmid.recognition import crowd
from palmid.recognition.decision import growth

# The witnesses beside the lines as a whole. The weight puts one stranger under the threshold, the caution
# puts many there, and the credit is what a vote can add.
WEIGHTS, CAUTIONS, CREDITS = np.array(
    [
        (1.2, 0.06, 0.025),  # Lines on the faintest skin: not scratches, dust, print or a shadow's edge.
        (1.4, 0.10, 0.05),  # Lines of the weakest orientation: not streaks.
        (1.6, 0.06, 0.05),  # Lines in the weaker half: not a picture spliced from two palms.
        (1.0, 0.08, 0.06),  # Folds: not a sensor's pattern.
        (1.1, 0.10, 0.08),  # Flow, less what leaks in from the lines: not blotches or a smear.
        (1.1, 0.05, 0.06),  # Folds and flow together, less what leaks in from the lines: not a fine film.
    ],
    np.float32,
).T
HALF, FLOW, BROAD = 2, 4, 5
FOLDS_AND_FLOW = np.array([0.67, 0.33], np.float32)
# At each agreement of the lines, what a mark that caused all of it would give: a smear to the flow, and a
# film to folds and flow together.
SMEAR_LEAK = ((0.3, 0.45, 0.65), (0, 0.17, 0.3))
FILM_LEAK = ((0.1, 0.35, 0.55, 0.75), (0, 0.28, 0.46, 0.7))

SOLE_CAUTION = 0.21  # If nothing but the flow stops a crowd, as with a smear, it must be this much surer.
# Marks that lift everybody's lines leave only folds and flow, which have few parts that some strangers share.
JOINT_CAUTION = 0.11  # So in a crowd, lines and both fields together must be this much surer.
UNPROVEN = 0.8  # This share of that is asked of a sample that may be the only one from a dirty reader,
USUAL = (
    0.5  # and this share of any other: blurred strangers can be bent into a little agreement in everything.
)
# A person's other hand is in a gallery of any size, and can be bent past the threshold of a small one.
KINSHIP = ((0.28, 0.4), (0.025, 0))  # So this much of the lines' agreement does not count.
FAR_LESS = 0.4  # Of the lines' agreement. A blurred or badly placed palm seldom gives a witness so little.

# Under some lamps, and between two, strangers are less alike than the threshold allows for.
RIVALS = 12  # It takes this many samples to tell,
PICKED_FROM = (200, 800)  # picked from a gallery of about this size: any few at random are unlike.
LIKENESS = (0.06, 0.08)  # Under the first of these as their lines' median agreement, fading to the second,
LENIENCY = (
    0.25  # the lines are given this much more weight, and the usual doubts are waived. Not so if mirrored,
)
# which is how the other hand comes.

# The subspaces read the broad fields, so marks can win their vote too. It helps only a witness that is
# little weaker than the lines, as with a faint palm, and not one far behind them, as with a mark.
VOTE = (0.3, 0.8)  # Over this share of the ballots, they come to vouch for a subject.
BEHIND = np.array([0.14, 0.14, 0.14, 0.14, 0.4, 0.14])  # Where credit ends. Blur sets the flow far back.
FADING = 0.1  # It starts to fade this much sooner.


@dataclass(frozen=True)
class Testimony:
    lines: Floats  # (samples,): their agreement as a whole
    witnesses: Floats  # (samples, 6)
    mirrored: Ints | int = 0  # (samples,): 1 where it is the probe's mirror image that agrees

    @classmethod
    def of(cls, overlay: Overlay) -> "Testimony":
        lines, maps = overlay.lines[:, WHOLE].copy(), overlay.maps
        flow = _beyond(maps[:, 1], np.interp(lines, *SMEAR_LEAK))
        broad = _beyond(maps @ FOLDS_AND_FLOW, np.interp(lines, *FILM_LEAK))
        witnesses = np.column_stack([overlay.lines[:, WHOLE + 1 :], maps[:, 0], flow, broad]) * WEIGHTS
        return cls(lines, witnesses, overlay.side.copy())

    def alone(self, *, vouched: bool = False) -> Floats:
        """Return each sample's score as if there were no other."""
        return _score(self.lines, self._credited(vouched) if vouched else self.witnesses)

    def among(self, subjects: Ints, vote: Floats, proven: NDArray[np.bool_], size: int = 0) -> Floats:
        """Return each sample's score, given its subject's number and share of the ballots.

        The threshold grows with the gallery's `size`, to pay for more strangers. But marks gain chances only
        from strangers who bear them, and those show as a crowd. So the witnesses are spared that growth.
        """
        vouched, unlike = np.interp(vote, VOTE, (0, 1)) * proven, 0.0
        if len(vote) >= RIVALS:
            median = np.sort(self.lines)[len(vote) // 2]
            unlike = (
                np.interp(median, LIKENESS, (1, 0))
                * np.interp(size, PICKED_FROM, (0, 1))
                * (1 - self.mirrored)
            )
        witnesses, doubt = self._credited(vouched[:, None]), np.where(proven, USUAL * (1 - unlike), UNPROVEN)
        suspects = crowd.suspects_of(self.lines / growth(size), self.alone(), subjects[:, None] == subjects)
        lines, broad = self.lines * (1 + LENIENCY * unlike), witnesses[:, BROAD]
        if suspects.any():
            doubt = np.maximum(doubt, crowd.fullness(suspects.sum(axis=1)))
            witnesses = self._cautious(witnesses, suspects)
        joint = (lines + broad) / 2 - JOINT_CAUTION * doubt
        kinship = np.interp(self.lines, *KINSHIP) * (1 - unlike)
        return _score(lines, growth(size) * np.column_stack([witnesses, joint, lines - kinship]))

    def _cautious(self, credited: NDArray[Any], suspects: NDArray[Any]) -> NDArray[Any]:
        """Return the witnesses less their cautions, and as one more their lead on the crowd."""
        sole = SOLE_CAUTION * crowd.fullness(crowd.stopped_only_by(FLOW, self.witnesses, suspects))
        cautions = CAUTIONS * crowd.fullness(crowd.stopped_by(self.witnesses, suspects))
        cautions[:, FLOW] += sole
        return np.column_stack([credited - cautions, crowd.lead(credited, self.witnesses, suspects) - sole])

    def marked(self, least: float) -> NDArray[np.bool_]:
        """Say whose lines pass the threshold `least`, while a witness fails and finds far less."""
        weakest: Floats = np.delete(self.witnesses, HALF, axis=1).min(axis=1)
        far_less: Floats = np.clip(FAR_LESS * self.lines, least / 2, least)
        return (self.lines >= least) & (weakest < far_less)

    def _credited(self, vouched: NDArray[Any] | float) -> NDArray[Any]:
        credit = CREDITS * ((BEHIND + self.witnesses - self.lines[:, None]) / FADING).clip(0, 1)
        return np.asarray(self.witnesses + vouched * credit)


def _beyond(agreement: Floats, leak: NDArray[Any]) -> Floats:
    return np.asarray((agreement - leak) / (1 - leak), np.float32)


def _score(lines: NDArray[Any], witnesses: NDArray[Any]) -> Floats:
    return np.asarray(np.minimum(lines, witnesses.min(axis=1)).clip(0, 1), np.float32)
