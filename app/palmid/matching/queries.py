"""A capture's search key, read under many poses.

A key holds one byte for each point of an 11 x 11 lattice: four bits say whether a fold of each
orientation crosses there, and four whether the skin flows that way more than round about.
It needs no training. A probe is looked up under many poses, each read off a moved lattice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey, Ints, Words
from palmid.kernels import kernel
from palmid.kernels.bits import KEY_WORDS, LINE, VOTERS, popcount
from palmid.matching.filters import SIDE
from palmid.matching.poses import CENTRE, POSES, grid, move

LATTICE = 11
SURE = 0.6  # A probe's bit counts when its response is this share of the channel's mean size or more.
MIRRORED = 4  # One query in this many is of the mirror image. A front camera's ROI is cut with care.
OUTSIDE = SIDE * SIDE
# Each central point may vote on one bit of its byte. A voter abstains by naming a bit that no key has set or,
# if it wants a set bit, one that all have.
NEVER_SET, ALWAYS_SET = 8 * VOTERS, 8 * VOTERS + 1

# From the fields' channels to the eight of a key.
_TO_BITS = np.zeros((5, 8), np.float32)
_TO_BITS[:3, :4] = [(1, 1, 1, 1), (1, -1, 0, 0), (0, 0, 1, -1)]
_TO_BITS[3:, 4:] = [(1, 0, 1, 1), (0, 1, 1, -1)]

Pixels = NDArray[np.uint32]


@dataclass(frozen=True)
class Queries:
    """One probe's key under each of the likeliest poses, the likeliest first."""

    poses: Ints  # (queries,): which of POSES
    sides: Ints  # (queries,): 1 for the mirror image
    keys: Words  # (queries, KEY_WORDS)
    masks: Words  # the same shape: the bits that count
    voters: NDArray[np.uint16]  # (queries, VOTERS): the central points' surest bits, as `tally` takes them
    counts: Ints  # (queries, 2): the bits that count, and the voters that do not abstain

    def __len__(self) -> int:
        return len(self.keys)

    def first(self, count: int) -> "Queries":
        return Queries(*(column[:count] for column in vars(self).values()))

    @classmethod
    def read(cls, sides: Sequence[Pixels], poses: int) -> "Queries":
        """Take the `key_pixels` of a capture, and perhaps those of its mirror image."""
        chosen, mirrored = _turns(poses, len(sides))
        keys, masks, voters, counts = _read(np.array(sides), _lattices(), chosen, mirrored)
        return cls(chosen, mirrored, keys, masks, voters, counts)


def key_pixels(fields: Floats) -> Pixels:
    """Return for each pixel, from the lowest byte: its key byte, that byte's mask, and its surest bit.

    The last is the bit's number, plus 8 if it is clear or 16 if it is set; or 0 where there is no skin.
    """
    return _pixels(_TO_BITS.T @ fields.reshape(-1, len(_TO_BITS)).T)


@cache
def _turns(poses: int, sides: int) -> tuple[Ints, Ints]:
    if sides == 1:
        return np.arange(poses), np.zeros(poses, np.int64)
    turn = np.arange(poses * MIRRORED // (MIRRORED - 1))
    mirrored = turn % MIRRORED == MIRRORED - 1
    return np.where(mirrored, turn // MIRRORED, turn - turn // MIRRORED), mirrored.astype(np.int64)


@cache
def _lattices() -> NDArray[np.uint16]:
    """Return (poses, 128): the pixel that each byte of a key is read from, the central points first."""
    step = SIDE / LATTICE
    lattice = grid(LATTICE, step / 2 - 0.5, step)
    outwards = np.argsort(np.hypot(*(lattice - CENTRE).T).round(6), kind="stable")
    points = np.rint(move(lattice[outwards], POSES))
    inside = ((points >= 0) & (points < SIDE)).all(axis=-1)
    pixels = np.full((len(POSES), 8 * KEY_WORDS), OUTSIDE, np.uint16)
    pixels[:, : LATTICE**2] = np.where(inside, points @ (1, SIDE), OUTSIDE)
    return pixels


@kernel
def _doubled(image: Floats) -> Floats:
    """Enlarge to SIDE, bilinearly."""
    large, row = np.empty((SIDE, SIDE), np.float32), np.empty(SIDE // 2 + 2, np.float32)
    most, rest = np.float32(0.75), np.float32(0.25)
    for y in range(SIDE):
        near, far = image[y // 2], image[min(max(y // 2 - 1 + y % 2 * 2, 0), SIDE // 2 - 1)]
        for x in range(SIDE // 2):
            row[x + 1] = most * near[x] + rest * far[x]
        row[0], row[-1] = row[1], row[-2]
        for x in range(SIDE // 2):
            large[y, 2 * x] = most * row[x + 1] + rest * row[x]
            large[y, 2 * x + 1] = most * row[x + 1] + rest * row[x + 2]
    return large


@kernel
def _pixels(channels: Floats) -> Pixels:
    pixels, surest = np.zeros(OUTSIDE + 1, np.uint32), np.zeros(OUTSIDE, np.uint32)
    strongest = np.zeros(OUTSIDE, np.float32)
    for bit in range(8):
        channel, total = _doubled(channels[bit].reshape(SIDE // 2, SIDE // 2)).ravel(), np.float32(1e-12)
        for pixel in range(OUTSIDE):
            total += abs(channel[pixel])
        scale = np.float32(OUTSIDE) / total
        for pixel in range(OUTSIDE):
            size = abs(channel[pixel]) * scale
            pixels[pixel] |= np.uint32((channel[pixel] > 0) << bit | (size > np.float32(SURE)) << 8 + bit)
            vote = np.uint32(bit + (16 if channel[pixel] > 0 else 8) << 16)
            surest[pixel] = vote if size > strongest[pixel] else surest[pixel]
            strongest[pixel] = max(strongest[pixel], size)
    pixels[:OUTSIDE] |= surest
    return pixels


@kernel
def _read(
    pixels: Pixels, lattices: NDArray[np.uint16], poses: Ints, sides: Ints
) -> tuple[Words, Words, NDArray[np.uint16], Ints]:
    keys: Grey = np.empty((len(poses), 8 * KEY_WORDS), np.uint8)
    masks: Grey = np.empty_like(keys)
    voters, counts = np.empty((len(poses), VOTERS), np.uint16), np.empty((len(poses), 2), np.int64)
    seen, mask_words = np.empty(8 * KEY_WORDS, np.uint32), masks.view(np.uint64)
    half = VOTERS // 2
    wanting = np.empty((2, VOTERS + 1), np.uint16)  # A clear bit, and a set one.
    for query in range(len(poses)):
        side, pose, bits = sides[query], poses[query], 0
        for point in range(len(seen)):
            seen[point] = pixels[side, lattices[pose, point]]
        for point in range(len(seen)):
            keys[query, point], masks[query, point] = seen[point], seen[point] >> 8
        for word in range(KEY_WORDS):
            bits += popcount(mask_words[query, word])
        clear = set_ = np.uint64(0)
        for point in range(VOTERS):
            vote = seen[point] >> 16
            wanting[0, clear] = wanting[1, set_] = LINE * (8 * point + (vote & 7))
            clear, set_ = clear + np.uint64(vote >> 3 & 1), set_ + np.uint64(vote >> 4)
        for seat in range(half):  # Any more than this go without, the outermost first.
            voters[query, seat] = wanting[0, seat] if seat < np.int64(clear) else LINE * NEVER_SET
            voters[query, half + seat] = wanting[1, seat] if seat < np.int64(set_) else LINE * ALWAYS_SET
        counts[query, 0], counts[query, 1] = bits, np.minimum(clear, half) + np.minimum(set_, half)
    return keys.view(np.uint64), mask_words, voters, counts
