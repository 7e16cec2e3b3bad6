import re

import numpy as np
import pytest
from playwright.sync_api import expect

from palmid.capture import encode_roi
from palmid.synthetic.hand import generate_hand
from tests.console.conftest import CAMERA_IDENTITY
from tests.live import palm_png

PAGES = ["Identify", "Enrol", "Subjects", "Model", "Keys", "Audit"]
MARKUP = "<img src=x onerror=alert(1)> 100% é?#"


def sign_in(page, key, then=None):
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.insert_text(key)
    page.keyboard.press("Enter")
    if then:
        visit(page, then)


def visit(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, *images):
    files = [{"name": f"{n}.png", "mimeType": "image/png", "buffer": data} for n, data in enumerate(images)]
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose").press("Enter")
    chooser.value.set_files(files)


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail("the Tab key never reaches it")


def test_signing_in_and_out(page, server):
    sign_in(page, "not-the-key")
    expect(page.locator(".notice.bad")).to_be_visible()
    expect(page.locator("nav a")).to_have_count(0)
    page.get_by_label("Key").clear()
    sign_in(page, server.key)
    expect(page.locator("nav a")).to_have_text(PAGES)
    page.reload()
    click(page, "Sign out")
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_match_shows_its_votes_and_a_stranger_is_not_named(page, server):
    sign_in(page, server.key)
    choose(page, palm_png(4, 5))
    expect(page.locator(".decision.good strong")).to_have_text("person-04")
    answer = server.client.post("/identify", files={"image": palm_png(4, 5)}).json()
    bars = page.locator(".votes progress").evaluate_all("bars => bars.map(bar => [bar.value, bar.max])")
    assert bars == [[candidate["votes"], answer["subspaces"]] for candidate in answer["candidates"]]
    assert bars[0][0] > 0
    expect(page.get_by_alt_text("Palm ROI")).to_have_js_property("naturalWidth", 128)
    choose(page, palm_png(500, 0))
    expect(page.locator(".decision")).to_contain_text("No match")
    expect(page.locator(".named")).to_have_count(0)


def test_a_bad_capture_gets_its_reason_and_clears_the_last_match(page, server):
    sign_in(page, server.key)
    choose(page, palm_png(4, 5))
    expect(page.locator(".decision.good")).to_be_visible()
    choose(page, b"not an image")
    expect(page.locator(".notice.bad")).to_be_visible()
    expect(page.locator(".decision")).to_have_count(0)
    choose(page, encode_roi(np.zeros((128, 128), np.uint8)))
    expect(page.locator(".reasons")).to_contain_text("too dark")


def test_the_camera_enrols_a_hand_and_goes_off_on_leaving(page, server):
    sign_in(page, server.key, then="Enrol")
    click(page, "Use camera")
    click(page, "Take picture")
    expect(page.locator(".shots")).to_contain_text("Good quality")
    track = page.locator("video").evaluate_handle("video => video.srcObject.getTracks()[0]")
    page.get_by_label("Subject id").fill("on-camera")
    click(page, "Enrol")
    expect(page.locator(".notice.good")).to_have_text("Enrolled on-camera: 1 new sample.")
    visit(page, "Identify")
    assert track.evaluate("track => track.readyState") == "ended"
    choose(page, encode_roi(generate_hand(CAMERA_IDENTITY, 1)))
    expect(page.locator(".decision.good strong")).to_have_text("on-camera")
    expect(page.locator(".outlined polygon")).to_be_visible()


def test_enrolment_names_the_refused_file_and_keeps_the_form(page, server):
    sign_in(page, server.key, then="Enrol")
    choose(page, palm_png(60, 0), b"not an image", palm_png(60, 1))
    page.get_by_label("Subject id").fill("from-files")
    page.get_by_role("combobox", name="Hand").select_option("Right")
    page.get_by_label("Metadata").fill('{"team": "lab"}')
    click(page, "Enrol")
    expect(page.locator(".shots .refused")).to_contain_text("1.png")
    click(page, "Remove 1.png")
    click(page, "Enrol")
    expect(page.locator(".notice.good")).to_contain_text("2 new samples")
    subject = server.client.get("/subjects/from-files").json()
    assert (subject["metadata"], subject["palms"][0]["hand"]) == ({"team": "lab"}, "right")


def test_paging_through_subjects(page, server):
    sign_in(page, server.key, then="Subjects")
    page.get_by_label("Search by id").fill("person-")
    click(page, "Search")
    expect(page.get_by_text("1\u201325 of 30")).to_be_visible()
    click(page, "Next")
    expect(page.locator("td strong")).to_have_text([f"person-{number}" for number in range(25, 30)])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    click(page, "Previous")
    expect(page.locator("td strong").first).to_have_text("person-00")


def test_deleting_by_keyboard_a_subject_whose_id_is_markup(page, server):
    server.enrol(MARKUP, 61)
    sign_in(page, server.key)
    expect(page.locator("nav a")).to_have_text(PAGES)
    page.locator("body").click(position={"x": 1, "y": 1})
    tab_to(page, page.get_by_role("link", name="Subjects"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("Search by id"))
    page.keyboard.type("onerror\n")
    expect(page.locator("td strong")).to_have_text([MARKUP])
    tab_to(page, page.get_by_role("button", name="Delete"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert server.client.get("/subjects", params={"query": "onerror"}).json()["total"] == 1
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".notice.good")).to_have_text(f"Deleted {MARKUP}.")
    assert server.client.get("/subjects", params={"query": "onerror"}).json()["total"] == 0
    visit(page, "Audit")
    page.get_by_label("Subject id").fill(MARKUP)
    click(page, "Filter")
    expect(page.locator("td[data-label=Action]")).to_have_text([re.compile("delete"), "enroll"])
    expect(page.locator("main img")).to_have_count(0)


def test_training_shows_the_new_model(page, server):
    version = server.client.get("/model").json()["version"]
    sign_in(page, server.key, then="Model")
    expect(page.locator("dd").first).to_have_text(str(version))
    click(page, "Train now")
    expect(page.locator("dd").first).to_have_text(str(version + 1), timeout=120_000)
    expect(page.locator("td[data-label=Status]").first).to_have_text("succeeded")


def test_a_key_is_created_shown_once_and_revoked(page, server):
    sign_in(page, server.key, then="Keys")
    page.get_by_label("Name", exact=True).fill("gate")
    click(page, "Create key")
    as_gate = {"Authorization": f"Bearer {page.get_by_label('Copy the new key').input_value()}"}
    assert server.client.get("/whoami", headers=as_gate).json()["scopes"] == ["identify"]
    page.reload()
    expect(page.get_by_label("Copy the new key")).to_have_count(0)
    click(page, "Revoke gate")
    click(page, "Revoke")
    expect(page.locator(".notice.good")).to_have_text("Revoked gate.")
    assert server.client.get("/whoami", headers=as_gate).status_code == 401


@pytest.mark.parametrize(
    ("scope", "pages"),
    [("identify", ["Identify"]), ("enroll", ["Enrol"]), ("manage", ["Subjects", "Model"]), ("monitor", [])],
)
def test_a_key_sees_only_the_pages_of_its_scopes(page, server, scope, pages):
    page.goto(f"{server.url}/#keys")
    sign_in(page, server.new_key(scope)["key"])
    expect(page.get_by_role("heading", level=1)).to_have_text(pages[0] if pages else "Nothing to show")
    expect(page.locator("nav a")).to_have_text(pages)


def test_a_device_key_sees_no_scores_and_is_signed_out_once_revoked(page, server):
    key = server.new_key("identify")
    sign_in(page, key["key"])
    choose(page, palm_png(4, 5))
    expect(page.locator(".decision.good")).to_have_text("Matchperson-04")
    expect(page.locator(".votes li")).to_have_text([re.compile(r"^person-04\d+ votes$")])
    server.client.delete(f"/keys/{key['id']}")
    choose(page, palm_png(4, 5))
    expect(page.locator(".notice.bad")).to_contain_text("no longer valid")
    expect(page.locator("nav a")).to_have_count(0)


def test_no_page_is_wider_than_a_phone(page, server):
    server.enrol("a" + "w" * 100, 62)
    server.new_key("identify", "explain", "enroll", "manage")
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, server.key)
    for title in reversed(PAGES):
        visit(page, title)
        if title in ("Identify", "Enrol"):
            choose(page, palm_png(62, 5))
        expect(
            page.locator({"Identify": ".votes", "Enrol": ".shots .badge"}.get(title, "table"))
        ).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 340, title
    expect(page.locator(".decision")).to_be_in_viewport()
