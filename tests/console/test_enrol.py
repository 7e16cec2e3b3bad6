"""Enrolment from files, and each way in which it can go wrong."""

import re

from playwright.sync_api import expect

from tests.live import palm_png

API_WORDS = re.compile(r"force|new_palm|kind=|[Ii]mage 0")


def shots(identity, *numbers):
    return [palm_png(identity, number) for number in numbers]


def palms(server, subject_id):
    subject = server.client.get(f"/subjects/{subject_id}").json()
    return [(palm["hand"], len(palm["samples"])) for palm in subject["palms"]]


def test_a_refused_picture_is_marked_and_the_test_needs_the_same_palm(desk, server):
    desk.open("enrol").field("Name (optional)").fill("Grace")
    desk["summary"].click()
    desk.field("Groups").fill("north, pool")
    desk.begin_enrolment("from-files")
    desk.choose(palm_png(60, 0), palm_png(600, 0), palm_png(60, 1), b"not an image")
    desk.click("Enrol")
    expect(desk[".notice.bad"]).to_contain_text("Picture 4 cannot be used")
    desk[".notice"].get_by_role("button", name="Remove picture 4").click()
    desk.click("Enrol")
    expect(desk[".notice.bad p"]).to_have_text(
        "Picture 2 cannot be used. It shows a different palm from the others."
    )
    expect(desk[".shots .refused"]).to_contain_text("1.png")
    desk[".notice"].get_by_role("button", name="Remove picture 2").click()
    desk.click("Enrol")
    expect(desk[".notice.good"]).to_have_text("Enrolled Grace with 2 pictures.")
    subject = server.client.get("/subjects/from-files").json()
    assert (subject["metadata"], subject["groups"]) == ({"name": "Grace"}, ["north", "pool"])
    for identity, words in ((600, "Not recognised"), (4, "That is person-04"), (60, "Recognised Grace")):
        desk.choose(palm_png(identity, 3))
        expect(desk[".decision strong"]).to_have_text(words)


def test_a_picture_without_a_hand_can_be_sent_as_a_cropped_palm(desk):
    desk.open("enrol").begin_enrolment("cropped")
    desk.page.route(
        "**/enroll?*",
        lambda route: route.fulfill(status=422, json={"code": "no_hand", "image": 0, "detail": "kind=roi"}),
        times=1,
    )
    desk.choose(palm_png(66, 0))
    desk.click("Enrol")
    expect(desk[".shots .refused"]).to_contain_text("No open palm")
    expect(desk["main"]).not_to_contain_text(API_WORDS)
    desk.click("These are cropped palms")
    expect(desk[".notice.good"]).to_have_text("Enrolled cropped with 1 picture.")


def test_an_enrolled_palm_under_a_new_id_offers_its_owner_or_a_confirmed_override(desk, server):
    server.enrol("owner", 61, hand="left", metadata='{"team": "lab"}')
    desk.open("enrol").field("Name (optional)").fill("Somebody Else")
    desk.begin_enrolment("double")
    desk.choose(*shots(61, 2))
    desk.click("Enrol")
    expect(desk[".notice.bad p"]).to_have_text("This palm is already enrolled, as owner.")
    expect(desk[".shots .refused"]).to_have_count(1)
    expect(desk["main"]).not_to_contain_text(API_WORDS)
    desk.click("Enrol anyway", "Cancel", "Add the pictures to owner")
    expect(desk[".notice.good"]).to_have_text("Added 1 picture to owner.")
    assert server.client.get("/subjects/owner").json()["metadata"] == {"team": "lab"}
    assert server.client.get("/subjects/double").status_code == 404

    desk.click("Enrol the next person")
    desk.begin_enrolment("twin")
    desk.choose(*shots(61, 3))
    desk.click("Enrol", "Enrol anyway", "Enrol anyway")
    expect(desk[".notice.good"]).to_have_text("Enrolled twin with 1 picture.")


def test_another_palm_under_a_known_id_joins_it_only_as_the_confirmed_other_hand(desk, server):
    server.enrol("known", 62, hand="left")
    desk.open("enrol").field("Left").check()
    desk.begin_enrolment("known")
    expect(desk["dialog"]).to_contain_text("known is already enrolled")
    desk.click("Add pictures")
    desk.choose(*shots(5, 4))
    desk.click("Enrol")
    expect(desk[".notice.bad button"]).to_have_text(
        ["Add the pictures to person-05", "Take the pictures again"]
    )
    desk.click("Take the pictures again")
    desk.choose(*shots(63, 0, 1))
    desk.click("Enrol")
    expect(desk[".shots .refused"]).to_have_count(2)
    expect(desk["main"]).not_to_contain_text(API_WORDS)
    desk.click("Add as their other hand")
    expect(desk["dialog h2"]).to_have_text("Add the right hand of known?")
    assert palms(server, "known") == [("left", 2)]
    desk.click("Yes, it is the same person")
    expect(desk[".notice.good"]).to_have_text("Added 2 pictures to known.")
    assert palms(server, "known") == [("left", 2), ("right", 2)]


def test_the_other_hand_of_someone_since_renamed_makes_no_second_person(desk, server):
    server.enrol("before", 64, hand="right")
    desk.open("person?id=before").click("Add the other hand", "Yes, it is the same person")
    server.client.patch("/subjects/before", json={"subject_id": "after"}).raise_for_status()
    desk.choose(*shots(65, 0))
    desk.click("Enrol")
    expect(desk[".notice.bad"]).to_contain_text("Nobody has this id")
    assert server.client.get("/subjects/before").status_code == 404


def test_a_key_that_cannot_look_people_up_moves_the_pictures_to_another_id(desk, server):
    desk.open("enrol", server.new_key("enroll")["key"]).begin_enrolment("person-01")
    desk.choose(*shots(67, 0))
    desk.click("Enrol", "Enrol under another id")
    desk.field("Id").fill("namesake")
    desk.click("Enrol")
    expect(desk[".notice.good"]).to_have_text("Enrolled namesake with 1 picture.")
    assert palms(server, "person-01") == [("left", 2)]


def test_pictures_that_are_stored_already_are_no_success_and_change_no_details(desk, server):
    server.enrol("regular", 68, metadata='{"name": "Reg", "card": 7}')
    desk.open("enrol").field("Name (optional)").fill("Mistyped")
    desk.begin_enrolment("regular")
    desk.click("Add pictures")
    desk.choose(*shots(68, 0))
    desk.click("Enrol")
    expect(desk[".notice.warn"]).to_contain_text("Nothing was added")
    expect(desk[".notice.good"]).to_have_count(0)
    assert server.client.get("/subjects/regular").json()["metadata"] == {"name": "Reg", "card": 7}


def test_pictures_lost_with_a_revoked_key_are_reported(desk, server):
    key = server.new_key("enroll")
    desk.open("enrol", key["key"]).begin_enrolment("too-late")
    desk.click("Stop camera")
    desk.choose(*shots(59, 0))
    expect(desk[".shots .state"]).to_have_text("Good")
    server.client.delete(f"/keys/{key['id']}").raise_for_status()
    desk.click("Enrol")
    expect(desk[".sign-in .notice.bad"]).to_contain_text("1 picture could not be saved")


def test_pictures_survive_a_save_and_leaving_asks_first(desk, server):
    desk.open("people").visit("Enrol")
    desk.begin_enrolment("busy")
    desk.choose(*shots(69, 0))
    held = desk.hold("enroll")
    desk.click("Enrol")
    desk.choose(*shots(69, 1))
    desk.release("enroll", held)
    expect(desk[".notice.warn"]).to_contain_text("still to be enrolled")

    for leave in (
        lambda: desk.visit("Model"),
        desk.page.go_back,
        lambda: desk.click("Sign out"),
        lambda: desk.open("model"),  # By a link that carries a key.
    ):
        leave()
        expect(desk["dialog"]).to_contain_text("1 picture will be lost")
        desk.click("Cancel")
        expect(desk.page).to_have_url(re.compile("#enrol$"))
    with desk.page.expect_event("dialog") as warning:
        desk.page.close(run_before_unload=True)
    warning.value.dismiss()
    desk.click("Enrol")
    expect(desk[".notice.good"]).to_have_text("Added 1 picture to busy.")
    assert palms(server, "busy") == [("right", 2)]
