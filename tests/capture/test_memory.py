import subprocess
import sys

import numpy as np
import pytest

from palmid.capture import inspect, memory
from palmid.synthetic.palm import generate_palm
from tests.capture.pictures import save

LARGE = save(np.zeros((3000, 3000), np.uint8), compress_level=1)

FOUR_AT_ONCE = """
import pathlib, resource, sys, psutil
from concurrent.futures import ThreadPoolExecutor
from palmid.capture.decoding import decode
data, before = pathlib.Path(sys.argv[1]).read_bytes(), psutil.Process().memory_info().rss
with ThreadPoolExecutor(4) as pool:
    assert {picture.size for picture in pool.map(decode, [data] * 4)} == {(8160, 6120)}
peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print((1024 * peak - before) // 2**20)
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 2**26] * 2)
try:
    decode(data)
except MemoryError:
    print("short")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_four_large_pictures_take_the_memory_of_one_and_a_shortage_is_no_damage(tmp_path):
    (tmp_path / "large").write_bytes(save(np.zeros((6120, 8160, 4), np.uint8), compress_level=1))
    said = subprocess.check_output([sys.executable, "-c", FOUR_AT_ONCE, tmp_path / "large"], text=True)
    megabytes, shortage = said.split()
    assert int(megabytes) < 300 and shortage == "short"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Set the limit of a container whose processes use 1,000 MB."""
    (tmp_path / "memory.stat").write_text(f"anon {10**9}\nfile {10**9}\nshmem 0\n")
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    return (tmp_path / "memory.max").write_text


@pytest.mark.parametrize("limit", ["max\n", f"{11 * 10**8}\n"])
def test_a_container_with_room_decodes(container, limit):
    container(limit)
    assert inspect(LARGE, "roi").size == (3000, 3000)


def test_a_full_container_answers_503_and_still_takes_small_pictures(container, site):
    container(f"{101 * 10**7}\n")
    refused = site.client.post("/inspect", files={"image": LARGE})
    assert (refused.status_code, refused.json()["code"]) == (503, "overloaded")
    assert "Retry-After" in refused.headers
    assert site.client.post("/inspect", files={"image": save(generate_palm(0))}).json()["acceptable"]
