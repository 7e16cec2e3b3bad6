"""Each compiled loop against a plain NumPy or SciPy statement of the same thing."""

import numpy as np
import pytest
from scipy import ndimage

from palmid.matching import alignment, codes, matcher, search_keys
from palmid.matching.lines import FINE_BANK, apply_bank
from palmid.matching.poses import POSES, grid, move
from palmid.matching.template import unpack
from tests.recognition.support import probe, sample


def bits(words):
    return np.unpackbits(np.array(words)[..., None].view(np.uint8), axis=-1, bitorder="little").astype(int)


def planes_of(lines, pad):
    planes = np.concatenate([lines.fine > 0, lines.skin[..., None] > 0], axis=2)
    return np.pad(planes, ((pad, pad), (pad, pad), (0, 0))).transpose(2, 0, 1).astype(int)


def bordered(roi):
    return np.pad(roi[:, 20:], ((0, 0), (20, 0)))


def test_filter_bank_is_a_correlation():
    image = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    expected = np.stack([ndimage.correlate(image, taps, mode="constant") for taps in FINE_BANK], axis=2)
    np.testing.assert_allclose(apply_bank(image, FINE_BANK), expected, atol=1e-5)


def test_code_table_holds_the_block_at_every_corner():
    capture = probe(1, device=bordered)
    planes = planes_of(capture.lines, codes.MARGIN)
    for y, x in np.random.default_rng(0).integers(codes.TABLE, size=(200, 2)):
        expected = planes[:, y : y + 16 : 2, x : x + 16 : 2].reshape(codes.PLANES, 64)
        np.testing.assert_array_equal(bits(capture.table[:, y, x]), expected)


def test_key_planes_hold_signs_and_strong_responses():
    random = np.random.default_rng(0)
    channels = random.normal(size=(4096, 8)).astype(np.float32)
    skin = (random.random(4096) > 0.2).astype(np.float32)
    signs, sure = search_keys._planes(channels[:, :4].copy(), channels[:, 4:].copy(), skin)
    strong = np.abs(channels) * skin[:, None] > search_keys.SURE * np.abs(channels).mean(axis=0)
    np.testing.assert_array_equal(signs[:-1], np.packbits(channels > 0, axis=1, bitorder="little")[:, 0])
    differing = sure[:-1] != np.packbits(strong, axis=1, bitorder="little")[:, 0]
    assert differing.sum() <= 2  # A response within rounding of the limit may fall either way.
    np.testing.assert_array_equal(
        search_keys._read(sure, search_keys._lattices()), sure[search_keys._lattices()]
    )


@pytest.mark.parametrize(("rows", "count"), [(1, 5), (64, 64), (200, 10)])
def test_key_scan_ranks_by_normalised_agreement(rows, count):
    random = np.random.default_rng(rows)
    stored = random.integers(2**64, size=(rows, search_keys.KEY_WORDS), dtype=np.uint64)
    live = np.arange(rows) % 7 != 3
    queries = probe(1).queries(len(POSES))
    compared = np.bitwise_count(queries.masks).sum(axis=1, dtype=int)
    unequal = np.bitwise_count((stored[:, None] ^ queries.keys) & queries.masks).sum(axis=2, dtype=int)
    agreement = (compared - 2 * unequal) * (4096 / np.sqrt(compared)).astype(int)
    expected = [row for row in np.lexsort((agreement.argmax(1), -agreement.max(1))) if live[row]][:count]
    blocks = search_keys.empty_blocks(rows)
    search_keys.put_keys(blocks, np.arange(rows), stored)
    found, poses = search_keys.rank_blocks(queries, blocks, live, count)
    assert found.tolist() == expected
    assert poses.tolist() == agreement[expected].argmax(axis=1).tolist()


@pytest.mark.parametrize("palm", [1, 2])
def test_blocks_are_placed_as_a_plain_search_places_them(palm):
    capture, code = probe(1, device=bordered), unpack([sample(palm).template])["code"].copy()
    planes, enrolled, window = planes_of(capture.lines, 32), bits(code[0]), alignment.WINDOW
    exact = np.zeros((16, 3 * window * window))
    for block, (left, top) in enumerate(alignment._CORNERS[0] + 32 - window // 2):
        for cell in range(window * window):
            y, x = top + cell // window, left + cell % window
            seen = planes[:, y : y + 16 : 2, x : x + 16 : 2].reshape(7, 64)
            signs = np.where(seen[:6] == enrolled[block, :6], 1, -1)
            exact[block, window * window + cell] = (signs * seen[6] * enrolled[block, 6]).sum()
    costs = {dy * window + dx: (0, 12, 20)[abs(dx) + abs(dy)] for dy in (-1, 0, 1) for dx in (-1, 0, 1)}
    loose = np.max([np.roll(exact, -step, axis=1) - cost for step, cost in costs.items()], axis=0)
    loose[:, : window * window] = loose[:, 2 * window * window :] = 0
    cells = window * window + np.arange(window * window)
    totals = loose[np.arange(16)[:, None], alignment._OFFSETS[:, :, None] + cells].sum(axis=1)
    correction, cell = np.unravel_index(totals.argmax(), totals.shape)
    expected = [
        max(exact[block, cells[cell] + offset + step] - cost for step, cost in costs.items())
        for block, offset in enumerate(alignment._OFFSETS[correction])
    ]
    found = alignment._place_blocks(capture.table, code, alignment._CORNERS[:1], alignment._OFFSETS)
    assert found[0, :, 2].tolist() == expected


def read(image, points, outside):
    channels = image.transpose(2, 0, 1)
    return np.array([ndimage.map_coordinates(c, points.T[::-1], order=1, cval=outside) for c in channels])


@pytest.mark.parametrize("degrees", [-7, 0, 11])
def test_score_is_the_correlation_of_warped_signs(degrees):
    capture, code = probe(1, device=bordered), unpack([sample(1).template])["code"].copy()
    points = (grid(4, 0, 16)[:, None] + grid(8, 0, 2)).reshape(-1, 2)
    moved = move(points, np.array([[1.3, -2.1, degrees, 0.03]]))[0]
    warp = np.linalg.lstsq(alignment.monomials(points), moved - points)[0].astype(np.float32)
    values = read(capture.lines.fine, moved, 0)
    blend = abs(np.exp(0.03) * np.sin(np.radians(degrees))) * 6 / np.pi
    signs = np.sign((1 - blend) * values + blend * np.roll(values, -np.sign(degrees), axis=0))
    enrolled = bits(code[0]).transpose(1, 0, 2).reshape(7, -1)
    products = signs * (2 * enrolled[:6] - 1) * enrolled[6]
    expected = max(products.sum(), 0) / np.sqrt(np.count_nonzero(products) * products.size)
    assert matcher.score(capture.lines, code, warp[None])[0] == pytest.approx(expected, abs=2e-3)


def test_line_maps_are_read_through_the_warp():
    lines, warp = probe(1).lines, np.zeros((1, 6, 2), np.float32)
    warp[0, 0] = (9.2, -4.1)
    expected = read(lines.energy, (grid(16, 1.5, 4) + warp[0, 0] - 0.5) / 2, 1 / 6).reshape(96, 16)
    np.testing.assert_allclose(matcher.warp_line_maps(lines, warp)[0], expected, atol=1e-5)
