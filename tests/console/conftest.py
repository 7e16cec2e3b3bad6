import pytest
from playwright.sync_api import expect, sync_playwright

from palmid.synthetic.hand import generate_hand
from tests.live import program, serve

CAMERA_IDENTITY = 90
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Chromium, with a camera that shows a generated hand."""
    chromium = program("chromium")
    hand = generate_hand(CAMERA_IDENTITY)
    header = f"YUV4MPEG2 W{hand.shape[1]} H{hand.shape[0]} F5:1 Ip A1:1 C420jpeg\nFRAME\n".encode()
    film = tmp_path_factory.mktemp("camera") / "hand.y4m"
    film.write_bytes(header + hand.tobytes() + b"\x80" * (hand.size // 2))
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-video-capture={film}"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("console"), retrain_delay_seconds=3600) as server:
        for identity in range(30):
            server.enrol(f"person-{identity:02}", identity)
        server.train()
        yield server


@pytest.fixture
def page(browser, server):
    """The sign-in page. A script error, a breach of the CSP or a request elsewhere fails the test."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: server.url not in request.url and faults.append(request.url))
        page.goto(server.url)
        yield page
    assert faults == []
