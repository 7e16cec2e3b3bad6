"""Every page passes axe and fits its window, with the longest values that the API takes."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.console.camera import hand
from tests.console.desk import PHONE
from tests.live import palm_png

LONG = "W" * 128
SPILLS = """() => [...document.querySelectorAll("body *")]
    .filter((node) => !node.closest("svg") && node.getBoundingClientRect().right > innerWidth + 1)
    .map((node) => node.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def long_values(host):
    host.server.enrol(LONG, 76, groups=["g" * 64], metadata=json.dumps({"k" * 200: "v" * 500}))
    key = {"name": LONG, "scopes": ["identify", "explain", "enroll", "manage"], "groups": ["g" * 64]}
    host.server.client.post("/keys", json=key).raise_for_status()


@pytest.mark.usefixtures("long_values")
@pytest.mark.parametrize(("size", "colours"), [(PHONE, "light"), ({"width": 1000, "height": 800}, "dark")])
def test_every_page(desk, server, size, colours):
    page, axe = desk.page, Axe()
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=colours, reduced_motion="reduce")

    def check(selector):
        expect(desk[selector].first).to_be_visible()
        expect(desk["div[aria-busy]"]).to_have_count(0)
        assert page.evaluate(SPILLS) == []
        results = axe.run(page)
        assert results.violations_count == 0, results.generate_report()

    page.goto(server.url)
    check(".sign-in")
    desk.open().choose(palm_png(76, 3))
    expect(desk["[aria-live] .decision.good"]).to_be_in_viewport()
    desk["summary"].first.click()
    check(".candidates")
    desk.visit("Enrol")
    check(".steps")
    desk.begin_enrolment("W" * 127)
    desk.choose(palm_png(76, 3))
    desk.click("Enrol")
    check("[aria-live] .notice.bad")
    desk.click("Take the pictures again")
    desk.visit("People")
    check("table")
    page.get_by_role("link", name=LONG).click()
    check(".samples")
    desk.click("Edit details")
    check("dialog")
    desk.click("Cancel")
    for title in ("Audit", "Model", "Keys"):
        desk.visit(title)
        expect(desk["h1"]).to_have_text(title)
        check("table")
    desk.click("New key")
    check("dialog")
    desk.click("Cancel")
    desk.visit("Kiosk")
    check("form")
    desk.click("Start the kiosk")
    desk.present(hand(702, 0))
    check("[role=alert] strong")
