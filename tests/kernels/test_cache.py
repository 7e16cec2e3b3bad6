import importlib
import sys

import pytest

SOURCES = {
    "figures": "import numpy as np\nSTEP = 1\nSCALE = 10\nTABLE = np.array([100])",
    "inner": "from palmid.kernels import kernel\n@kernel\ndef lift(x):\n    return x + 1000",
    "outer": """
import figures
from figures import STEP, TABLE
from inner import lift
from palmid.kernels import kernel
@kernel
def total(x):
    return lift(x) + STEP + figures.SCALE + TABLE[0]
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the modules afresh, as a new process would. Give the result, and whether the cache had it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)

    def run():
        total = importlib.import_module("outer").total
        result = total(0), bool(total.stats.cache_hits)
        for name in SOURCES:
            del sys.modules[name]
        return result

    assert [run(), run()] == [(1111, False), (1111, True)]
    return run


def test_a_change_in_another_file_is_compiled_in(run, tmp_path):
    for name, old, new, expected in [
        ("figures", "STEP = 1", "STEP = 2", 1112),
        ("figures", "SCALE = 10", "SCALE = 20", 1122),
        ("figures", "[100]", "[200]", 1222),
        ("inner", "1000", "2000", 2222),
    ]:
        file = tmp_path / f"{name}.py"
        file.write_text(file.read_text().replace(old, new))
        assert [run(), run()] == [(expected, False), (expected, True)]
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_damaged_file_is_compiled_again(run, tmp_path):
    for damage in (lambda _: b"", lambda data: data[:-9], lambda data: data[:999] + bytes(9) + data[1008:]):
        for file in tmp_path.rglob("*.nb?"):
            file.write_bytes(damage(file.read_bytes()))
        assert [run(), run()] == [(1111, False), (1111, True)]
