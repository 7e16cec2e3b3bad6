"""Keys, queries and the scan against plain NumPy."""

import numba
import numpy as np
import pytest
from scipy import ndimage

from palmid.kernels import bits
from palmid.matching import queries, search_keys, sieve
from palmid.matching.poses import POSES
from palmid.matching.probe import Probe
from palmid.synthetic.palm import generate_palm
from tests.recognition.support import probe


def bordered(roi):
    return np.pad(roi[:, 40:], ((0, 0), (40, 0)))


def unpacked(words):
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")


def stored(keys):
    blocks = search_keys.empty_blocks(len(keys))
    for rows in np.array_split(np.random.default_rng(0).permutation(len(keys)), 3):
        search_keys.put_keys(blocks, rows, keys[rows])
    return blocks


def noise(rows):
    return np.random.default_rng(rows).integers(2**64, size=(rows, bits.KEY_WORDS), dtype=np.uint64)


def votes_against(asked, keys):
    lines = np.c_[unpacked(keys)[:, : queries.NEVER_SET], np.zeros(len(keys)), np.ones(len(keys))]
    wanted = np.arange(bits.VOTERS) >= bits.VOTERS // 2
    return (lines[:, asked.voters // bits.LINE] != wanted).sum(axis=2)


def agreements(asked, keys):
    compared = np.bitwise_count(asked.masks).sum(axis=1, dtype=int)
    unequal = np.bitwise_count((keys[:, None] ^ asked.keys) & asked.masks).sum(axis=2, dtype=int)
    return (compared - 2 * unequal) * (4096 / np.sqrt(compared)).astype(int)


def test_queries_hold_signs_strong_responses_and_the_surest_bits():
    fields = np.random.default_rng(0).normal(size=(2, 32, 32, 5)).astype(np.float32)
    fields[:, 14:19] = 0
    asked = queries.Queries.read([queries.key_pixels(side) for side in fields], 900)
    large = ndimage.zoom(fields @ queries._TO_BITS, (1, 2, 2, 1), order=1, mode="nearest", grid_mode=True)
    channels = np.pad(large.reshape(2, 4096, 8), ((0, 0), (0, 1), (0, 0)))
    assert sorted(zip(asked.sides, asked.poses, strict=True)) == [
        (side, pose) for side, poses in enumerate((900, 300)) for pose in range(poses)
    ]
    sizes = channels / np.abs(channels[:, :-1]).mean(axis=1, keepdims=True)
    seen = sizes[asked.sides[:, None], queries._lattices()[asked.poses]]
    np.testing.assert_array_equal(unpacked(asked.keys), (seen > 0).reshape(len(asked), -1))
    sure = (np.abs(seen) > queries.SURE).reshape(len(asked), -1)
    assert (unpacked(asked.masks) != sure).mean() < 1e-4  # Within rounding of the limit, either will do.
    np.testing.assert_array_equal(asked.counts[:, 0], unpacked(asked.masks).sum(axis=1))
    for query in range(0, len(asked), 37):
        central = seen[query, : bits.VOTERS]
        surest = 8 * np.arange(bits.VOTERS) + np.abs(central).argmax(axis=1)
        clear, set_ = (surest[sign * central.ravel()[surest] > 0][:32].tolist() for sign in (-1, 1))
        expected = (clear + 32 * [queries.NEVER_SET])[:32] + (set_ + 32 * [queries.ALWAYS_SET])[:32]
        assert (asked.voters[query] // bits.LINE).tolist() == expected
        assert asked.counts[query, 1] == len(clear + set_)


@pytest.mark.parametrize(("bar", "room"), [(-9.0, 10**5), (2.0, 10**5), (0.0, 300)])
def test_the_sieve_passes_the_pairs_over_its_bar(bar, room):
    keys, live, asked = noise(1100), np.arange(1100) % 7 != 3, probe(1, device=bordered).queries(60, 2)
    against, voting = votes_against(asked, keys), asked.counts[:, 1].copy()
    leads = np.where(live[:, None], (voting - 2 * against) / np.sqrt(voting), -np.inf)
    leads -= np.log1p(np.arange(len(asked)) / sieve.LIKELY) / 4
    rows, chosen, votes = sieve.sift(asked.voters, voting, stored(keys), live, bar, room).T
    np.testing.assert_array_equal(votes, against[rows, chosen])
    assert (
        min(np.count_nonzero(leads >= bar), room // 2)
        <= len(set(zip(rows, chosen, strict=True)))
        == len(rows)
    )
    lowest, leads[rows, chosen] = leads[rows, chosen].min(), -np.inf
    assert lowest >= bar
    assert leads.max() < bar if len(rows) < room // 2 else leads.max() <= lowest


def test_the_tally_is_the_same_without_avx512(monkeypatch):
    monkeypatch.setattr(bits, "_has_avx512", lambda _: False)
    keys, asked, counts = noise(512), probe(1).queries(1), np.empty((bits.DIGITS + 1, bits.LINE), np.uint64)
    tally = numba.extending.intrinsic(bits._tally)
    assert numba.njit(lambda *given: tally(*given))(stored(keys)[0], asked.voters, 0, 30, counts)
    against = votes_against(asked, keys)[:, 0]
    np.testing.assert_array_equal(2 ** np.arange(bits.DIGITS) @ unpacked(counts[:-1]), against)
    np.testing.assert_array_equal(unpacked(counts[-1]), against < 30)


@pytest.mark.parametrize(("rows", "count"), [(0, 0), (1, 5), (64, 64), (200, 10)])
def test_keys_rank_by_normalised_agreement(rows, count):
    keys, asked = noise(rows), probe(1).queries(len(POSES), 2)
    agreement = agreements(asked, keys)
    expected = np.lexsort((agreement.argmax(1), -agreement.max(1)))[:count]
    found, best = search_keys.rank_keys(asked, keys, count)
    assert found.tolist() == expected.tolist()
    assert best.tolist() == agreement[expected].argmax(axis=1).tolist()


@pytest.mark.parametrize("every_pose", [10**6, 1000])
@pytest.mark.parametrize("shift", [0, 24, 40])
def test_a_palm_is_found_among_thousands_however_it_is_cropped(monkeypatch, every_pose, shift):
    monkeypatch.setattr(search_keys, "EVERY_POSE", every_pose)
    keys, live = noise(5000), np.arange(5000) != 7
    keys[[7, 4321]] = probe(1, shot=0).queries(1).keys
    asked = Probe(np.roll(generate_palm(1, 1), shift, axis=1)).queries(len(POSES), 2)
    rows, best = search_keys.rank_blocks(asked, stored(keys), live, 20)
    assert (rows[0], best[0]) == (4321, agreements(asked, keys[[4321]]).argmax())
    assert len(set(rows.tolist()) - {7}) == 20


def test_a_gallery_of_one_key_many_times_over_is_answered():
    asked = probe(1).queries(16)
    keys = asked.keys[:1].repeat(3000, axis=0)
    assert search_keys.rank_blocks(asked, stored(keys), np.ones(3000, bool), 3)[0].tolist() == [0, 1, 2]
