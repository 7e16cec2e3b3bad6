"""One browser and one server for all of these tests. Each test keeps to people and keys of its own."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.camera import EMPTY, Camera
from tests.console.desk import Desk
from tests.live import free_port, program, serve

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]
ADMIN_KEY = "the-admin-key-of-the-console-tests"
RECIPE = {"method": "s2dldp", "projections": 7}  # Not the default.


class Host:
    """A server that can be stopped, and started again at the same address."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self._port = folder, stack, free_port()
        self.start()

    def start(self):
        settings = {"admin_key": ADMIN_KEY, "retrain_delay_seconds": 3600}
        self.server = self._stack.enter_context(serve(self._folder, port=self._port, **settings))


@pytest.fixture(scope="package")
def film(tmp_path_factory):
    return Camera(tmp_path_factory.mktemp("camera") / "film.y4m")


@pytest.fixture
def camera(film):
    film.load([EMPTY])
    return film


@pytest.fixture(scope="package")
def browser(film):
    chromium = program("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-video-capture={film.path}"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="package")
def host(tmp_path_factory):
    with ExitStack() as stack:
        host = Host(tmp_path_factory.mktemp("console"), stack)
        for identity in range(30):
            host.server.enrol(f"person-{identity:02}", identity, hand="left")
        host.server.train(**RECIPE)
        yield host


@pytest.fixture
def server(host):
    return host.server


@pytest.fixture
def open_desk(browser, camera, server):
    """Opens tabs. A script error, a breach of the CSP or a request elsewhere fails the test."""
    faults = []
    with browser.new_context(locale="en-GB", timezone_id="Pacific/Auckland") as context:
        context.on("weberror", lambda report: faults.append(report.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
        )
        context.on("request", lambda request: server.url not in request.url and faults.append(request.url))
        yield lambda: Desk(context.new_page(), camera, server)
    assert faults == []


@pytest.fixture
def desk(open_desk):
    return open_desk()
