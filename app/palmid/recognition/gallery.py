"""The enrolled samples, and the first step of a search: which of them are worth comparing."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Ints
from palmid.matching.search_keys import (
    BLOCK_KEYS,
    KEY_WORDS,
    Queries,
    empty_blocks,
    get_keys,
    put_keys,
    rank_blocks,
)
from palmid.matching.template import unpack

# All that a gallery holds of a sample. Entries are stored too, so a change needs a new TEMPLATE_VERSION.
ENTRY = np.dtype([("id", "<i8"), ("palm", "<i8"), ("owner", "<u4"), ("key", "<u8", KEY_WORDS)])
Entries = NDArray[np.void]

BATCH = 2000
SPARE = 1.25  # Growing copies every key, which ends their sharing between forked processes.


@dataclass(frozen=True, slots=True)
class Sample:
    id: int
    palm_id: int
    subject_id: str
    hand: str | None
    template: bytes


def entries_of(samples: Sequence[Sample]) -> Entries:
    entries = np.empty(len(samples), ENTRY)
    entries["id"] = [sample.id for sample in samples]
    entries["palm"] = [sample.palm_id for sample in samples]
    entries["owner"] = [_owner(sample.subject_id) for sample in samples]
    entries["key"] = unpack([sample.template for sample in samples])["key"]
    return entries


def _owner(subject_id: str) -> int:
    """A number that few subjects share."""
    return int.from_bytes(hashlib.blake2s(subject_id.encode(), digest_size=4).digest())


class Shelf(Protocol):
    """Where a gallery keeps its whole samples, by id."""

    def of(self, ids: Collection[int], /) -> Mapping[int, Sample]:
        """Return those of the samples that still exist."""

    def change(self, added: Mapping[int, Sample], removed: Collection[int], /) -> None: ...


class MemoryShelf:
    def __init__(self) -> None:
        self._samples: dict[int, Sample] = {}

    def of(self, ids: Collection[int]) -> dict[int, Sample]:
        return {sample_id: sample for sample_id in ids if (sample := self._samples.get(sample_id))}

    def change(self, added: Mapping[int, Sample], removed: Collection[int]) -> None:
        self._samples |= added
        for sample_id in removed:
            self._samples.pop(sample_id, None)


class Gallery:
    """A view of the enrolled samples that many threads may read. Views share one append-only store.

    An older view never finds a later addition. It does see a later removal, so that a deleted
    sample leaves memory, and stops matching, at once.
    """

    def __init__(self, shelf: Shelf | None = None, entries: Iterable[Entries] = (), room: int = 0) -> None:
        """`entries` are of samples that are on the shelf already, and `room` is about their number."""
        self._shelf = shelf or MemoryShelf()
        self._rows = self._size = 0
        self._highest = -1  # No id here is above it.
        self._blocks = empty_blocks(BLOCK_KEYS)
        self._ids, self._palms = np.zeros((2, BLOCK_KEYS), np.int64)
        self._owners, self._live = np.zeros(BLOCK_KEYS, np.uint32), np.zeros(BLOCK_KEYS, np.bool_)
        self._reserve(room)
        for batch in entries:
            self._append(batch)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Sample]:
        for rows in self._batches():
            yield from self.get(self._ids[rows].tolist())

    def get(self, ids: Collection[int]) -> list[Sample]:
        """Return those of the samples that still exist, in this order."""
        found = self._shelf.of(ids)
        return [found[sample_id] for sample_id in ids if sample_id in found]

    def of_subject(self, subject_id: str) -> list[Sample]:
        rows = self._alive(self._owners[: self._rows] == _owner(subject_id))
        return [sample for sample in self.get(self._ids[rows].tolist()) if sample.subject_id == subject_id]

    def nearest(self, queries: Queries, count: int) -> dict[int, tuple[int, int]]:
        """Return up to `count` samples whose keys agree best: by id, the palm's id and the best query."""
        rows, best = rank_blocks(queries, self._blocks, self._live[: self._rows], count)
        found = zip(self._palms[rows].tolist(), best.tolist(), strict=True)
        return dict(zip(self._ids[rows].tolist(), found, strict=True))

    def changed(self, added: Sequence[Sample] = (), removed: Collection[int] = ()) -> "Gallery":
        """Return the view after these committed changes. Call it on the newest view only."""
        view = copy(self)
        held = set(self._ids[self._rows_of([sample.id for sample in added])].tolist())
        self._shelf.change({sample.id: sample for sample in added}, removed)
        view._append(entries_of([sample for sample in added if sample.id not in held]))
        view._remove(view._rows_of(removed))
        if view._rows > 2 * len(view) + BLOCK_KEYS:  # Mostly holes: start a new store.
            return Gallery(self._shelf, map(view._entries, view._batches()), len(view))
        return view

    def _alive(self, chosen: NDArray[np.bool_]) -> Ints:
        rows = np.flatnonzero(chosen)
        return rows[self._live[rows]]

    def _rows_of(self, ids: Collection[int]) -> Ints:
        """An index would cost memory, and a pass over two million ids takes a few milliseconds."""
        if known := [sample_id for sample_id in ids if sample_id <= self._highest]:
            return self._alive(np.isin(self._ids[: self._rows], known))
        return np.empty(0, np.int64)

    def _batches(self) -> list[Ints]:
        rows = np.flatnonzero(self._live[: self._rows])
        return np.split(rows, range(BATCH, len(rows), BATCH))

    def _entries(self, rows: Ints) -> Entries:
        entries = np.empty(len(rows), ENTRY)
        entries["id"], entries["palm"] = self._ids[rows], self._palms[rows]
        entries["owner"], entries["key"] = self._owners[rows], get_keys(self._blocks, rows)
        return entries

    def _reserve(self, rows: int) -> None:
        if rows > len(self._live):
            blocks = empty_blocks(int(SPARE * rows))
            blocks[: len(self._blocks)] = self._blocks
            self._blocks, more = blocks, (0, len(blocks) * BLOCK_KEYS - len(self._live))
            self._ids, self._palms = np.pad(self._ids, more), np.pad(self._palms, more)
            self._owners, self._live = np.pad(self._owners, more), np.pad(self._live, more)

    def _append(self, entries: Entries) -> None:
        new = slice(self._rows, self._rows + len(entries))
        self._reserve(new.stop)
        put_keys(self._blocks, np.arange(new.start, new.stop), entries["key"])
        self._ids[new], self._palms[new], self._owners[new] = entries["id"], entries["palm"], entries["owner"]
        self._live[new] = True
        self._rows, self._size = new.stop, self._size + len(entries)
        self._highest = int(entries["id"].max(initial=self._highest))

    def _remove(self, rows: Ints) -> None:
        self._live[rows], self._owners[rows] = False, 0
        put_keys(self._blocks, rows, np.zeros((len(rows), KEY_WORDS), np.uint64))
        self._size -= len(rows)
