"""Search keys: 968 bits that rank a whole gallery at a few processor cycles a sample.

A key holds one byte for each point of an 11 x 11 lattice: four bits say whether a fold of each
orientation crosses there, and four whether the skin flows that way more than round about.
It needs no training. A probe is looked up under many poses, each read off a moved lattice.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey, Ints, Words
from palmid.kernels import kernel
from palmid.kernels.bits import popcount
from palmid.kernels.simd import aligned_zeros
from palmid.matching.filters import SIDE
from palmid.matching.poses import POSES, grid, move

LATTICE = 11
KEY_WORDS = 16
BLOCK_KEYS = (
    128  # Keys are stored word by word in blocks of this many, so that one instruction serves several.
)
SURE = 0.6  # A probe's bit counts when its response is this share of the channel's mean size or more.
OUTSIDE = SIDE * SIDE
ROW_BITS, POSE_BITS = 32, 12

# From the fields' channels to the eight of a key.
_TO_BITS = np.zeros((5, 8), np.float32)
_TO_BITS[:3, :4] = [(1, 1, 1, 1), (1, -1, 0, 0), (0, 0, 1, -1)]
_TO_BITS[3:, 4:] = [(1, 0, 1, 1), (0, 1, 1, -1)]


@dataclass(frozen=True)
class Queries:
    """One probe's key under each of the likeliest poses."""

    keys: Words  # (poses, KEY_WORDS)
    masks: Words  # the same shape: the bits that count

    def __len__(self) -> int:
        return len(self.keys)

    def first(self, poses: int) -> "Queries":
        return Queries(self.keys[:poses], self.masks[:poses])

    @classmethod
    def alternating(cls, each: Sequence["Queries"]) -> "Queries":
        keys, masks = np.hstack([one.keys for one in each]), np.hstack([one.masks for one in each])
        return cls(keys.reshape(-1, KEY_WORDS), masks.reshape(-1, KEY_WORDS))


class KeyPlanes:
    """A key byte and its mask for every pixel of a capture."""

    def __init__(self, fields: Floats) -> None:
        channels = (fields @ _TO_BITS).transpose(2, 0, 1)
        self._signs, self._sure = _planes(
            np.array([cv2.resize(one, (SIDE, SIDE)).ravel() for one in channels])
        )

    def queries(self, poses: int) -> Queries:
        pixels = _lattices()[:poses]
        return Queries(_read(self._signs, pixels).view(np.uint64), _read(self._sure, pixels).view(np.uint64))


@cache
def _lattices() -> NDArray[np.uint16]:
    """Return (poses, 128): the pixel that each byte of a key is read from."""
    step = SIDE / LATTICE
    points = np.rint(move(grid(LATTICE, step / 2 - 0.5, step), POSES))
    inside = ((points >= 0) & (points < SIDE)).all(axis=-1)
    pixels = np.full((len(POSES), 8 * KEY_WORDS), OUTSIDE, np.uint16)
    pixels[:, : LATTICE**2] = np.where(inside, points @ (1, SIDE), OUTSIDE)
    return pixels


@kernel
def _planes(channels: Floats) -> tuple[Grey, Grey]:
    signs, sure = np.zeros(OUTSIDE + 1, np.uint8), np.zeros(OUTSIDE + 1, np.uint8)
    for bit in range(8):
        channel = channels[bit]
        least = np.float32(SURE * np.abs(channel).sum() / OUTSIDE)
        for pixel in range(OUTSIDE):
            signs[pixel] |= (channel[pixel] > 0) << bit
            sure[pixel] |= (abs(channel[pixel]) > least) << bit
    return signs, sure


@kernel
def _read(plane: Grey, pixels: NDArray[np.uint16]) -> Grey:
    keys = np.empty(pixels.shape, np.uint8)
    for pose in range(pixels.shape[0]):
        for byte in range(pixels.shape[1]):
            keys[pose, byte] = plane[pixels[pose, byte]]
    return keys


def empty_blocks(capacity: int) -> Words:
    cache_lines = -(-capacity // BLOCK_KEYS) * KEY_WORDS * BLOCK_KEYS // 8
    return aligned_zeros(cache_lines).view(np.uint64).reshape(-1, KEY_WORDS, BLOCK_KEYS)


def put_keys(blocks: Words, rows: Ints, keys: Words) -> None:
    blocks[rows // BLOCK_KEYS, :, rows % BLOCK_KEYS] = keys


def get_keys(blocks: Words, rows: Ints) -> Words:
    return blocks[rows // BLOCK_KEYS, :, rows % BLOCK_KEYS]


def rank_keys(queries: Queries, keys: Words, count: int) -> tuple[Ints, Ints]:
    """As `rank_blocks`, for keys (n, KEY_WORDS) that are not yet in blocks."""
    blocks = empty_blocks(len(keys))
    put_keys(blocks, np.arange(len(keys)), keys)
    return rank_blocks(queries, blocks, np.ones(len(keys), np.bool_), count)


def rank_blocks(queries: Queries, blocks: Words, live: NDArray[np.bool_], count: int) -> tuple[Ints, Ints]:
    """Return the `count` live rows that agree best with any query, best first, and that query's pose.

    Agreement is (equal bits - unequal bits) / sqrt(bits compared), so chance agreement has the same
    spread whatever the overlap.
    """
    found = _scan(queries.keys, queries.masks, blocks, live, count)
    return ~found & (2**ROW_BITS - 1), ~(found >> ROW_BITS) & (2**POSE_BITS - 1)


@kernel
def _scan(keys: Words, masks: Words, blocks: Words, live: NDArray[np.bool_], count: int) -> Ints:
    """Return the best (agreement, pose, row), each packed in one integer. Ties go to the earlier."""
    offset, slope = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint32)
    for pose in range(len(keys)):
        bits = 0
        for word in range(KEY_WORDS):
            bits += popcount(masks[pose, word])
        weight = int(4096 / np.sqrt(max(bits, 1))) << POSE_BITS
        offset[pose], slope[pose] = bits * weight + (2**POSE_BITS - 1 - pose), 2 * weight
    nothing = np.iinfo(np.int64).min
    heap, floor = [nothing] * count, nothing
    best, first_half = np.empty(BLOCK_KEYS, np.int64), np.empty(BLOCK_KEYS, np.int64)
    for start in range(0, len(live), BLOCK_KEYS):
        block = blocks[start // BLOCK_KEYS].ravel()
        best[:] = nothing
        for pose in range(len(keys)):
            key, mask, full, cost = keys[pose], masks[pose], offset[pose], slope[pose]
            for lane in range(BLOCK_KEYS):  # In halves, since a whole key and mask overflow the registers.
                unequal = 0
                for word in range(KEY_WORDS // 2):
                    unequal += popcount((block[word * BLOCK_KEYS + lane] ^ key[word]) & mask[word])
                first_half[lane] = unequal
            for lane in range(BLOCK_KEYS):
                unequal = first_half[lane]
                for word in range(KEY_WORDS // 2, KEY_WORDS):
                    unequal += popcount((block[word * BLOCK_KEYS + lane] ^ key[word]) & mask[word])
                best[lane] = max(best[lane], full - np.int64(np.uint32(unequal) * cost))
        for row in range(start, min(start + BLOCK_KEYS, len(live))):
            entry = best[row - start] << ROW_BITS | (2**ROW_BITS - 1 - row)
            if entry > floor and live[row]:
                heapq.heapreplace(heap, entry)
                floor = heap[0]
    found = np.empty(count, np.int64)
    for place in range(count):
        found[count - 1 - place] = heapq.heappop(heap)
    return found[found > nothing]
