"""What a file is and how large it claims to be, read from its header before any pixel is decoded."""

import io
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from palmid.capture.errors import CaptureError

MAX_PIXELS = 52_000_000  # "50 megapixel" cameras give up to 51.4 million.
MAX_SIDE = 16_384
MAX_JPEG_SCANS = 100  # Each scan is a pass over the whole picture. Encoders write about ten.

SUPPORTED = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF....WEBP",
    "PGM": rb"P[2356]\s",
    "HEIC": rb"....ftyp(he[iv]|m[is]f1(?!.{4,16}avif))",
}
UNSUPPORTED = {
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(avi[fs]|mif1.{4,16}avif)",
    "MP4 or QuickTime video": rb"....ftyp",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\0\0\0\x0cJXL |\xff\x0a",
    "WSQ": rb"\xff\xa0\xff",
    "DICOM": rb".{128}DICM",
    "PDF": rb"%PDF",
    "PostScript": rb"%!PS|\xc5\xd0\xd3\xc6",
    "Photoshop PSD": rb"8BPS",
    "OpenEXR": rb"v/1\x01",
    "ICO": rb"\0\0\x01\0[^\0]\0",
    "PCX": rb"\x0a[\0-\x05]\x01[\x01\x08]",
    "QOI": rb"qoif",
    "PBM, PAM or PFM": rb"P[147Ff]\s",
    "ZIP": rb"PK\x03\x04",
    "SVG": rb".{0,400}<svg",
    "HTML": rb"(?i)\s*<(!doctype html|html)",
}
READERS: dict[str, Callable[[io.BytesIO], ImageFile]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "TIFF": TiffImagePlugin.TiffImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
}
SEND_INSTEAD = "Send PNG, JPEG, BMP, TIFF, WebP or PGM."
SEND_FEWER = f"Send at most {MAX_PIXELS // 10**6} megapixels, and {MAX_SIDE} pixels a side."


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    cost: float  # Bytes per pixel while it is decoded.
    deep: bool = False  # Decode with OpenCV, chiefly because samples may have more than 8 bits.
    negative: bool = False  # Deep samples count down from white.


def name_format(data: bytes) -> str:
    """Name a supported format by its signature. File names and content types are not to be trusted."""
    for name, signature in SUPPORTED.items():
        if re.match(signature, data, re.DOTALL):
            return name
    for name, signature in UNSUPPORTED.items():
        if re.match(signature, data[:512], re.DOTALL):
            raise CaptureError("unsupported_format", f"{name} is not supported. {SEND_INSTEAD}")
    fault = "is not an image in any known format" if data else "is empty"
    raise CaptureError("unreadable_image", f"The file {fault}. {SEND_INSTEAD}")


def open_image(data: bytes, name: str) -> ImageFile:
    return (_heif_reader() if name == "HEIC" else READERS[name])(io.BytesIO(data))


def _heif_reader() -> Callable[[io.BytesIO], ImageFile]:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise CaptureError(
            "unsupported_format", f"HEIC needs palmid to be installed with its extra `heic`. {SEND_INSTEAD}"
        ) from None
    return HeifImageFile


def without_bulk(png: bytes) -> bytes:
    """Drop a PNG's long texts and colour profile: Pillow fails on any that inflates past a megabyte."""
    file = io.BytesIO(png)
    chunks, kept, kind = PngImagePlugin.ChunkStream(file), [file.read(8)], b""
    while kind != b"IEND" and file.tell() < len(png):
        kind, start, length = chunks.read()
        bulky = length > 1000 and kind in (b"iCCP", b"iTXt", b"tEXt", b"zTXt")
        if not bulky or png.startswith(b"Raw profile type exif", start):  # That one holds the orientation.
            kept.append(png[start - 8 : start + length + 4])
        file.seek(start + length + 4)
    return b"".join(kept)


def check_header(data: bytes, name: str) -> Header:
    """Read the header, and refuse a file that would cost too much to decode."""
    header = HEADERS[name](data)
    if header.width * header.height > MAX_PIXELS or max(header.width, header.height) > MAX_SIDE:
        raise CaptureError(
            "too_many_pixels",
            f"The image declares {header.width} x {header.height} pixels. {SEND_FEWER}",
        )
    return header


def _png(data: bytes) -> Header:
    chunk, width, height, bits = struct.unpack_from(">4sIIB", data, 12)
    if chunk != b"IHDR":
        raise ValueError("IHDR must come first")
    return Header(width, height, cost=13 if bits > 8 else 5, deep=bits > 8)


def _jpeg(data: bytes) -> Header:
    image = open_image(data, "JPEG")
    scans = re.findall(rb"\xff\xda\0[\x08\n\x0c\x0e]", data)
    if "progressive" in image.info and len(scans) > MAX_JPEG_SCANS:
        raise CaptureError(
            "unreadable_image", f"The JPEG has over {MAX_JPEG_SCANS} scans. Save it as a baseline JPEG."
        )
    # One scan is reduced as it is read. Several have to be gathered first, at two bytes a sample.
    single = "progressive" not in image.info and (image.mode == "L" or b"\xff\xda\0\x08" not in scans)
    return Header(*image.size, cost=0.5 if single else 2 * len(image.mode) + 0.5)


def _bmp(data: bytes) -> Header:
    """Pillow expands run-length coding in Python, which would hold up every other request."""
    image = open_image(data, "BMP")
    return Header(*image.size, cost=5, deep=image.info["compression"] in (1, 2))


def _tiff(data: bytes) -> Header:
    """Read the tags alone, since Pillow does not open every layout of deep samples."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if b"+" in data[2:4] else 8])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    width = max(tags[Tag.ImageWidth], tags.get(Tag.TileWidth, 0))
    height = max(tags[Tag.ImageLength], tags.get(Tag.TileLength, 0))
    bits = max(tags.get(Tag.BitsPerSample, (1,)))
    channels, colours = tags.get(Tag.SamplesPerPixel, 1), tags.get(Tag.PhotometricInterpretation, 1)
    cost = max(channels * bits / 4 + channels, 5)  # One compressed strip may hold every sample.
    header = Header(int(width), int(height), cost, deep=bits > 8, negative=colours == 0)
    planar = channels > 1 and tags.get(Tag.PlanarConfiguration) == 2
    half_float = bits == 16 and 3 in tags.get(Tag.SampleFormat, ())
    if header.deep and (planar or half_float or colours > 2):
        raise CaptureError(
            "unsupported_format",
            "A TIFF of over 8 bits must be grey or interleaved RGB, and its floats 32 or 64 bits long.",
        )
    if header.width * header.height * channels * bits > 64 * MAX_PIXELS:
        raise CaptureError(
            "too_many_pixels", "The TIFF declares too many pixels for their depth. Reduce one or the other."
        )
    return header


def _webp(data: bytes) -> Header:
    """Read the size by hand: libwebp allocates on opening, and Pillow's limit is not ours to set."""
    if data[12:16] == b"VP8X":
        width, height = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
    elif data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    return Header(width, height, cost=17)


def _heic(data: bytes) -> Header:
    return Header(*open_image(data, "HEIC").size, cost=12)


def _pgm(data: bytes) -> Header:
    """Any maximum value is allowed, so every PGM counts as deep."""
    width, height = re.sub(rb"#[^\r\n]*", b" ", data[:4096]).split()[1:3]
    return Header(int(width), int(height), cost=10, deep=True)


HEADERS = {"PNG": _png, "JPEG": _jpeg, "BMP": _bmp, "TIFF": _tiff, "WebP": _webp, "PGM": _pgm, "HEIC": _heic}
