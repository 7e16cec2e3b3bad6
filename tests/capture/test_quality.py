import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from palmid.capture import accept, inspect, relief
from palmid.capture.borders import within_border
from palmid.capture.masks import histogram, percentile, split
from palmid.capture.texture import measure
from palmid.synthetic.palm import generate_palm
from tests.capture.pictures import as_bytes, photographs, refusal, resize, save

Y, X = np.mgrid[:128, :128]


def noise(seed, blur=0):
    field = np.random.default_rng(seed).standard_normal((128, 128))
    field = cv2.GaussianBlur(field, (0, 0), blur) if blur else field
    return field / field.std()


def mosaic(side):
    return 128 + 45 * noise(side)[Y // side, X // side]


def text(size, lines):
    page = Image.new("L", (128, 128), 235)
    words = "The quick brown fox\njumps over a lazy dog\nand packs my box with\nfive dozen jugs\n" * 4
    ImageDraw.Draw(page).text((2, 2), "\n".join(words.split("\n")[:lines]), 20, ImageFont.load_default(size))
    return np.asarray(page)


def bordered(palm, width, shade=0):
    return np.pad(palm[width:-width, width:-width], width, constant_values=shade)


NO_PALMS = {
    "flat": np.full((128, 128), 128),
    "flat with sensor noise": 128 + 2 * noise(0),
    **{f"noise smoothed by {blur}": 128 + 30 * noise(blur, blur) for blur in (0, 1, 2, 3, 4, 6, 9)},
    **{f"noise in blocks of {side}": mosaic(side) for side in (4, 6, 8)},
    "noise smoothed, under sensor noise": 128 + 30 * noise(5, 3) + 2 * noise(6),
    "cone under sensor noise": 220 - np.hypot(X - 50, Y - 70) + 3 * noise(2),
    "gradient": 40 + X + Y / 2,
    "noisy gradient": 40 + X + 3 * noise(1),
    "vignette": 220 - np.hypot(X - 64, Y - 64) ** 2 / 60,
    **{f"waves of {period}": 128 + 60 * np.sin((X + Y / 3) * 6.28 / period) for period in (5, 12, 30)},
    **{f"chequers of {side}": 40 + 170 * ((X // side + Y // side) % 2) for side in (2, 8, 16, 32)},
    "grid": 200 - 120 * ((X % 12 < 2) | (Y % 12 < 2)),
    "rings": 128 + 60 * np.sin(np.hypot(X - 64, Y - 64) / 2),
    **{f"{lines} lines of text at {size}": text(size, lines) for size, lines in ((10, 16), (16, 8), (24, 1))},
}
STILL_GOOD = {
    "as it is": lambda palm: palm,
    "dim": lambda palm: palm / 4,
    "faint, as in infrared": lambda palm: 140 + (palm - palm.mean()) / 5,
    "of high contrast": lambda palm: 170 + (palm - palm.mean()) * 3,
    "noisy": lambda palm: palm + 8 * noise(0),
    "soft": lambda palm: cv2.GaussianBlur(palm, (0, 0), 1.5),
    "small": lambda palm: resize(palm, 0.5),
    "oblong": lambda palm: palm[:96],
    "in a black border": lambda palm: bordered(palm, 20),
    "in a white border": lambda palm: bordered(palm, 12, 255),
    "in a round mask": lambda palm: palm * (np.hypot(X - 63.5, Y - 63.5) < 64),
    "turned, with black corners": lambda palm: np.asarray(Image.fromarray(palm).rotate(12)),
}


@pytest.mark.parametrize("name", NO_PALMS)
def test_what_is_no_palm_is_refused(name):
    data = save(as_bytes(NO_PALMS[name]))
    assert {"no_palm_lines", "blurred"} & set(refusal(data, "roi").reasons)
    assert refusal(data).code in ("poor_quality", "no_hand")


@pytest.mark.parametrize("name", STILL_GOOD)
def test_an_imperfect_roi_is_accepted_as_an_roi(name):
    for identity in range(10):
        pixels = as_bytes(STILL_GOOD[name](generate_palm(identity)))
        assert accept(save(pixels)).kind == accept(save(pixels, "JPEG", quality=90)).kind == "roi"


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("too_dark", lambda palm: palm / 30),
        ("too_dark", lambda palm: palm * 0),
        ("burnt_out", lambda palm: palm * 3.0),
        ("blurred", lambda palm: cv2.GaussianBlur(palm, (0, 0), 6)),
        ("too_small", lambda palm: resize(palm, 0.25)),
        ("no_palm_lines", lambda palm: palm * 0 + 100),
    ],
)
def test_each_fault_has_its_reason_and_inspect_only_reports_it(reason, spoil):
    data = save(as_bytes(spoil(generate_palm(3))))
    quality, error = inspect(data).quality, refusal(data)
    assert error.code == "poor_quality" and reason in error.reasons
    assert error.reasons == tuple(each.code for each in quality.reasons)
    assert all(each.advice in error.detail for each in quality.reasons)
    json.dumps(quality.measures, allow_nan=False)


@pytest.mark.parametrize(("grain", "quality"), [(0, 40), (0, 75), (2, 75), (5, 60), (5, 100)])
def test_neither_noise_nor_compression_makes_a_blurred_palm_sharp(grain, quality):
    for identity in range(20):
        blurred = cv2.GaussianBlur(generate_palm(identity), (0, 0), 6) + grain * noise(identity)
        assert inspect(save(as_bytes(blurred), "JPEG", quality=quality), "roi").quality.reasons


@pytest.mark.parametrize("slope", [0.5, 1, 1.5, 2])
def test_noise_with_the_spectrum_of_skin_seldom_passes(slope):
    cycles = np.hypot(*np.meshgrid(*[np.fft.fftfreq(128, 1 / 128)] * 2)).clip(1)
    fields = (np.fft.ifft2(np.fft.fft2(noise(seed)) / cycles**slope).real for seed in range(40))
    files = (save(as_bytes(128 + 15 * (field - field.mean()) / field.std())) for field in fields)
    assert sum(not inspect(file, "roi").quality.reasons for file in files) <= 5


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_crops_of_photographs_are_not_palms(mode):
    random, passed = np.random.default_rng(0), 0
    for photograph in photographs():
        for _ in range(20):
            side = random.integers(128, 400)
            top, left = (random.integers(length - side) for length in photograph.shape[:2])
            crop = Image.fromarray(photograph[top : top + side, left : left + side]).convert(mode)
            passed += not inspect(save(crop, "BMP"), "roi").quality.reasons
    assert passed <= 3


@pytest.mark.parametrize(
    "light", [(1, 0.75, 0.6), (1, 0.1, 0.1), (0.2, 1, 0.3), (0.1, 0.3, 1), (0.9, 0.7, 1)]
)
def test_a_palm_may_be_lit_in_any_colour(light):
    for identity in range(5):
        assert accept(save(as_bytes(generate_palm(identity)[..., None] * light))).kind == "roi"


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_bars_that_fill_a_frame_are_cut_off(shade):
    palm = generate_palm(0)
    wide = np.pad(palm, ((0, 0), (30, 50)), constant_values=shade)
    capture = accept(save(wide))
    np.testing.assert_array_equal(capture.roi, palm[:, 1:-1])
    assert capture.corners == ((31, 0), (157, 0), (157, 128), (31, 128))
    np.testing.assert_array_equal(accept(save(wide.T.copy())).roi, capture.roi.T)
    np.testing.assert_array_equal(accept(save(capture.roi), "roi").roi, capture.roi)


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_canvas_is_cut_off_and_a_border_is_not(shade):
    palm = generate_palm(0)
    np.testing.assert_array_equal(accept(save(np.pad(palm, 64, constant_values=shade))).roi, palm[1:-1, 1:-1])
    assert accept(save(bordered(palm, 20, shade))).roi.shape == palm.shape


def test_texture_does_not_depend_on_gain():
    small, everywhere = np.float32(resize(generate_palm(0), 0.5) // 2), np.ones((64, 64), bool)
    assert vars(measure(small, everywhere)) == pytest.approx(vars(measure(small * 2, everywhere)), rel=0.02)


def test_contrast_is_the_amplitude_of_the_lines():
    waves = np.float32(128 + 40 * np.sin(X[:64, :64] * 2 * np.pi * 12 / 64))
    assert measure(waves, np.ones((64, 64), bool)).contrast == pytest.approx(40 / 2**0.5 / 128, rel=0.02)


def test_split_agrees_with_opencv():
    for identity in range(10):
        values = generate_palm(identity).ravel()
        level, explained = split(values)
        assert level == cv2.threshold(values, 0, 255, cv2.THRESH_OTSU)[0]
        tones = np.where(values > level, values[values > level].mean(), values[values <= level].mean())
        assert explained == pytest.approx(tones.var() / values.var())


def test_the_kernels_of_the_relief_agree_with_opencv():
    grey = resize(generate_palm(0), 0.5)
    values, inside = relief._prepared(np.float32(grey), np.hypot(X - 30, Y - 34)[:64, :64] < 33)
    plain = cv2.medianBlur(cv2.medianBlur(grey, 5), 5)
    np.testing.assert_array_equal(relief._median(relief._median(grey)), plain)
    slopes = np.sort(cv2.morphologyEx(plain, cv2.MORPH_GRADIENT, np.ones((3, 3)))[inside])
    typical, steepest = (slopes[len(slopes) * percent // 100] for percent in (50, 96))
    assert percentile(histogram(slopes), 96) == steepest
    detail = (values - plain)[inside]
    bright, dark = ((part**2).sum() + 1 for part in (detail.clip(0), detail.clip(None, 0)))
    highlights = (bright / detail.size) ** 0.5 / (values[inside].mean() + 1)
    expected = np.log([(steepest + 0.5) / (typical + 1), highlights, dark / bright])
    assert relief._outlines(values, inside) == pytest.approx(expected, abs=1e-4)

    xx, yy = (cv2.Sobel(values, -1, *order, ksize=1)[inside] for order in ((2, 0), (0, 2)))
    oneway = np.hypot(xx - yy, cv2.Sobel(values, -1, 1, 1)[inside] / 2)
    lines, power = relief._curvature(values)
    np.testing.assert_allclose(lines[inside], np.clip(xx + yy, -oneway, oneway), atol=1e-3)
    np.testing.assert_allclose(power[inside], (xx + yy) ** 2 + oneway**2, rtol=1e-4)
    cubes = (lines / np.sqrt(values))[inside] ** 3
    assert relief._polarity(lines, values, inside) == pytest.approx(cubes.sum() / abs(cubes).sum(), abs=1e-4)
    doubled = (cv2.Sobel(values, -1, 1, 0) + 1j * cv2.Sobel(values, -1, 0, 1))[inside] ** 2
    assert relief._alignment(values, inside) == pytest.approx(
        abs(doubled.sum()) / abs(doubled).sum(), abs=1e-4
    )


@pytest.mark.parametrize("shape", [(128, 128), (101, 77), (9, 200)])
def test_a_noisy_border_is_found_to_the_pixel(shape):
    framed = np.pad(cv2.resize(generate_palm(0), shape[::-1]), ((3, 0), (7, 12)), constant_values=20)
    noisy = as_bytes(framed + np.random.default_rng(0).normal(0, 0.5, framed.shape))
    assert within_border(noisy) == (slice(3, 3 + shape[0]), slice(7, 7 + shape[1]))
    assert within_border(np.full(shape, 9, np.uint8)) == (slice(0, 0), slice(0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tongji", "polyu-nir", "iitd", "polyu-loose"])
def test_real_rois_are_accepted_as_rois(real_palms, name):
    paths = sorted((real_palms / name).glob("*/*"))
    assert {accept(path.read_bytes()).kind for path in paths[:: len(paths) // 400]} == {"roi"}
