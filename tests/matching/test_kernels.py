"""Each compiled loop against a plain NumPy or SciPy statement of the same thing."""

import numpy as np
import pytest
from scipy import ndimage

from palmid.matching import agreement, alignment, codes, flow, folds, maps, settling, stripes, warps
from palmid.matching.lines import FINE_BANK, apply_bank
from palmid.matching.poses import POSES, grid, move
from palmid.matching.probe import Probe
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
    skin = np.tri(64, k=30, dtype=np.float32)
    expected = np.stack([ndimage.correlate(image, taps, mode="constant") for taps in FINE_BANK], axis=2)
    np.testing.assert_allclose(apply_bank(image, FINE_BANK, skin), expected * skin[:, :, None], atol=1e-5)


def test_code_table_holds_the_block_at_every_corner():
    capture = probe(1, device=bordered)
    planes = planes_of(capture.lines, codes.MARGIN)
    for y, x in np.random.default_rng(0).integers(codes.TABLE, size=(200, 2)):
        expected = planes[:, y : y + 16 : 2, x : x + 16 : 2].reshape(codes.PLANES, 64)
        np.testing.assert_array_equal(bits(capture.table[:, y, x]), expected)


@pytest.mark.parametrize(("palm", "barred"), [(1, (99.0, 99.0)), (2, (99.0, 99.0)), (1, (12.2, 11.6))])
def test_blocks_are_placed_as_a_plain_search_places_them(palm, barred):
    capture, code = probe(1, device=bordered), unpack([sample(palm).template])["code"].copy()
    planes, enrolled, window = planes_of(capture.lines, 32), bits(code[0]), alignment.WINDOW
    exact = np.zeros((16, 3 * window * window))
    for block, (left, top) in enumerate(alignment._CORNERS[0] + 32 - window // 2):
        for cell in range(window * window):
            y, x = top + cell // window, left + cell % window
            seen = planes[:, y : y + 16 : 2, x : x + 16 : 2].reshape(7, 64)
            signs = np.where(seen[:6] == enrolled[block, :6], 1, -1)
            exact[block, window * window + cell] = (signs * seen[6] * enrolled[block, 6]).sum()
    peak = window * window + np.flatnonzero(np.abs(grid(window, 0, 1) - barred).max(axis=1) <= alignment.PEAK)
    exact[:, peak] = exact[:, peak].clip(None, 0)
    costs = {dy * window + dx: (0, 12, 20)[abs(dx) + abs(dy)] for dy in (-1, 0, 1) for dx in (-1, 0, 1)}
    loose = np.max([np.roll(exact, -step, axis=1) - cost for step, cost in costs.items()], axis=0)
    loose[:, : window * window] = loose[:, 2 * window * window :] = 0
    cells = window * window + np.arange(window * window)
    totals = loose[np.arange(16)[:, None], alignment.LEVEL[:, :, None] + cells].sum(axis=1)
    correction, cell = np.unravel_index(totals.argmax(), totals.shape)
    expected = [
        max(exact[block, cells[cell] + offset + step] - cost for step, cost in costs.items())
        for block, offset in enumerate(alignment.LEVEL[correction])
    ]
    found = alignment._place_blocks(
        capture.table, code, alignment._CORNERS[:1], alignment.LEVEL, np.array([[barred] * 16])
    )
    assert found[0, :, 2].tolist() == expected


@pytest.mark.parametrize("offsets", [alignment.LEVEL, alignment.TILTED])
def test_a_block_at_the_edge_of_its_window_reads_nothing_beyond_its_array(offsets):
    memory, found = np.full(4 * alignment.CELLS, 384, np.int16), np.empty(3, np.float32)
    exact = memory[: alignment.CELLS + 2 * alignment.APRON]
    exact[:] = 0
    alignment._settle(exact, alignment.CELLS - 1 + offsets.max(), found)
    assert found[2] == 0
    exact[-alignment.WINDOW :] = 384  # Where an index under zero would lead.
    alignment._settle(exact, offsets.min(), found)
    assert found[2] == 0


def read(image, points):
    return np.array([ndimage.map_coordinates(c, points.T[::-1], order=1) for c in image.transpose(2, 0, 1)])


def warp_by(points, degrees):
    moved = move(points, np.array([[1.3, -2.1, degrees, 0.03, 0, 0]]))[0]
    return moved, np.linalg.lstsq(alignment.monomials(points), moved - points)[0].astype(np.float32)[None]


@pytest.mark.parametrize("degrees", [-7, 0, 11])
def test_lines_agree_as_their_warped_signs_correlate(degrees):
    capture, code = probe(1, device=bordered), unpack([sample(1).template])["code"].copy()
    moved, warp = warp_by((grid(4, 0, 16)[:, None] + grid(8, 0, 2)).reshape(-1, 2), degrees)
    values = read(capture.lines.fine, moved)
    blend = abs(np.exp(0.03) * np.sin(np.radians(degrees))) * 6 / np.pi
    signs = np.sign((1 - blend) * values + blend * np.roll(values, -np.sign(degrees), axis=0))
    enrolled = bits(code[0]).transpose(1, 0, 2).reshape(7, -1)
    products = signs * (2 * enrolled[:6] - 1) * enrolled[6]
    compared = np.count_nonzero(products)
    faint = products[:, capture.lines.faint[tuple(np.rint(moved).clip(0, 63).astype(int).T[::-1])]]
    blocks = [block[block != 0] for block in products.reshape(6, 16, 64).transpose(1, 0, 2) if block.any()]
    by_block = np.sort(np.concatenate([np.full(len(block), block.mean()) for block in blocks]))
    expected = [
        products.sum() / compared,
        faint.sum() / np.count_nonzero(faint),
        6 * products.sum(axis=1).min() / compared,
        by_block[: compared // 2].mean(),
    ]
    found = agreement.line_agreement(capture.lines, code, warp)[0]
    np.testing.assert_allclose(found, np.sqrt(compared / products.size) * np.array(expected), atol=3e-3)


def test_line_maps_are_read_through_the_warp_and_turn_with_it():
    fields = probe(1).fields
    moved, warp = warp_by(grid(16, 1.5, 4), 9)
    values = read(fields, (moved - 0.5) / 2)
    for first in (1, 3):
        turned = (values[first] + 1j * values[first + 1]) * np.exp(-2j * np.exp(0.03) * np.sin(np.radians(9)))
        values[first], values[first + 1] = turned.real, turned.imag
    expected = (maps.BLANK + maps.GAIN * values).clip(0, 1).reshape(80, 16)
    np.testing.assert_allclose(maps.line_maps(fields, warp[0]), expected, atol=1e-4)


def test_maps_agree_as_they_correlate_where_both_show_skin():
    warp = warp_by(grid(16, 1.5, 4), 9)[1]
    seen = maps.line_maps(probe(1).fields, warp[0])
    enrolled = unpack([sample(1).template])["lines"].copy()
    found, differences = maps.compare_maps(probe(1).fields, warp, enrolled, keep=True)
    for index, field in enumerate((slice(0, 3), slice(3, 5))):
        a, b = (each.reshape(5, 256)[field] - maps.BLANK for each in (seen, enrolled / np.float32(255)))
        both = (np.abs(a[:2]).sum(axis=0) > 1e-5) & (np.abs(b[:2]).sum(axis=0) > 1e-5)
        cosine = np.vdot(a[:, both], b[:, both]) / np.linalg.norm(a[:, both]) / np.linalg.norm(b[:, both])
        assert 0.5 < both.mean() < 0.95
        assert found[0, index] == pytest.approx(cosine * np.sqrt(both.mean()), abs=1e-5)
        np.testing.assert_allclose(
            differences.reshape(5, 256)[field], (a - b) * np.where(both, 1, 2**0.5), atol=1e-6
        )


def test_a_mirrored_probe_is_that_of_the_mirrored_picture():
    turned, afresh = probe(1).mirrored, Probe(probe(1).roi[:, ::-1].copy())
    np.testing.assert_allclose(turned.lines.fine, afresh.lines.fine, atol=1e-3)
    np.testing.assert_array_equal(turned.roi, afresh.roi)
    for channel in range(maps.MAPS):  # Boldness is sampled on a lattice that a mirror moves.
        assert (
            np.corrcoef(turned.fields[..., channel].ravel(), afresh.fields[..., channel].ravel())[0, 1] > 0.99
        )


def test_maps_draw_a_bent_palm_into_place():
    bend = np.array([[2, -1.5], [3, 0], [0, -3], [1, 0], [0, 1], [0, 0]], np.float32)
    capture = probe(1)
    enrolled = np.rint(255 * maps.line_maps(capture.fields, bend)).astype(np.uint8)[None]
    found = settling.settle(capture.fields, np.zeros((1, 6, 2), np.float32), enrolled)[0]
    before, after = (np.linalg.norm(maps.LATTICE[2:].T @ off, axis=1).mean() for off in (bend, found - bend))
    assert before > 3 > 1 > after


def test_slopes_are_differences_of_the_maps():
    fields, enrolled = probe(1).fields, unpack([sample(1).template])["lines"].copy()
    warp, steps = warp_by(grid(16, 1.5, 4), 9)[1], np.zeros((4, 6, 2), np.float32)
    steps[:, 0] = settling.REACH * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    seen = np.array([maps.line_maps(fields, each).reshape(5, 256) - maps.BLANK for each in warp + steps])
    x, y = (seen[::2] - seen[1::2]) / (2 * settling.REACH) * seen.any(axis=1).all(axis=0)
    error = enrolled.reshape(5, 256) / 255 - maps.BLANK - settling.ALIKE * seen.mean(axis=0)
    expected = np.sum([x * x, x * y, x * y, y * y, x * error, y * error], axis=1)
    np.testing.assert_allclose(settling._slopes(fields, maps.LATTICE, warp, enrolled)[0], expected, atol=1e-5)


def test_a_pose_is_a_warp():
    points, placed = grid(16, 1.5, 4), np.empty((2, 256), np.float32)
    for pose in (0, 100, 1500):
        warps.place(warps.lattice(points), warps.POSE_WARPS[pose], placed)
        np.testing.assert_allclose(placed.T, move(points, POSES[[pose]])[0], atol=1e-3)


def test_folds_are_read_across_glare_but_not_in_padding():
    def device(roi):
        roi = np.pad(roi[12:-12, 12:-12], 12)
        roi[50:80, 50:80] = 255
        return roi

    found = folds.find_folds(probe(1, device=device).lines).any(axis=2)
    assert found[4:-4, 4:-4].all()
    assert not found[:3].any()


def cell_sums(parts, cell):
    """Sum (side, side) arrays over square cells, without their outermost pixels."""
    inner = np.pad(np.stack(parts, axis=2)[1:-1, 1:-1], ((1, 1), (1, 1), (0, 0)))
    return inner.reshape(len(inner) // cell, cell, len(inner) // cell, cell, -1).sum(axis=(1, 3))


def test_structure_tensors_sum_products_of_scharr_slopes():
    image = np.random.default_rng(0).normal(size=(128, 128)).astype(np.float32)
    taps = np.outer([0.3, 1, 0.3], [-1, 0, 1])
    x, y = ndimage.correlate(image, taps), ndimage.correlate(image, taps.T)
    expected = cell_sums([x * x - y * y, 2 * x * y, x * x + y * y], flow.CELL)
    np.testing.assert_allclose(flow._structure_tensors(image), expected, atol=1e-3)


def test_folds_are_the_curvature_of_weighted_slopes():
    light, bold, near, far = (
        np.random.default_rng(seed).uniform(0.5, 3, shape).astype(np.float32)
        for seed, shape in enumerate([(64, 64), (64, 64), (32, 32, 3), (32, 32, 3)])
    )
    (y, x), weights = np.gradient(2 * light), 1 / (1 + (bold / folds.BOLD**2) ** 2)
    expected = cell_sums([weights * x, weights * y, weights], 2)
    np.testing.assert_allclose(folds._weighted_slopes(light, bold), expected, atol=1e-5)
    slopes = near[:, :, :2] / near[:, :, 2:] - far[:, :, :2] / far[:, :, 2:]
    (xy, xx), (yy, yx) = np.gradient(2 * slopes[:, :, 0]), np.gradient(2 * slopes[:, :, 1])
    expected = np.stack([xx + yy, 2**0.5 * (xx - yy), 2**0.5 * (xy + yx)], axis=2)
    np.testing.assert_allclose(folds._curvature(near, far)[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-2)


@pytest.mark.parametrize("cycles", [(0, 11), (5.4, -13.5)])
def test_stripes_are_the_peaks_of_the_spectrum(cycles):
    skin = np.random.default_rng(0).uniform(-1, 1, (64, 64))
    waves = np.sin(2 * np.pi * grid(64, 0, 1 / 64) @ cycles).reshape(64, 64)
    spectrum, rings = np.fft.fft2(skin + waves), stripes._rings(64).reshape(64, 64)
    power = np.abs(spectrum) ** 2
    typical = np.exp(ndimage.mean(np.log(power), rings, rings))
    found = stripes.find_stripes((skin + waves).astype(np.float32))
    beside = ndimage.maximum_filter(
        power > stripes.SURE_PEAK**2 * typical, 2 * stripes.SPILL + 1, mode="wrap"
    )
    limits = np.where(beside, stripes.BESIDE_PEAK, stripes.PEAK)
    expected = np.fft.ifft2(spectrum * (1 - limits**2 * typical / power).clip(0)).real
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.std(found - waves) < 0.4 * np.std(waves)
