import io
import zipfile

import pytest

from palmid.files import zips


@pytest.mark.parametrize(("count", "far"), [(1, zips.FAR), (9, 100), (0xFFFF + 1, zips.FAR)])
def test_zipfile_reads_every_member(monkeypatch, count, far):
    monkeypatch.setattr(zips, "FAR", far)  # As if past 4 GB.
    members = {f"ü/{number}": b"x" * (number % 5) for number in range(count)}
    with zipfile.ZipFile(io.BytesIO(b"".join(zips.stored_zip(members.items())))) as archive:
        assert archive.namelist() == list(members)
        assert all(archive.read(name) == members[name] for name in list(members)[-3:])
