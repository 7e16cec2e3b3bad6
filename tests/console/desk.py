"""What an operator does at the console."""

import pytest
from playwright.sync_api import expect

from tests.console.camera import EMPTY

PHONE = {"width": 340, "height": 640}


class Desk:
    def __init__(self, page, camera, server):
        self.page, self.camera, self._server = page, camera, server
        self.requests = []
        page.on("request", lambda request: self.requests.append(request))

    def open(self, place="identify", key=None):
        """Follow a link that carries the key, as the demo's does."""
        self.page.goto(
            f"{self._server.url}/#{place}{'&' if '?' in place else '?'}key={key or self._server.key}"
        )
        expect(self.page.locator("#account button")).to_be_attached()
        return self

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self._front().get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self._front().get_by_label(label, exact=True)

    def _front(self):
        return self["dialog[open], body:not(:has(dialog[open]))"]

    def click(self, *names):
        for name in names:
            self.button(name).click()

    def visit(self, title):
        self["nav"].get_by_role("link", name=title).click()

    def choose(self, *images):
        files = [
            {"name": f"{n}.png", "mimeType": "image/png", "buffer": data} for n, data in enumerate(images)
        ]
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name="Choose").press("Enter")
        chooser.value.set_files(files)

    def begin_enrolment(self, subject_id):
        self.field("Id").fill(subject_id)
        self.click("Continue")

    def lower_hand(self):
        self.camera.show(EMPTY)
        expect(self[".viewfinder"]).to_have_attribute("data-state", "waiting")

    def present(self, frame):
        """Hold a hand up until it has been taken."""
        self.lower_hand()
        self.camera.show(frame)
        expect(self[".viewfinder"]).to_have_attribute("data-state", "held")

    def let_frames_pass(self, count):
        for _ in range(count):
            self.page.wait_for_event("requestfinished", lambda request: "/inspect" in request.url)

    def sent(self, route):
        return [request for request in self.requests if f"/{route}?" in request.url]

    def hold(self, route):
        """Keep requests to a route waiting. Returns the list in which they gather."""
        held = []
        self.page.route(f"**/{route}?*", lambda request: held.append(request))
        return held

    def release(self, route, held):
        while not held:
            self.page.wait_for_timeout(20)
        held.pop().continue_()
        self.page.unroute(f"**/{route}?*")

    def tab_to(self, target):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("node => node === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail("the Tab key never reaches it")

    def press(self, target):
        self.tab_to(target)
        self.page.keyboard.press("Enter")
