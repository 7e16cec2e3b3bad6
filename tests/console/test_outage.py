"""A server that goes away, and comes back."""

from playwright.sync_api import expect

from tests.console.camera import hand
from tests.live import palm_png


def test_every_page_carries_on_after_a_restart(open_desk, host, camera):
    kiosk = open_desk().open("kiosk", host.server.new_key("identify")["key"])
    kiosk.lower_hand()
    keys, enrol = open_desk().open(), open_desk().open("enrol")
    enrol.begin_enrolment("patient")
    enrol.click("Stop camera")
    enrol.choose(palm_png(75, 0))
    expect(enrol[".shots .state"]).to_have_text("Good")

    host.server.kill()
    try:
        keys.visit("Keys")
        expect(keys["#away"]).to_contain_text("The server is away")
        enrol.click("Enrol")
        expect(enrol[".notice.bad"]).to_contain_text("did not answer")
        camera.show(hand(701, 0))
        expect(kiosk[".advice"]).to_contain_text("The server is away")
    finally:
        host.start()

    expect(kiosk[".greeting"]).to_contain_text("Not recognised")
    expect(keys["table"]).to_be_visible()
    expect(keys["#away"]).to_be_empty()
    enrol.click("Enrol")
    expect(enrol[".notice.good"]).to_have_text("Enrolled patient with 1 picture.")


def test_a_reload_while_the_server_is_starting_keeps_the_operator_signed_in(desk):
    desk.open("people")
    desk.page.route(
        "**/whoami?*", lambda route: route.fulfill(status=503, json={"code": "starting"}), times=1
    )
    desk.page.reload()
    expect(desk["#away"]).to_contain_text("The server is away")
    expect(desk["table"]).to_be_visible()


def test_a_request_that_is_never_answered_ends(desk):
    desk.page.clock.install()
    desk.open("model").hold("train")
    with desk.page.expect_request("**/train?*"):
        desk.click("Train now")
    desk.page.clock.fast_forward("00:16")
    expect(desk[".notice.bad"]).to_contain_text("did not answer")
