import os
import sys
from pathlib import Path

import pytest

# Containers often turn bytecode off. Every server that a test starts would then compile its libraries anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# The workers keep every core busy already, and idle BLAS threads spin.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

pytest_plugins = ["tests.databases", "tests.scripted"]

TESTS = Path(__file__).resolve().parent
REAL_PALMS = TESTS.parents[1] / "shared" / "palms"
SLOW = [TESTS / name for name in ("console", "faults", "packaging", "cli/test_demo.py")]


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.path.is_relative_to, SLOW)):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    """Compile the kernels while the workers collect, so that each loads them instead of compiling its own."""
    if session.config.pluginmanager.has_plugin("dsession"):
        from palmid import capture
        from palmid.recognition import recognizer

        capture.warm_up()
        recognizer.warm_up()


@pytest.fixture(scope="session")
def real_palms():
    """The folder of research databases, which cannot be distributed with the project."""
    from tests.live import unavailable  # It loads NumPy, which must come after the settings above.

    if not REAL_PALMS.is_dir():
        unavailable("no real palms beside the checkout")
    return REAL_PALMS
