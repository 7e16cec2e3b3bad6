"""The papers' vote: each subspace's exact nearest neighbour among all samples.

Keeping every subspace's features would take 160 kB a sample. But

    |W'p - W'z|^2 = |W'p|^2 + |W'z|^2 - 2 (WW'p).z,

so it is enough to keep the shared Z and one squared length a subspace (6 kB), and to project the probe back.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.kernels import kernel
from palmid.kernels.simd import LANES, add, aligned_zeros, load, multiply, repeat, store
from palmid.subspace.ensemble import Ensemble

PAGE = 128  # Samples to a page. A change copies only the pages that it touches.
CREW = 6  # Subspaces that share each load of a sample: their sums just fit the registers of AVX2.


@dataclass(frozen=True, slots=True)
class _Page:
    """Samples in tiles of `LANES`. Each is its Z, column by column, then its squared lengths."""

    ids: Ints
    id_set: frozenset[int]
    tiles: Floats  # (tiles, d * r + L, LANES)

    @classmethod
    def of(cls, ids: Sequence[int], records: Floats) -> Self:
        count, size = -(-len(ids) // LANES), records.shape[1]
        padded = np.pad(records, ((0, -len(ids) % LANES), (0, 0)))
        tiles = aligned_zeros(count * size).reshape(count, size, LANES)
        tiles[:] = padded.reshape(count, LANES, size).mT
        return cls(np.array(ids, np.int64), frozenset(ids), tiles)

    def records(self) -> Floats:
        return self.tiles.mT.reshape(-1, self.tiles.shape[1])[: len(self.ids)]

    def without(self, removed: frozenset[int]) -> Self:
        kept = np.isin(self.ids, list(self.id_set - removed))
        return self.of(self.ids[kept].tolist(), self.records()[kept])


class ExactVote:
    """An immutable set of samples for an ensemble to vote among."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._pages: list[_Page] = []
        self._foreseen: dict[bytes, tuple[Ints, Floats]] = {}
        self._crews, self._crew_columns = _form_crews(ensemble.columns)

    def __len__(self) -> int:
        return sum(len(page.ids) for page in self._pages)

    def changed(self, ids: Sequence[int], matrices: Floats, removed: Iterable[int] = ()) -> Self:
        """Return a poll with `matrices` added under `ids`, and then the ids `removed` left out."""
        if len(ids) != len(matrices):
            raise ValueError(f"{len(ids)} ids for {len(matrices)} matrices")
        pages = list(self._pages)
        for start in range(0, len(ids), PAGE):
            new_ids, records = list(ids[start : start + PAGE]), self._records(matrices[start : start + PAGE])
            if pages and len(pages[-1].ids) + len(new_ids) <= PAGE:
                last = pages.pop()
                new_ids, records = [*last.ids.tolist(), *new_ids], np.concatenate([last.records(), records])
            pages.append(_Page.of(new_ids, records))
        gone = frozenset(removed)
        poll = copy.copy(self)
        poll._foreseen = {}
        poll._pages = [
            page if gone.isdisjoint(page.id_set) else page.without(gone)
            for page in pages
            if not page.id_set <= gone
        ]
        return poll

    def nearest(self, probe: Floats) -> tuple[Ints, Floats]:
        """Return each subspace's nearest sample and its distance. Of equals, the first added wins."""
        if not self._pages:
            raise ValueError("there are no samples to vote among")
        if self._foreseen and (known := self._foreseen.get(probe.tobytes())):
            return known
        ensemble = self.ensemble
        features = ensemble.features(ensemble.reduce(probe[None]))[0]
        back = (-2 * features @ ensemble.discriminants.mT).reshape(-1, ensemble.row_basis.shape[1])
        queries = np.ascontiguousarray(back[self._crews].mT)
        voters = np.where(self._crews < 0, ensemble.subspaces, self._crews // ensemble.columns.shape[1])
        least = np.full(ensemble.subspaces, np.inf, np.float32)
        winners = np.zeros(ensemble.subspaces, np.int64)
        for page in self._pages:
            _search(page.tiles, page.ids, queries, voters, self._crew_columns, least, winners)
        return winners, np.sqrt(np.maximum(least + np.einsum("lij,lij->l", features, features), 0))

    def nearest_of_each(self, probes: Floats) -> list[tuple[Ints, Floats]]:
        """As `nearest`, but for rounding. Hundreds of probes repay making every sample's features."""
        ensemble, ids = self.ensemble, np.concatenate([page.ids for page in self._pages])
        records = np.hstack([page.records().T for page in self._pages])
        reduced = np.ascontiguousarray(ensemble.reduce(probes).T)
        gallery = records[: -ensemble.subspaces].reshape(*reduced.shape[:2], -1)  # Both are (d, r, n).
        places = np.empty((len(probes), ensemble.subspaces), np.int64)
        distances = np.empty(places.shape, np.float32)
        size = ensemble.columns.shape[1] * ensemble.discriminants.shape[2]
        # With a last row of ones and of -|W'z|^2 / 2, one product ranks the samples.
        asked, known = (
            np.ones((size + 1, len(probes)), np.float32),
            np.empty((size + 1, len(ids)), np.float32),
        )
        for subspace, (columns, weights) in enumerate(
            zip(ensemble.columns, ensemble.discriminants, strict=True)
        ):
            for source, features in ((reduced, asked), (gallery, known)):
                for column, rows in zip(
                    columns, features[:-1].reshape(len(columns), weights.shape[1], -1), strict=True
                ):
                    np.matmul(weights.T, source[column], out=rows)
            known[-1] = records[subspace - ensemble.subspaces] / -2
            places[:, subspace] = nearest = (asked.T @ known).argmax(axis=1)
            distances[:, subspace] = np.linalg.norm(asked[:-1] - known[:-1, nearest], axis=0)
        return list(zip(ids[places], distances, strict=True))

    def foreseeing(self, probes: Floats) -> Self:
        """Return the same poll, with the answers for these probes worked out together."""
        poll = copy.copy(self)
        poll._foreseen = dict(
            zip((probe.tobytes() for probe in probes), self.nearest_of_each(probes), strict=True)
        )
        return poll

    def _records(self, matrices: Floats) -> Floats:
        reduced = self.ensemble.reduce(matrices)
        lengths = self.ensemble.metric.squared_lengths(reduced)
        return np.hstack([reduced.mT.reshape(len(reduced), -1), lengths.T])


def _form_crews(columns: Ints) -> tuple[Ints, Ints]:
    """Group the places in `columns.flat` that name the same column, `CREW` at a time, padded with -1."""
    crews = []
    for column in np.unique(columns):
        places = np.flatnonzero(columns == column)
        crews.append(np.pad(places, (0, -len(places) % CREW), constant_values=-1))
    members = np.concatenate(crews).reshape(-1, CREW)
    return members, columns.ravel()[members[:, 0]]


@kernel
def _search(
    tiles: Floats, ids: Ints, queries: Floats, voters: Ints, columns: Ints, least: Floats, winners: Ints
) -> None:
    """Lower `least` to any sample's smaller |W'z|^2 - 2 (WW'p).z, and note that sample in `winners`."""
    subspaces = len(least)
    totals = aligned_zeros(subspaces + 1)  # The last row takes the crews' padding.
    for number in range(len(tiles)):
        tile = tiles[number]
        for subspace in range(subspaces):
            store(totals, subspace, load(tile, len(tile) - subspaces + subspace))
        _add_products(tile, queries, voters, columns, totals)
        for subspace in range(subspaces):
            for lane in range(min(LANES, len(ids) - number * LANES)):
                if totals[subspace, lane] < least[subspace]:
                    least[subspace], winners[subspace] = totals[subspace, lane], ids[number * LANES + lane]


@kernel
def _add_products(tile: Floats, queries: Floats, voters: Ints, columns: Ints, totals: Floats) -> None:
    rows = queries.shape[1]
    for crew in range(len(queries)):
        s0 = s1 = s2 = s3 = s4 = s5 = repeat(0)
        for row in range(rows):
            samples = load(tile, columns[crew] * rows + row)
            s0 = add(s0, multiply(samples, repeat(queries[crew, row, 0])))
            s1 = add(s1, multiply(samples, repeat(queries[crew, row, 1])))
            s2 = add(s2, multiply(samples, repeat(queries[crew, row, 2])))
            s3 = add(s3, multiply(samples, repeat(queries[crew, row, 3])))
            s4 = add(s4, multiply(samples, repeat(queries[crew, row, 4])))
            s5 = add(s5, multiply(samples, repeat(queries[crew, row, 5])))
        sums = (s0, s1, s2, s3, s4, s5)
        for member in range(CREW):
            store(totals, voters[crew, member], add(load(totals, voters[crew, member]), sums[member]))
