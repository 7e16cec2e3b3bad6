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

# The witnesses beside the lines as a whole. The weight puts one stranger under the threshold, the caution
# puts many there, and the credit is what a vote can add.
WEIGHTS, CAUTIONS, CREDITS = np.array(
    [
        (1.2, 0.06, 0.025),  # Lines on the faintest skin: not scratches, dust, print or a shadow's edge.
        (1.4, 0.10, 0.05),  # Lines of the weakest orientation: not streaks.
        (1.6, 0.06, 0.05),  # Lines in the weaker half: not a picture spliced from two palms.
        (1.0, 0.08, 0.06),  # Folds: not a sensor's pattern.
        (1.1, 0.16, 0.06),  # Flow: not blotches.
        (1.1, 0.05, 0.06),  # Folds and flow together, less what leaks in from the lines: not a fine film.
    ],
    np.float32,
).T
HALF = 2
FOLDS_AND_FLOW = np.array([0.7, 0.3], np.float32)
# At each agreement of the lines, the most that a film which caused all of it would give the broad fields.
LEAK = ((0, 0.35, 0.65), (0, 0.26, 0.6))

# Strangers whose lines agree show marks, and which witness stands in their way. That one is alone against
# many chances, and must be surer.
SUSPECT = (0.15, 0.2)  # Over this range, the agreement of a stranger's lines ceases to be chance.
SOUND = 0.26  # A subject whom every witness gives this much is no stranger.
CROWD = 6  # This many suspect samples call for all of the caution.
FAR_LESS = 0.4  # Of the lines' agreement. A blurred or badly placed palm seldom gives a witness so little.

# Under some lamps, and between two, strangers are less alike than the threshold allows for.
RIVALS = 12  # It takes this many samples to tell.
LIKENESS = (0.03, 0.06)  # Over this range of their median agreement,
LENIENCY = (1.2, 1.0)  # the lines are given this weight.

# The subspaces read the broad fields, so marks can win their vote too. It helps only a witness that is
# little weaker than the lines, as with a faint palm, and not one far behind them, as with a mark.
VOTE = (0.3, 0.8)  # Over this share of the ballots, they come to vouch for a subject.
BEHIND = np.array([0.14, 0.14, 0.14, 0.14, 0.3, 0.14])  # Where credit ends. Blur sets the flow far back.
FADING = 0.1  # It starts to fade this much sooner.


@dataclass(frozen=True)
class Testimony:
    lines: Floats  # (samples,): their agreement as a whole
    witnesses: Floats  # (samples, 6)
    likeness: Floats  # (samples,): the mean agreement of lines, folds and flow

    @classmethod
    def of(cls, overlay: Overlay) -> "Testimony":
        lines, maps = overlay.lines[:, WHOLE].copy(), overlay.maps
        leak = np.interp(lines, *LEAK).astype(np.float32)
        broad = (maps @ FOLDS_AND_FLOW - leak) / (1 - leak)
        witnesses = np.column_stack([overlay.lines[:, WHOLE + 1 :], maps, broad]) * WEIGHTS
        return cls(lines, witnesses, (lines + maps.sum(axis=1)) / 3)

    def alone(self, *, vouched: bool = False) -> Floats:
        """Return each sample's score as if there were no other."""
        return _score(self.lines, self._credited(vouched) if vouched else self.witnesses)

    def among(self, subjects: Ints, vote: Floats, proven: NDArray[np.bool_]) -> Floats:
        """Return each sample's score, given its subject's number and share of the ballots."""
        lines, vouched = self.lines, np.interp(vote, VOTE, (0, 1))[:, None].astype(np.float32)
        if len(lines) >= RIVALS:
            lines = lines * np.interp(np.sort(self.likeness)[len(lines) // 2], LIKENESS, LENIENCY)
        same = subjects[:, None] == subjects
        suspicion = np.interp(self.lines, SUSPECT, (0, 1)) * ~(same @ (self.alone() >= SOUND))
        stopped = suspicion[:, None] * (self.witnesses == self.witnesses.min(axis=1, keepdims=True))
        caution = CAUTIONS * np.minimum(np.log1p(~same @ stopped) / np.log1p(CROWD), 1)
        return _score(lines, self._credited(vouched * proven[:, None]) - caution)

    def marked(self, least: float) -> NDArray[np.bool_]:
        """Say whose lines pass the threshold `least`, while a witness fails and finds far less."""
        weakest: Floats = np.delete(self.witnesses, HALF, axis=1).min(axis=1)
        far_less: Floats = np.clip(FAR_LESS * self.lines, least / 2, least)
        return (self.lines >= least) & (weakest < far_less)

    def _credited(self, vouched: Floats | float) -> NDArray[Any]:
        credit = CREDITS * ((BEHIND + self.witnesses - self.lines[:, None]) / FADING).clip(0, 1)
        return np.asarray(self.witnesses + vouched * credit)


def _score(lines: NDArray[Any], witnesses: NDArray[Any]) -> Floats:
    return np.asarray(np.minimum(lines, witnesses.min(axis=1)).clip(0, 1), np.float32)
