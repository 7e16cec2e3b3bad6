"""The main paths in Firefox. Playwright drives only its own build of it, so this goes through WebDriver."""

import base64

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from palmid.capture import encode_roi
from tests.console.camera import EMPTY, hand
from tests.live import palm_png, program

# Firefox cannot play a file as its camera, so a canvas stands in for the device.
CAMERA = """
    const pen = Object.assign(document.createElement("canvas"), { width: 640, height: 480 }).getContext("2d");
    window.scene = new Image();
    setInterval(() => scene.complete && pen.drawImage(scene, 0, 0), 100);
    navigator.mediaDevices.getUserMedia = async () => pen.canvas.captureStream();
"""


class Firefox(webdriver.Firefox):
    def until(self, selector, text=""):
        find = """const [selector, text] = arguments;
            return [...document.querySelectorAll(selector)].find((node) => node.textContent.includes(text))"""
        return WebDriverWait(self, 60, 0.05).until(
            lambda _: self.execute_script(find, selector, text), f"no {selector} with {text!r}"
        )

    def present(self, frame):
        for picture, state in ((EMPTY, "waiting"), (frame, "held")):
            png = base64.b64encode(encode_roi(picture)).decode()
            self.execute_script("scene.src = arguments[0]", f"data:image/png;base64,{png}")
            self.until(f"[data-state={state}]")


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("--headless")
    with Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


def test_enrolment_the_pages_and_the_kiosk(firefox, server, tmp_path):
    firefox.get(f"{server.url}/#enrol?key={server.key}")
    firefox.execute_script(CAMERA)
    firefox.until("[name=id]").send_keys("fox", Keys.ENTER)
    for shot in range(4):
        firefox.present(hand(95, shot))
    firefox.until(".decision.good", "Recognised fox")

    firefox.until("a", "Open their page").click()
    firefox.until("button", "Show pictures").click()
    firefox.until(".samples li:nth-child(3) img")
    for title in ("People", "Audit", "Model", "Keys"):
        firefox.until("nav a", title).click()
        firefox.until("h1", title)
        firefox.until("main:has(table):not(:has(.notice.bad))")
    firefox.until("button", "New key").click()
    firefox.until("dialog [name=name]").send_keys("vixen", Keys.ENTER)
    firefox.until("dialog button", "Copy").click()
    firefox.until("dialog [role=status]", "Copied")
    firefox.until("dialog button", "Done").click()

    firefox.until("nav a", "Identify").click()
    (tmp_path / "stranger.png").write_bytes(palm_png(500))
    firefox.until("[type=file]").send_keys(str(tmp_path / "stranger.png"))
    firefox.until(".decision.bad", "Nobody")
    firefox.until("nav a", "Kiosk").click()
    firefox.until("button", "Start the kiosk").click()
    firefox.present(hand(95, 4))
    firefox.until(".greeting", "Welcome, fox")
