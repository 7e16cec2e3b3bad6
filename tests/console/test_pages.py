"""Signing in, Identify, keys, the audit log and the model."""

import csv
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.console.conftest import RECIPE
from tests.console.desk import PHONE
from tests.live import palm_png


def test_signing_in_and_out(desk, server):
    desk.page.goto(server.url)
    expect(desk.field("Key")).to_be_focused()
    desk.page.keyboard.type("not-the-key\n")
    expect(desk[".notice.bad"]).to_have_text("That key is unknown, revoked or expired.")
    desk.field("Key").fill(server.key)
    desk.click("Sign in")
    expect(desk["nav a"]).to_have_text(["Identify", "Enrol", "People", "Kiosk", "Keys", "Audit", "Model"])
    desk.page.reload()
    desk.click("Sign out")
    expect(desk.field("Key")).to_be_visible()
    assert desk.page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_key_sees_only_what_its_scopes_allow(desk, server):
    for scope, pages in {
        "identify": ["Identify", "Kiosk"],
        "enroll": ["Enrol"],
        "monitor": [],
        "manage": ["People", "Model"],
    }.items():
        desk.open("keys", server.new_key(scope)["key"])
        expect(desk["h1"]).to_have_text(pages[0] if pages else "Nothing to show")
        expect(desk["nav a"]).to_have_text(pages)
    desk.open("person?id=person-03", server.new_key("read")["key"])
    expect(desk[".samples li"]).to_have_count(2)
    expect(desk["main button"]).to_have_count(0)


def test_a_stranger_is_nobody_and_candidates_stay_folded_away(desk):
    desk.open().choose(palm_png(4, 5))
    expect(desk[".decision.good strong"]).to_have_text("person-04")
    desk.choose(palm_png(500, 0))
    expect(desk[".decision.bad strong"]).to_have_text("Nobody")
    assert "person-" not in desk["main"].inner_text()
    desk.page.get_by_text("Nearest candidates, none of them accepted").click()
    expect(desk[".candidates li"].first).to_be_visible()
    expect(desk["progress"]).to_have_count(0)
    desk.choose(b"not an image")
    expect(desk[".decision.warn"]).to_contain_text("Not searched")
    expect(desk[".candidates"]).to_have_count(0)


def test_a_late_answer_never_appears_beside_a_newer_picture(desk):
    held = desk.open().hold("identify")
    with desk.page.expect_request("**/identify?*"):
        desk.choose(palm_png(4, 5))
    with desk.page.expect_event("requestfailed"):
        desk.choose(b"not an image")
    expect(desk[".decision"]).to_contain_text("Not searched")
    assert len(held) == 1


def test_on_a_phone_errors_and_a_new_secret_are_in_view(desk, server):
    desk.page.set_viewport_size(PHONE)
    desk.page.context.grant_permissions(["clipboard-read"])
    desk.open("keys").click("New key")
    desk.field("Name").fill("admin")
    desk.field("Groups").fill("north, south")
    desk.field("Last valid day").fill("2090-06-30")
    desk.click("Create key")
    expect(desk[".notice.bad"]).to_be_in_viewport(ratio=0.99)
    desk.field("Name").fill("gate")
    desk.click("Create key")
    expect(desk[".secret"]).to_be_in_viewport(ratio=0.99)
    desk.click("Copy", "Done")
    as_gate = {"Authorization": f"Bearer {desk.page.evaluate('navigator.clipboard.readText()')}"}
    assert server.client.get("/whoami", headers=as_gate).json()["name"] == "gate"
    [key] = [key for key in server.client.get("/keys").json()["items"] if key["name"] == "gate"]
    assert (key["groups"], key["expires_at"]) == (["north", "south"], "2090-06-30T12:00:00Z")  # Auckland.
    desk.click("Revoke gate", "Revoke")
    expect(desk["#toast"]).to_have_text("Revoked gate.")
    assert server.client.get("/whoami", headers=as_gate).status_code == 401


def test_a_list_shows_that_it_is_loading_and_back_closes_a_dialog(desk):
    held = desk.open("model").hold("keys")
    desk.visit("Keys")
    expect(desk[".loading"]).to_be_visible()
    desk.release("keys", held)
    expect(desk[".loading"]).to_have_count(0)
    desk.click("New key")
    desk.page.go_back()
    expect(desk["h1"]).to_have_text("Model")
    expect(desk["dialog"]).to_have_count(0)


def test_the_audit_log_by_part_of_a_name_and_by_date_and_as_csv(desk, server):
    server.enrol("Audited-One", 70)
    today = datetime.now(ZoneInfo("Pacific/Auckland")).date()
    desk.open("audit").field("Contains").fill("dited-o")
    desk.field("To").fill(str(today - timedelta(days=2)))
    desk.click("Filter")
    expect(desk[".empty"]).to_be_visible()
    desk["summary"].click()
    desk.field("Action").fill("enroll")
    server.client.get("/subjects/Audited-One")
    desk.field("From").fill(str(today - timedelta(days=1)))
    desk.field("To").fill(str(today))
    with desk.page.expect_download() as download:
        desk.click("Download CSV")
    expect(desk["td[data-label=Person]"]).to_have_text(["Audited-One"])
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["action"], row["subject_id"]) for row in rows] == [("enroll", "Audited-One")]


def test_pixels_need_a_confirmation_and_the_form_keeps_the_serving_recipe(desk, server):
    desk.open("model").field("Features").select_option("pixels")
    desk.click("Train now")
    expect(desk["dialog"]).to_contain_text(re.compile("papers' set-up.*recognises fewer people"))
    desk.click("Cancel")
    assert desk.sent("train") == []
    desk.page.reload()
    expect(desk.field("Method")).to_have_value(RECIPE["method"])
    desk.click("Train now")
    expect(desk["#toast"]).to_have_text("Training succeeded.", timeout=120_000)
    model = server.client.get("/model").json()
    expect(desk["dd"].first).to_have_text(str(model["version"]))
    assert (model["version"], model["parameters"]["projections"]) == (2, RECIPE["projections"])
