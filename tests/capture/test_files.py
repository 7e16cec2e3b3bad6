import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from PIL.ExifTags import Base as Tag

from palmid.capture import CaptureError, accept, decode_roi, encode_roi, inspect
from palmid.synthetic.palm import generate_palm
from tests.capture.pictures import refusal, resize, save

PALM = generate_palm(1)
IMAGE = Image.fromarray(PALM)


def opencv(suffix, samples, *options):
    return cv2.imencode(suffix, samples, options)[1].tobytes()


def deepened(bits):
    return np.rint(PALM * ((2**bits - 1) / 255)).astype(np.uint16)


def heic(image, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=90, **options)
    return file.getvalue()


def annotated(compressed):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "<rdf:li>an earlier version</rdf:li>" * 40_000, zip=compressed)
    return notes


LOSSLESS = {
    **{f"{name} {mode}": save(IMAGE.convert(mode), name) for name in ("PNG", "TIFF") for mode in ("L", "LA")},
    **{
        f"{name} {mode}": save(IMAGE.convert(mode), name)
        for name in ("PNG", "TIFF", "BMP")
        for mode in ("P", "RGB", "RGBA")
    },
    **{f"PNG {bits} bits": save(deepened(bits)) for bits in (8, 10, 12, 14, 16)},
    "PNG 12 bits, shifted": save(PALM.astype(np.uint16) << 4),
    "PNG 10 bits, RGB": opencv(".png", np.dstack([deepened(10)] * 3)),
    "TIFF CMYK": save(IMAGE.convert("CMYK"), "TIFF"),
    "TIFF LZW": save(IMAGE, "TIFF", compression="tiff_lzw"),
    "BigTIFF": save(IMAGE, "TIFF", big_tiff=True),
    "BigTIFF, big-endian": save(deepened(12).astype(">u2"), "TIFF", big_tiff=True),
    "PNG with a large XMP block": save(IMAGE, pnginfo=annotated(compressed=True)),
    "PNG 16 bits, with XMP": save(deepened(16), pnginfo=annotated(compressed=True)),
    "PNG with a large colour profile": save(IMAGE, icc_profile=bytes(2**21)),
    "TIFF 12 bits, big-endian": save(deepened(12).astype(">u2"), "TIFF"),
    "TIFF 16 bits, RGB": opencv(".tiff", np.dstack([deepened(16)] * 3)),
    "TIFF 32 bits": save(deepened(12).astype(np.int32), "TIFF"),
    "TIFF float to 1": save(PALM / np.float32(255), "TIFF"),
    "TIFF float to 255": save(PALM.astype(np.float32), "TIFF"),
    "TIFF float to 4095": save(deepened(12).astype(np.float32), "TIFF"),
    "TIFF double": opencv(".tiff", PALM / 255),
    "TIFF float RGB": opencv(
        ".tiff", np.dstack([PALM / np.float32(255)] * 3), cv2.IMWRITE_TIFF_COMPRESSION, 1
    ),
    "WebP": save(IMAGE, "WEBP", lossless=True),
    "PGM": save(IMAGE, "PPM"),
    "PGM as text": opencv(".pgm", PALM, cv2.IMWRITE_PXM_BINARY, 0),
    "PGM 10 bits": b"P5\n# a comment\n128 128\n1023\n" + deepened(10).astype(">u2").tobytes(),
    "PPM": save(IMAGE.convert("RGB"), "PPM"),
}
LOSSY = {
    "JPEG": save(IMAGE, "JPEG", quality=90),
    "JPEG progressive": save(IMAGE.convert("RGB"), "JPEG", quality=90, progressive=True),
    "JPEG CMYK": save(IMAGE.convert("CMYK"), "JPEG", quality=90),
    "JPEG with a second picture": save(IMAGE, "MPO", quality=90, save_all=True, append_images=[IMAGE]),
    "WebP lossy": save(IMAGE, "WEBP", quality=95),
    "HEIC": heic(IMAGE.convert("RGB")),
    "96 pixels": save(resize(PALM, 0.75)),
    "large PNG": save(resize(PALM, 16), compress_level=1),
    "large JPEG": save(resize(PALM, 32), "JPEG", quality=90),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_lossless_file_gives_the_same_pixels(name):
    np.testing.assert_array_equal(accept(LOSSLESS[name]).roi, PALM)


@pytest.mark.parametrize("name", LOSSY)
def test_every_lossy_file_gives_nearly_the_same_pixels(name):
    capture = accept(LOSSY[name])
    assert capture.kind == "roi" and max(capture.roi.shape) <= 256
    assert np.abs(resize(capture.roi, 128 / len(capture.roi)) - PALM.astype(float)).mean() < 2


@pytest.mark.parametrize(
    ("samples", "stray", "name"),
    [
        (deepened(12), 65535, "PNG"),
        (deepened(10), 4095, "TIFF"),
        (PALM / np.float32(255), 1e6, "TIFF"),
        (PALM / np.float32(255), -1e6, "TIFF"),
    ],
)
def test_a_stray_pixel_does_not_set_the_range(samples, stray, name):
    samples[60, 60] = stray
    assert np.argwhere(accept(save(samples, name)).roi != PALM).tolist() == [[60, 60]]


def test_a_heic_is_turned_once():
    exif = Image.Exif()
    exif[Tag.Orientation] = 6
    capture = accept(heic(Image.fromarray(PALM[:112]).convert("RGB"), exif=exif.tobytes()))
    assert np.abs(capture.roi - np.rot90(PALM[:112], -1).astype(float)).mean() < 1.5


def test_without_its_library_a_heic_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    error = refusal(LOSSY["HEIC"])
    assert error.code == "unsupported_format" and "`heic`" in error.detail


def with_tag(tiff, tag, old, new):
    return tiff.replace(struct.pack("<HHIH", tag, 3, 1, old), struct.pack("<HHIH", tag, 3, 1, new))


def test_a_deep_tiff_that_counts_down_from_white():
    data = with_tag(save(~deepened(16), "TIFF"), Tag.PhotometricInterpretation, 1, 0)
    np.testing.assert_array_equal(accept(data).roi, PALM)


def test_a_deep_tiff_in_planes_is_refused_rather_than_misread():
    data = with_tag(LOSSLESS["TIFF 16 bits, RGB"], Tag.PlanarConfiguration, 1, 2)
    assert refusal(data).code == "unsupported_format"


def test_run_length_coded_bmp():
    rows = b"".join(np.column_stack([np.ones_like(row), row]).tobytes() + b"\0\0" for row in PALM[::-1])
    header = bytearray(save(IMAGE, "BMP")[: 54 + 1024])
    header[30] = 1
    np.testing.assert_array_equal(accept(bytes(header) + rows + b"\0\1").roi, PALM)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "deep"), [("JPEG", 0), ("PNG", 0), ("TIFF", 0), ("WEBP", 0), ("PNG", 1), ("TIFF", 1)]
)
def test_orientation_is_applied_once(name, deep, orientation):
    stored = Image.fromarray(PALM[:112])
    stored.getexif()[Tag.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    data = save(
        deepened(16)[:112] if deep else stored,
        name,
        exif=stored.getexif(),
        **({} if name == "TIFF" else {"quality": 98}),
    )
    capture = accept(data)
    assert capture.size == upright.size
    assert np.abs(capture.roi - np.asarray(upright, float)).mean() < 1.5


def test_damaged_exif_does_not_spoil_a_picture():
    for name in ("JPEG", "PNG", "WEBP"):
        assert accept(save(IMAGE, name, exif=b"Exif\0\0not a TIFF header", quality=95)).kind == "roi"


def test_what_is_transparent_is_black():
    alpha = np.full_like(PALM, 255)
    alpha[:10] = 0
    np.testing.assert_array_equal(accept(save(np.dstack([PALM, alpha]))).roi, np.minimum(PALM, alpha))


def test_a_stored_roi_comes_back_unchanged():
    roi = accept(LOSSY["large JPEG"]).roi
    np.testing.assert_array_equal(decode_roi(encode_roi(roi)), roi)
    np.testing.assert_array_equal(accept(encode_roi(roi), "roi").roi, roi)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("GIF", save(IMAGE, "GIF")),
        ("AVIF", save(IMAGE, "AVIF")),
        ("JPEG 2000", save(IMAGE, "JPEG2000")),
        ("PDF", save(IMAGE, "PDF")),
        ("ICO", save(IMAGE, "ICO")),
        ("SVG", b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_named(name, data):
    error = refusal(data)
    assert error.code == "unsupported_format" and error.detail.startswith(name)


@pytest.mark.parametrize("data", [b"", b"secret text"])
def test_what_is_no_image_is_unreadable_and_not_quoted(data):
    error = refusal(data)
    assert error.code == "unreadable_image" and "secret" not in error.detail


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*LOSSLESS, *list(LOSSY)[:3]])
def test_a_cut_file_is_unreadable(name, capfd):
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # As the service does.
    data = (LOSSLESS | LOSSY)[name]
    for length in (14, len(data) // 2, len(data) * 9 // 10):
        assert refusal(data[:length]).code == "unreadable_image"
    assert not capfd.readouterr().err, "standard error is for the JSON logs"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damage_raises_nothing_but_a_capture_error():
    random, refused = np.random.default_rng(0), 0
    for data in [*LOSSLESS.values(), *list(LOSSY.values())[:6]]:
        for _ in range(5):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[random.integers(0, 200, 2)] = random.integers(0, 256, 2)
            try:
                inspect(damaged.tobytes())
            except CaptureError:
                refused += 1
    assert refused > 20


def test_a_jpeg_of_endless_scans_is_refused():
    data = LOSSY["JPEG progressive"]
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    assert "scans" in refusal(data[:-2] + last_scan * 200 + data[-2:]).detail


def declaring(side):
    """A small file in each format whose header claims `side` x `side` pixels."""
    png, jpeg, bmp = (bytearray(save(IMAGE, name)) for name in ("PNG", "JPEG", "BMP"))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into("<ii", bmp, 18, side, side)
    tiff = LOSSLESS["TIFF float to 1"]
    for tag in (Tag.ImageWidth, Tag.ImageLength):
        tiff = tiff.replace(struct.pack("<HHII", tag, 4, 1, 128), struct.pack("<HHII", tag, 4, 1, side))
    lossy, lossless = bytearray(LOSSY["WebP lossy"]), bytearray(LOSSLESS["WebP"])
    extended = bytearray(save(IMAGE, "WEBP", exif=b"Exif\0\0II*\0"))
    struct.pack_into("<HH", lossy, 26, side, side)
    struct.pack_into("<I", lossless, 21, (side - 1) << 14 | (side - 1))
    extended[24:30] = (side - 1).to_bytes(3, "little") * 2
    return [png, jpeg, bmp, tiff, lossy, lossless, extended, b"P5 %d %d 255\n" % (side, side)]


UNDER_A_MEMORY_CAP = """
import pathlib, resource, sys, psutil
from palmid.capture import CaptureError, inspect
cap = psutil.Process().memory_info().vms + 32 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        inspect(path.read_bytes())
    except CaptureError as error:
        print(error.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    files = declaring(7300) + declaring(16000)
    for index, data in enumerate(files):
        (tmp_path / str(index)).write_bytes(data)
    codes = subprocess.check_output([sys.executable, "-c", UNDER_A_MEMORY_CAP, tmp_path], text=True)
    assert codes.split() == ["too_many_pixels"] * len(files)


def test_fifty_megapixels_are_taken():
    capture = accept(save(resize(PALM, 7100 / 128), "JPEG"))
    assert (capture.size, capture.roi.shape) == ((7100, 7100), (256, 256))


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (3, 3), (9, 700), (20, 20)])
@pytest.mark.parametrize("kind", ["auto", "roi", "hand"])
def test_slivers_are_refused(shape, kind):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert refusal(save(noise), kind).code in ("poor_quality", "no_hand")
