import io

import numpy as np
import pytest
from PIL import Image

import palmid
from palmid.capture.decoding import decode
from palmid.library.images import as_file, as_files
from palmid.synthetic.palm import generate_palm
from tests.live import palm_png

PALM = generate_palm(1, 0)
COLOUR = np.dstack([PALM, PALM // 2, PALM // 4])


def sideways():
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PALM)).save(file, "PNG", exif=exif)
    return Image.open(file)


FORMS = {
    "bytes": lambda: palm_png(1),
    "buffer": lambda: memoryview(palm_png(1)),
    "file": lambda: io.BytesIO(palm_png(1)),
    "array": lambda: PALM,
    "by columns": lambda: np.asfortranarray(PALM),
    "one channel": lambda: PALM[..., None],
    "opaque": lambda: np.dstack([PALM] * 3 + [np.full_like(PALM, 255)]),
    "0 to 1": lambda: PALM / 255,
    "0 to 255": lambda: PALM.astype(np.float32),
    "wide": lambda: PALM.astype(np.int64),
    "12 bits": lambda: PALM.astype(">u2") * 16,
    "Pillow": lambda: Image.fromarray(PALM),
    "Pillow, 16 bits": lambda: Image.fromarray(PALM.astype(np.uint16) * 256),
    "Pillow, palette": lambda: Image.fromarray(PALM).convert("P"),
    "Pillow, CMYK": lambda: Image.fromarray(PALM).convert("CMYK"),
    "Pillow, sideways": sideways,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_picture_gives_its_pixels(form):
    (file,) = as_files(FORMS[form]())
    np.testing.assert_array_equal(decode(file).grey, PALM)


def test_colour_is_rgb():
    for image in (COLOUR, COLOUR / 255, Image.fromarray(COLOUR)):
        np.testing.assert_array_equal(np.asarray(Image.open(io.BytesIO(as_file(image)))), COLOUR)


def test_several_images_come_in_any_collection(tmp_path):
    path = tmp_path / "palm.png"
    path.write_bytes(file := as_file(PALM))
    for images in ([path, str(path)], iter([PALM, file]), np.stack([PALM, PALM])):
        assert as_files(images) == [file, file]


@pytest.mark.parametrize("array", [PALM[0], PALM[:0], PALM * np.nan, PALM * 1j, np.dstack([PALM, PALM])])
def test_an_array_that_is_no_picture_is_named(array):
    with pytest.raises(palmid.RefusalError) as caught:
        palmid.compare(PALM, array)
    assert (caught.value.code, caught.value.image) == ("unreadable_image", 1)


def test_what_is_no_image_fails_as_python_users_expect(tmp_path):
    with pytest.raises(TypeError, match="not NoneType"):
        as_files(None)  # What cv2.imread gives for a wrong path.
    with pytest.raises(FileNotFoundError):
        as_files(tmp_path / "missing.png")
