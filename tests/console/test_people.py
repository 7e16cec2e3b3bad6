"""The list of people, and each person's page."""

import zipfile

from playwright.sync_api import expect

from tests.live import palm_png

MARKUP = "<img src=x onerror=alert(1)> 100% é?#&"


def test_paging_through_a_search_that_back_returns_to(desk):
    desk.open("people").field("Search by id or name").fill("person-")
    desk.click("Search")
    expect(desk.page.get_by_text("1\u201325 of 30")).to_be_visible()
    desk.click("Next")
    expect(desk["td strong"]).to_have_text([f"person-{number}" for number in range(25, 30)])
    expect(desk.button("Previous")).to_be_focused()
    desk.page.get_by_role("link", name="person-27").click()
    expect(desk["h1"]).to_have_text("person-27")
    desk.page.go_back()
    expect(desk.field("Search by id or name")).to_have_value("person-")


def test_access_is_changed_and_shows_at_identify(desk, server):
    server.enrol("lapsed", 71)
    desk.open("person?id=lapsed").click("Groups and end date")
    desk.field("Groups").fill("pool,gym")
    desk.field("Last valid day").fill("2090-06-30")
    desk.click("Save", "Suspend", "Rename")
    desk.field("Id").fill("person-00")
    desk.click("Rename")
    expect(desk["dialog .notice.bad"]).to_be_visible()
    desk.field("Id").fill("renamed")
    desk.click("Rename")
    expect(desk["h1"]).to_have_text("renamed")
    subject = server.client.get("/subjects/renamed").json()
    assert [subject[name] for name in ("groups", "suspended", "valid_until")] == [
        ["gym", "pool"],
        True,
        "2090-06-30T12:00:00Z",  # The end of that day in Auckland.
    ]
    desk.page.reload()
    expect(desk["dl"].first).to_contain_text("After 30 Jun 2090")
    desk.click("Groups and end date")
    expect(desk.field("Last valid day")).to_have_value("2090-06-30")
    desk.click("Cancel")
    expect(desk["td[data-label=Action]"].last).to_have_text("enroll")
    desk.visit("Identify")
    desk.choose(palm_png(71, 3))
    expect(desk[".decision.bad"]).to_contain_text("suspended")


def test_editing_one_detail_leaves_every_other_as_it_is(desk, server):
    kept = {"card": 12345678901234567891, "vip": True, "code": "007", "note": "two\nlines", "tags": [1]}
    server.enrol("detailed", 72)
    server.client.patch("/subjects/detailed", json={"metadata": kept | {"visits": 1, "old": "x"}})
    desk.open("person?id=detailed").click("Edit details")
    meanwhile = kept | {"locker": 9}
    server.client.patch("/subjects/detailed", json={"metadata": meanwhile | {"visits": 1, "old": "x"}})
    desk.field("Value of visits").fill("2")
    desk.click("Remove old", "Add a field")
    desk.page.keyboard.type("name")
    desk.field("Value").fill("1984")
    desk.click("Save")
    expect(desk["h1"]).to_have_text("1984")
    metadata = server.client.get("/subjects/detailed").json()["metadata"]
    assert metadata == meanwhile | {"visits": 2, "name": "1984"}


def test_pictures_are_viewed_exported_and_removed(desk, server):
    server.enrol("pictured", 73, hand="left")
    desk.open("person?id=pictured").click("Show pictures")
    expect(desk.page.get_by_alt_text("left hand, picture 2")).to_have_js_property("naturalWidth", 128)
    with desk.page.expect_download() as download:
        desk.click("Export")
    with zipfile.ZipFile(download.value.path()) as export:
        assert sum(name.endswith(".png") for name in export.namelist()) == 2
    desk.click("Remove left hand, picture 2", "Remove")
    expect(desk[".samples li"]).to_have_count(1)
    desk.click("Remove left hand, picture 1")
    expect(desk["dialog"]).to_contain_text("pictured is erased with it")
    desk.click("Erase the person")
    expect(desk["h1"]).to_have_text("People")
    assert server.client.get("/subjects/pictured").status_code == 404


def test_erasing_by_keyboard_a_person_whose_id_is_markup(desk, server):
    server.enrol(MARKUP, 74)
    keyboard = desk.open().page.keyboard
    desk.press(desk["nav"].get_by_role("link", name="People"))
    desk.tab_to(desk.field("Search by id or name"))
    keyboard.type("onerror\n")
    expect(desk["td strong"]).to_have_text([MARKUP])
    desk.press(desk["td a"])
    expect(desk["h1"]).to_have_text(MARKUP)
    desk.press(desk.button("Erase"))
    expect(desk.button("Cancel")).to_be_focused()
    keyboard.press("Enter")
    expect(desk["dialog"]).to_have_count(0)
    expect(desk.button("Erase")).to_be_focused()
    assert server.client.get("/subjects", params={"query": "onerror"}).json()["total"] == 1
    for key in ("Enter", "Tab", "Enter"):
        keyboard.press(key)
    expect(desk["#toast"]).to_have_text(f"Erased {MARKUP}.")
    assert server.client.get("/subjects", params={"query": "onerror"}).json()["total"] == 0
    expect(desk["main img"]).to_have_count(0)
