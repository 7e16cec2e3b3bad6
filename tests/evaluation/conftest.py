import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from palmid.synthetic.palm import generate_palm
from tests.live import program


@pytest.fixture(scope="session")
def write_palms():
    """Write generated palms: `files` maps a path under the folder to (identity, shot), or to bytes."""

    def write(folder, files, generate=generate_palm):
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            else:
                Image.fromarray(generate(*content)).save(path)
        return folder

    return write


@pytest.fixture(scope="session")
def six_palms():
    """Two sessions of three shots each."""
    return {f"p{palm}/{shot // 3 + 1}_{shot % 3}.png": (palm, shot) for palm in range(6) for shot in range(6)}


@pytest.fixture
def page():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()
