"""The first look at a gallery: 64 bits of each key, 512 keys in one instruction.

A query's surest bit at each central point is seldom wrong, so these few tell a likely pair from the rest.
Which bits they are depends on the query, so a block of keys is stored a second time bit by bit: one cache
line holds the same bit of every key, and a query adds up just the lines that it wants.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Ints, Words
from palmid.kernels import kernel
from palmid.kernels.bits import DIGITS, KEY_WORDS, LINE, VOTERS, popcount, prefetch, tally
from palmid.matching.queries import ALWAYS_SET, NEVER_SET

BLOCK_KEYS = 64 * LINE
PLANE_WORDS = (ALWAYS_SET + 1) * LINE  # A block starts with its lines of bits. Its keys follow, whole.
BLOCK_WORDS = PLANE_WORDS + BLOCK_KEYS * KEY_WORDS
LIKELY = 50  # This many queries are about as likely as the first.


@kernel
def slice_bits(blocks: Words, octets: Ints) -> None:
    """Copy keys into their blocks' lines of bits. Each of `octets` is a first row, divided by 8."""
    for octet in octets:
        block, column = blocks[8 * octet // BLOCK_KEYS].view(np.uint8), octet % (BLOCK_KEYS // 8)
        keys = block[8 * (PLANE_WORDS + 8 * column * KEY_WORDS) :]
        block[8 * LINE * ALWAYS_SET + column] = 255
        for point in range(VOTERS):
            eight = np.uint64(0)
            for row in range(8):
                eight |= np.uint64(keys[8 * KEY_WORDS * row + point]) << np.uint64(8 * row)
            for bit in range(8):  # The product gathers the lowest bit of each byte into the highest byte.
                lowest = eight >> np.uint64(bit) & np.uint64(0x0101010101010101)
                gathered = lowest * np.uint64(0x0102040810204080) >> np.uint64(56)
                block[8 * LINE * (8 * point + bit) + column] = gathered


@kernel
def sift(
    voters: NDArray[np.uint16], voting: Ints, blocks: Words, live: NDArray[np.bool_], bar: float, room: int
) -> Ints:
    """Return (pairs, 3): each live row and query whose voters agree past the bar, and how many disagree.

    The bar is in deviations of chance, and higher for the less likely queries. It is raised whenever
    the pairs fill their `room`.
    """
    found, size, limits = np.empty((room, 3), np.int64), 0, np.empty_like(voting)
    _set_limits(limits, voting, bar)
    counts, alive = np.empty((DIGITS + 1, LINE), np.uint64), np.empty(LINE, np.uint64)
    lines_ahead, last = -(-NEVER_SET // len(voting)), (len(live) - 1) // BLOCK_KEYS
    for block in range(last + 1):
        planes, following = blocks[block], blocks[min(block + 1, last)]
        _pack(live[block * BLOCK_KEYS : (block + 1) * BLOCK_KEYS], alive)
        for query in range(len(voting)):
            for line in range(query * lines_ahead, min((query + 1) * lines_ahead, NEVER_SET)):
                prefetch(following, line * LINE)
            if not tally(planes, voters, VOTERS * query, limits[query], counts):
                continue
            for word in range(LINE):
                passed = counts[DIGITS, word] & alive[word]
                while passed:
                    lane = np.uint64(popcount(~passed & passed - np.uint64(1)))
                    passed &= passed - np.uint64(1)
                    against = 0
                    for digit in range(DIGITS):
                        against |= popcount(counts[digit, word] >> lane & np.uint64(1)) << digit
                    if size == room:
                        size = _keep_better_half(found, voting, limits)
                    found[size, 0] = block * BLOCK_KEYS + 64 * word + np.int64(lane)
                    found[size, 1], found[size, 2] = query, against
                    size += against < limits[query]
    return found[:size]


@kernel
def handicap(query: Any) -> Any:
    """A query's odds fall about as its rank rises. A true pair leads by some 4 deviations."""
    return np.log1p(query / LIKELY) / 4


@kernel
def _set_limits(limits: Ints, voting: Ints, bar: float) -> None:
    """Write the fewest votes against that fail each query."""
    for query, votes in enumerate(voting):
        limits[query] = max(
            int(np.floor((votes - (bar + handicap(query)) * np.sqrt(votes)) / 2)) + (votes > 0 or bar < 0), 0
        )


@kernel
def _keep_better_half(found: Ints, voting: Ints, limits: Ints) -> int:
    """Raise the bar past the median. The earliest pairs that are level with it fill up the half."""
    votes, half, size = voting[found[:, 1]], len(found) // 2, 0
    leads = (votes - 2 * found[:, 2]) / np.sqrt(np.maximum(votes, 1)) - handicap(found[:, 1])
    median = np.partition(leads, half)[half]
    _set_limits(limits, voting, median + 1e-6)
    spare = half - np.count_nonzero(leads > median)
    for pair in range(len(found)):
        spare -= leads[pair] == median
        for part in range(3):
            found[size, part] = found[pair, part]
        size += leads[pair] > median or (leads[pair] == median and spare >= 0)
    return size


@kernel
def _pack(flags: NDArray[np.bool_], words: Words) -> None:
    for word in range(LINE):
        part, bits = flags[64 * word : 64 * word + 64], np.uint64(0)
        for lane in range(len(part)):
            bits |= np.uint64(part[lane]) << np.uint64(lane)
        words[word] = bits
