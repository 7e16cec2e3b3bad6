"""Writing an uncompressed zip as a stream, after PKWARE's APPNOTE.

`zipfile` keeps an object for each member until the end: 2 GB for a million palms. This keeps an eighth.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime

CHUNK_BYTES = 1 << 20
FULL_16, FULL_32 = 0xFFFF, 0xFFFFFFFF  # Such a field says that its value is in a Zip64 record.
FAR = FULL_32  # The first offset that needs one.
PLAIN, ZIP64 = 20, 45  # Versions of the format.
UNIX, OWNER_ONLY, UTF8 = 3, 0o100600 << 16, 1 << 11


def stored_zip(members: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Yield the file in chunks. Each member must be under 4 GB."""
    now = datetime.now()
    time = now.hour << 11 | now.minute << 5 | now.second // 2
    date = min(max(now.year - 1980, 0), 127) << 9 | now.month << 5 | now.day
    unsent, listing, offset, count = bytearray(), bytearray(), 0, 0
    for text, data in members:
        name, far = text.encode(), struct.pack("<2HQ", 1, 8, offset) if offset >= FAR else b""
        version = ZIP64 if far else PLAIN
        about = struct.pack(
            "<5H3IH", version, UTF8, 0, time, date, zlib.crc32(data), len(data), len(data), len(name)
        )
        listing += b"PK\1\2" + bytes([version, UNIX]) + about
        listing += (
            struct.pack("<4H2I", len(far), 0, 0, 0, OWNER_ONLY, FULL_32 if far else offset) + name + far
        )
        unsent += (member := b"PK\3\4" + about + bytes(2) + name + data)
        offset, count = offset + len(member), count + 1
        if len(unsent) >= CHUNK_BYTES:
            yield bytes(unsent)
            unsent.clear()
    listing += _ending(count, len(listing), offset)
    yield bytes(unsent + listing[:CHUNK_BYTES])
    for start in range(CHUNK_BYTES, len(listing), CHUNK_BYTES):
        yield bytes(listing[start : start + CHUNK_BYTES])


def _ending(count: int, size: int, offset: int) -> bytes:
    """What says where the listing of the members is."""
    short = min(count, FULL_16), min(count, FULL_16), min(size, FULL_32), min(offset, FULL_32)
    ending = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, *short, 0)
    if count < FULL_16 and max(size, offset) < FAR:
        return ending
    record = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, ZIP64, ZIP64, 0, 0, count, count, size, offset)
    return record + struct.pack("<4sIQI", b"PK\6\7", 0, offset + size, 1) + ending
