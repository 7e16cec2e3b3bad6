"""Locating a palm by the joints of the hand, before any background."""

from dataclasses import replace

import cv2
import numpy as np

from palmid.capture.locating.networks import MIDDLE, WRIST, Skeleton, Window, propose, trace
from palmid.capture.locating.sighting import PalmFrame, Sighting, Trust
from palmid.capture.picture import Picture
from palmid.capture.reasons import BACK_OF_HAND, CLOSED_HAND, SEVERAL_HANDS, TILTED

MOST_PROPOSALS = 3
MOST_LOOKS = 4
FAINT, PRESENT = 0.2, 0.8  # The landmark network's confidence that earns another look, and that convinces.
PLAINLY_PRESENT = 0.95  # What the network makes of a contact scanner's picture stays below this.
# The probability of a palm. Nails and knuckles make a back plain, so doubt speaks for a faint palm.
PLAIN_BACK, BACK, PLAIN_PALM = 0.15, 0.3, 0.8
SETTLED = 0.06  # In spans: how far the palm's joints may move between two looks.
SQUARE_ON = 0.08  # One look will do up to this squash. Builds give about 0.03, and 30 degrees of tilt 0.07.
FRAMED = 0.3  # In radii: how far that look's window may be off in place, and in size or angle.
DISTANT = 0.1  # A palm this short, as a share of the frame, may be a bystander's.
LIKE_SIZE = 0.6  # A second hand of this share of the first one's length may be the one that is meant.

# Where the wrist, the thumb's root and the four knuckles lie in the frame of a left palm, and how
# firmly. The wrist is often under a sleeve or out of the picture.
PALM_JOINTS = [0, 1, 5, 9, 13, 17]
USUAL = np.array([0.4 + 2.2j, -0.41 + 2j, -0.66 + 0.33j, -0.2 + 0.16j, 0.27 + 0.16j, 0.75 + 0.32j])
WEIGHTS = np.array([0.3, 0.3, 1, 1, 1, 1])
MOST_SQUASH = 1 / 3  # One axis at half of the other: a tilt of 60 degrees.
MIDDLE_JOINTS, LAST_JOINTS, FINGERTIPS = [6, 10, 14, 18], [7, 11, 15, 19], [8, 12, 16, 20]


def locate(picture: Picture, width: float = 1.2, gain: float = 1) -> Sighting | None:
    """Search a view that is `width` pictures wide, and brighter by `gain`."""
    hands = _hands(picture, width, gain)
    if not hands:
        return None
    hand, *others = sorted(hands, key=lambda each: -_length(each))
    frame = _fit(hand)
    sighting = frame.sighting(picture)
    knuckles, tips = (((hand.joints[each] - frame.origin) / frame.down).real for each in (MIDDLE, FINGERTIPS))
    faults = {
        SEVERAL_HANDS: any(_length(other) > LIKE_SIZE * _length(hand) for other in others),
        BACK_OF_HAND: hand.palm_side < BACK,
        CLOSED_HAND: np.count_nonzero(tips > knuckles) >= 2,
        TILTED: abs(frame.squash) > MOST_SQUASH,
    }
    # With no fingers to go by, as on a contact scanner, the network guesses.
    sure = _side_is_plain(hand.palm_side) and _has_fingers(picture, hand, sighting.roi.mean())
    sure = sure and hand.presence > PLAINLY_PRESENT
    distant = _length(hand) < DISTANT * max(picture.grey.shape)
    sure = sure or bool(faults[SEVERAL_HANDS])  # Any other locator would pick one of them.
    found = tuple(reason for reason, holds in faults.items() if holds) + sighting.faults
    trust = Trust.SURE if sure and not distant else Trust.LIKELY
    return replace(sighting, faults=found, known_hand=sure, trust=trust, by_camera=True)


def _hands(picture: Picture, width: float, gain: float) -> list[Skeleton]:
    height, breadth = picture.grey.shape
    view = Window(complex(breadth, height) / 2, -0.5j * width * max(breadth, height))
    hands: list[Skeleton] = []
    for window in propose(picture, view, gain)[:MOST_PROPOSALS]:
        if hands and abs(window.up) < LIKE_SIZE**2 * abs(hands[0].window().up):
            break
        hand = _settle(picture, window)
        if hand and all(_apart(hand, other) > 1 for other in hands):
            hands.append(hand)
    return hands


def _settle(picture: Picture, window: Window) -> Skeleton | None:
    """Let each look frame the next until two agree, and average those.

    The network sees less tilt than there is, so each look undoes what the last one found. Every other is
    mirrored, so that their errors differ.
    """
    hand = trace(picture, window)
    if _is_easy(hand, window):
        return hand
    if hand.presence < FAINT:
        return None
    best = None
    for look in range(1, MOST_LOOKS):
        squash = _fit(hand).squash
        window = hand.window(squash * MOST_SQUASH / max(abs(squash), MOST_SQUASH))
        before, hand = hand, trace(picture, window, mirrored=look % 2 == 1)
        if hand.presence > PRESENT:
            other = before if before.presence > PRESENT else hand
            joints, palm_side = (other.joints + hand.joints) / 2, (other.palm_side + hand.palm_side) / 2
            best = Skeleton(joints, hand.presence, palm_side)
            if _apart(before, hand) < SETTLED and _side_is_plain(palm_side):
                break
        elif hand.presence < before.presence:  # A hand grows plainer as it is framed better.
            break
    return best


def _is_easy(hand: Skeleton, window: Window) -> bool:
    """Whether a look has plainly seen a palm, square on and well framed. Another would add little."""
    own = hand.window()
    framed = max(abs(window.centre - own.centre), abs(window.up - own.up)) < FRAMED * abs(own.up)
    plain = hand.presence > PLAINLY_PRESENT and hand.palm_side > PLAIN_PALM
    return framed and plain and abs(_fit(hand).squash) < SQUARE_ON


def _side_is_plain(palm_side: float) -> bool:
    return not PLAIN_BACK < palm_side < PLAIN_PALM


def _has_fingers(picture: Picture, hand: Skeleton, brightness: float) -> bool:
    """Whether the fingers reach into the picture, and lie there on something about as bright as the palm."""
    joints = hand.joints[MIDDLE_JOINTS + LAST_JOINTS + FINGERTIPS]
    held = picture.holds(joints)
    shades = np.array([cv2.getRectSubPix(picture.grey, (5, 5), (at.real, at.imag)).mean() for at in joints])
    seen = held & (shades > brightness / 3) & (shades < 3 * brightness)
    return bool(seen[: len(MIDDLE_JOINTS)].sum() >= 3 and (held & ~seen).sum() < 4)


def _length(hand: Skeleton) -> float:
    return float(abs(hand.joints[MIDDLE] - hand.joints[WRIST]))


def _apart(hand: Skeleton, other: Skeleton) -> float:
    """The mean distance between their palms' joints, in spans."""
    distances = abs(hand.joints - other.joints)[PALM_JOINTS]
    return 2 * float(np.average(distances, weights=WEIGHTS)) / _length(hand)


def _fit(hand: Skeleton) -> PalmFrame:
    """The affine map that best takes the usual joints of a palm to these.

    It levels the owner's build along with any tilt, and does so alike in every capture of them.
    """
    usual = USUAL if hand.thumb_on_left else -USUAL.conj()
    terms = np.array([np.ones(len(usual)), usual.real, usual.imag]) * WEIGHTS
    return PalmFrame(*np.linalg.lstsq(terms.T, hand.joints[PALM_JOINTS] * WEIGHTS)[0].tolist())
