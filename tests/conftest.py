from pathlib import Path

import pytest

from tests.live import unavailable

pytest_plugins = ["tests.databases"]

REAL_PALMS = Path(__file__).resolve().parents[2] / "shared" / "palms"


@pytest.fixture(scope="session")
def real_palms():
    """The folder of research databases, which cannot be distributed with the project."""
    if not REAL_PALMS.is_dir():
        unavailable("no real palms beside the checkout")
    return REAL_PALMS
