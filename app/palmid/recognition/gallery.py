"""The enrolled samples, and the first step of a search: which of them are worth comparing."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from palmid.matching.search_keys import (
    BLOCK_KEYS,
    Queries,
    empty_blocks,
    get_keys,
    put_keys,
    rank_blocks,
    rank_keys,
)
from palmid.matching.template import unpack


@dataclass(frozen=True, slots=True)
class Sample:
    id: int
    palm_id: int
    subject_id: str
    hand: str | None
    template: bytes


class Gallery(Protocol):
    """A view of the enrolled samples that many threads may read."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Sample]: ...

    def get(self, ids: Iterable[int]) -> list[Sample]:
        """Return those of the samples that still exist."""

    def of_subject(self, subject_id: str) -> list[Sample]: ...

    def nearest(self, queries: Queries, count: int, *, exhaustive: bool = True) -> list[Sample]:
        """Return up to `count` samples whose keys agree best with any of the queries.

        Unless the search is `exhaustive`, an index may answer it, and miss some.
        """

    def changed(self, added: Sequence[Sample] = (), removed: Iterable[int] = ()) -> "Gallery":
        """Return the view after these committed changes. Call it on the newest view only."""


FULL_SCAN = 3072  # Up to this many samples meet every pose. Past it, most meet only the likeliest,
LEAST_POSES = 1 / 16  # but at least this share of them,
FINALISTS = 8  # and the best, this many for each one wanted, meet the rest.


def likeliest(queries: Queries, samples: int) -> Queries:
    """Return the queries that every sample meets in a gallery of this size."""
    return queries.first(int(len(queries) * max(FULL_SCAN / max(samples, 1), LEAST_POSES)) + 1)


class MemoryGallery:
    """A gallery in memory. A change costs its own size: views share one append-only store.

    An older view never sees a later addition. It does see a later removal, so that a deleted
    template leaves memory, and stops matching, at once.
    """

    def __init__(self) -> None:
        self._rows = 0
        self._samples: list[Sample | None] = []
        self._row_of: dict[int, int] = {}
        self._rows_of_subject: dict[str, tuple[int, ...]] = {}
        self._blocks = empty_blocks(BLOCK_KEYS)
        self._live = np.zeros(BLOCK_KEYS, np.bool_)

    def __len__(self) -> int:
        return len(self._row_of)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._at(range(self._rows)))

    def get(self, ids: Iterable[int]) -> list[Sample]:
        return self._at(self._row_of.get(sample_id, self._rows) for sample_id in ids)

    def of_subject(self, subject_id: str) -> list[Sample]:
        return self._at(self._rows_of_subject.get(subject_id, ()))

    def nearest(self, queries: Queries, count: int, *, exhaustive: bool = True) -> list[Sample]:
        live = self._live[: self._rows]
        if self._rows <= FULL_SCAN:
            return self._at(rank_blocks(queries, self._blocks, live, count)[0].tolist())
        rows, _ = rank_blocks(likeliest(queries, self._rows), self._blocks, live, FINALISTS * count)
        return self._at(rows[rank_keys(queries, get_keys(self._blocks, rows), count)[0]].tolist())

    def changed(self, added: Sequence[Sample] = (), removed: Iterable[int] = ()) -> "MemoryGallery":
        view = copy(self)
        view._append([sample for sample in added if sample.id not in self._row_of])
        for sample in view.get(set(removed)):
            view._remove(sample)
        if view._rows > 2 * len(view) + BLOCK_KEYS:  # Mostly holes: start a new store.
            return MemoryGallery().changed(list(view))
        return view

    def _at(self, rows: Iterable[int]) -> list[Sample]:
        return [sample for row in rows if row < self._rows and (sample := self._samples[row])]

    def _append(self, samples: Sequence[Sample]) -> None:
        rows = np.arange(self._rows, self._rows + len(samples))
        if self._rows + len(samples) > len(self._live):
            blocks = empty_blocks(2 * (self._rows + len(samples)))
            blocks[: len(self._blocks)] = self._blocks
            self._blocks, self._live = (
                blocks,
                np.pad(self._live, (0, len(blocks) * BLOCK_KEYS - len(self._live))),
            )
        put_keys(self._blocks, rows, unpack([sample.template for sample in samples])["key"])
        self._live[rows] = True
        for sample in samples:
            self._samples.append(sample)
            self._row_of[sample.id] = self._rows
            others = self._rows_of_subject.get(sample.subject_id, ())
            self._rows_of_subject[sample.subject_id] = (*others, self._rows)
            self._rows += 1

    def _remove(self, sample: Sample) -> None:
        row = self._row_of.pop(sample.id)
        self._samples[row], self._live[row] = None, False
        put_keys(self._blocks, np.array([row]), np.zeros(1, np.uint64))
        if others := tuple(other for other in self._rows_of_subject[sample.subject_id] if other != row):
            self._rows_of_subject[sample.subject_id] = others
        else:
            del self._rows_of_subject[sample.subject_id]
