"""Rank a gallery's search keys against a probe's queries.

Agreement is (equal bits - unequal bits) / sqrt(bits compared), so chance agreement has the same spread
whatever the overlap. Ties go to the likelier query, then to the earlier row.
"""

from math import ceil
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Ints, Words
from palmid.kernels import kernel
from palmid.kernels.bits import KEY_WORDS, LINE, VOTERS, prefetch, unequal_bits
from palmid.matching.queries import Queries
from palmid.matching.sieve import BLOCK_KEYS, BLOCK_WORDS, PLANE_WORDS, handicap, sift, slice_bits

__all__ = [
    "BLOCK_KEYS",
    "KEY_WORDS",
    "Queries",
    "empty_blocks",
    "get_keys",
    "put_keys",
    "rank_blocks",
    "rank_keys",
]

EVERY_POSE = 470_000  # Up to this many samples meet every query. Past it, they meet only the likeliest,
LEAST_SHARE = 1 / 8  # but at least this share of them,
FINALISTS = 3  # and the best, this many for each one wanted, meet the rest.
# The sieve lets through this many pairs of a key and a query for each sample wanted. A search with more
SIFTED = 8  # queries is after a fainter match, so each query adds
FOR_EACH_SAMPLE, OF_ALL_PAIRS = 1 / 28, 4e-8
SPARE_ROOM = 4  # Keys agree more often than chance says, and raising the bar on the way is slow.
AHEAD = 16  # Keys on their way from memory while one is compared.
ROW_BITS, QUERY_BITS = 32, 12


def empty_blocks(capacity: int) -> Words:
    """They start on a cache line, and take no memory until they are written."""
    words = np.zeros(-(-capacity // BLOCK_KEYS) * BLOCK_WORDS + LINE, np.uint64)
    return words[-words.ctypes.data // 8 % LINE :][: len(words) - LINE].reshape(-1, BLOCK_WORDS)


def put_keys(blocks: Words, rows: Ints, keys: Words) -> None:
    _whole_keys(blocks)[rows // BLOCK_KEYS, rows % BLOCK_KEYS] = keys
    slice_bits(blocks, np.unique(rows // 8))


def get_keys(blocks: Words, rows: Ints) -> Words:
    return _whole_keys(blocks)[rows // BLOCK_KEYS, rows % BLOCK_KEYS]


def rank_keys(queries: Queries, keys: Words, count: int) -> tuple[Ints, Ints]:
    """As `rank_blocks`, but comparing each of a few keys (n, KEY_WORDS) with every query."""
    return _best(_every_pair(queries.keys, queries.masks, queries.counts, np.array(keys)), count)


def rank_blocks(queries: Queries, blocks: Words, live: NDArray[np.bool_], count: int) -> tuple[Ints, Ints]:
    """Return up to `count` live rows that agree best with any query, best first, and those queries."""
    tried = queries.first(ceil(len(queries) * max(EVERY_POSE / max(len(live), 1), LEAST_SHARE)))
    pairs = max(int(np.count_nonzero(live)), 1) * len(tried)
    room = int(min(SIFTED * count + len(queries) * (FOR_EACH_SAMPLE * count + OF_ALL_PAIRS * pairs), pairs))
    bar = -NormalDist().inv_cdf(room / pairs) if room < pairs else -(VOTERS**0.5)
    bar -= handicap(len(tried) / 4 if room < pairs else len(tried))
    found = sift(tried.voters, tried.counts[:, 1].copy(), blocks, live, bar, SPARE_ROOM * room)
    entries = _these_pairs(queries.keys, queries.masks, queries.counts, blocks, found)
    if len(tried) == len(queries):
        return _best(entries, count)
    rows, _ = _best(entries, FINALISTS * count)
    places, best_queries = rank_keys(queries, get_keys(blocks, rows), count)
    return rows[places], best_queries


def _whole_keys(blocks: Words) -> Words:
    return blocks[:, PLANE_WORDS:].reshape(len(blocks), BLOCK_KEYS, KEY_WORDS)


def _best(entries: Ints, count: int) -> tuple[Ints, Ints]:
    return _first_of_each_row(np.sort(entries), count)


@kernel
def _weight(bits: int) -> int:
    return int(4096 / np.sqrt(max(bits, 1)))


@kernel
def _entry(disagreement: int, query: int, row: int) -> int:
    """Pack a pair into one integer, the lower the better."""
    return (disagreement << QUERY_BITS | query) << ROW_BITS | row


@kernel
def _every_pair(keys: Words, masks: Words, counts: Ints, stored: Words) -> Ints:
    entries = np.full(len(stored), np.iinfo(np.int64).max)
    for query in range(len(keys)):
        bits, weight = counts[query, 0], _weight(counts[query, 0])
        for row in range(len(stored)):
            unequal = unequal_bits(stored, row * KEY_WORDS, keys, masks, query * KEY_WORDS)
            entries[row] = min(entries[row], _entry((2 * unequal - bits) * weight, query, row))
    return entries


@kernel
def _address(row: int) -> int:
    return row // BLOCK_KEYS * BLOCK_WORDS + PLANE_WORDS + row % BLOCK_KEYS * KEY_WORDS


@kernel
def _these_pairs(keys: Words, masks: Words, counts: Ints, blocks: Words, pairs: Ints) -> Ints:
    entries = np.empty(len(pairs), np.int64)
    for pair in range(len(pairs)):
        ahead = _address(pairs[min(pair + AHEAD, len(pairs) - 1), 0])
        prefetch(blocks, ahead)
        prefetch(blocks, ahead + LINE)
        row, query = pairs[pair, 0], pairs[pair, 1]
        at = _address(row)
        bits, unequal = counts[query, 0], unequal_bits(blocks, at, keys, masks, query * KEY_WORDS)
        entries[pair] = _entry((2 * unequal - bits) * _weight(bits), query, row)
    return entries


@kernel
def _first_of_each_row(entries: Ints, count: int) -> tuple[Ints, Ints]:
    found, seen = np.empty((2, min(count, len(entries))), np.int64), {-1}
    for entry in entries:
        row, size = entry & 2**ROW_BITS - 1, len(seen) - 1
        if size == count:
            break
        if row not in seen:
            found[0, size], found[1, size] = row, entry >> ROW_BITS & 2**QUERY_BITS - 1
            seen.add(row)
    return found[0, : len(seen) - 1], found[1, : len(seen) - 1]
