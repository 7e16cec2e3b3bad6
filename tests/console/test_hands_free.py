"""Enrol, Identify and the kiosk, with a video file as the camera."""

import numpy as np
from playwright.sync_api import expect

from palmid.settings import Settings
from tests.console.camera import EMPTY, RATE, hand, hand_png


def enrol_hand(server, subject_id, identity, **fields):
    images = [("images", hand_png(identity, shot)) for shot in range(2)]
    server.client.post("/enroll", data={"subject_id": subject_id, **fields}, files=images).raise_for_status()


def burnt(frame):
    return np.where(frame > 60, 255, frame).astype(np.uint8)


def test_a_newcomer_types_a_name_and_a_film_of_their_hand_does_the_rest(desk, camera, server):
    camera.load([frame for shot in range(4) for frame in [hand(90, shot)] * 2 * RATE + [EMPTY] * 2 * RATE])
    desk.open("enrol")
    assert "key" not in desk.page.url
    expect(desk.field("Id")).to_be_focused()
    desk.page.keyboard.type("newcomer\n")
    expect(desk[".viewfinder .outline.found"]).to_be_visible()
    expect(desk[".decision.good"]).to_have_text("Test passed Recognised newcomer", timeout=120_000)
    [palm] = server.client.get("/subjects/newcomer").json()["palms"]
    assert (palm["hand"], len(palm["samples"])) == ("right", 3)
    track = desk["video"].evaluate_handle("video => video.srcObject.getTracks()[0]")
    desk.click("Enrol the next person")
    assert track.evaluate("track => track.readyState") == "ended"


def test_a_hand_that_stays_is_one_picture_and_an_enrol_key_is_enough(desk, server):
    desk.open("enrol", server.new_key("enroll")["key"]).begin_enrolment("unmoving")
    desk.present(hand(91, 0))
    desk.let_frames_pass(6)
    expect(desk[".shots .state"]).to_have_text(["Good"])
    expect(desk[".advice"]).to_have_text("1 of 3 taken. Lower your hand")


def test_identify_advises_searches_by_itself_and_shows_no_match_beside_the_next_hand(desk, camera, server):
    enrol_hand(server, "passer-by", 92)
    desk.open().click("Use camera")
    expect(desk[".advice"]).to_have_text("Hold up an open palm")
    camera.show(burnt(hand(92, 2)))
    expect(desk[".advice"]).to_contain_text("burnt out")
    assert desk.sent("identify") == []
    desk.present(hand(92, 2))
    expect(desk[".decision.good strong"]).to_have_text("passer-by")
    desk.lower_hand()
    expect(desk[".decision.good"]).to_be_visible()
    camera.show(burnt(hand(700, 0)))
    expect(desk[".viewfinder"]).to_have_attribute("data-state", "adjusting")
    assert desk[".decision"].count() == 0
    track = desk["video"].evaluate_handle("video => video.srcObject.getTracks()[0]")
    desk.visit("People")
    expect(desk["table"]).to_be_visible()
    assert track.evaluate("track => track.readyState") == "ended"


def test_the_kiosk_searches_once_for_each_hand_and_outlives_its_camera_and_its_tab(open_desk, camera, server):
    enrol_hand(server, "member", 93)
    key = server.new_key("identify")
    desk = open_desk().open("kiosk", key["key"])
    desk.present(hand(93, 2))
    expect(desk[".greeting"]).to_have_text("Welcome, member")
    blink = {"status": 422, "json": {"code": "no_hand"}}
    desk.page.route("**/inspect?*", lambda route: route.fulfill(**blink), times=1)
    desk.let_frames_pass(8)
    assert len(desk.sent("identify")) == 1
    desk["video"].evaluate("video => video.srcObject.getTracks()[0].stop()")
    desk.present(hand(700, 0))
    expect(desk[".greeting"]).to_contain_text("Not recognised")
    assert len(desk.sent("identify")) == 2
    starts = sorted(
        request.timing["startTime"] for request in desk.sent("inspect") if request.timing["startTime"]
    )
    busiest_second = max(sum(start <= other < start + 1000 for other in starts) for start in starts)
    assert busiest_second <= Settings.model_fields["rate_limit"].default / 5
    desk.page.close()

    desk = open_desk()
    desk.page.goto(f"{server.url}/#kiosk")
    expect(desk[".kiosk"]).to_be_attached()
    server.client.delete(f"/keys/{key['id']}")
    expect(desk[".notice.bad"]).to_contain_text("no longer valid")
    assert desk.page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_hand_that_takes_the_place_of_another_gets_an_answer_of_its_own(desk, camera, server):
    enrol_hand(server, "first-in-line", 96)
    desk.open("kiosk", server.new_key("identify")["key"]).present(hand(96, 2))
    expect(desk[".greeting"]).to_have_text("Welcome, first-in-line")
    camera.show(hand(706, 0))
    expect(desk[".greeting"]).to_contain_text("Not recognised")
    assert len(desk.sent("identify")) == 2


def test_neither_a_refusal_nor_an_abandoned_dialog_stops_the_kiosk(desk, server):
    refusal = {"code": "poor_quality", "reasons": ["reader_pattern"], "detail": "Clean the glass."}
    desk.page.route("**/identify?*", lambda route: route.fulfill(status=422, json=refusal), times=1)
    desk.page.clock.install()
    desk.open("kiosk", server.new_key("identify")["key"]).present(hand(705, 0))
    expect(desk[".greeting"]).to_contain_text("Clean the glass.")
    desk.click("Sign out")
    desk.page.clock.fast_forward("00:16")
    assert desk["dialog[open]"].count() == 0
    desk.present(hand(705, 0))
    expect(desk[".greeting"]).to_contain_text("Not recognised")


def test_a_kiosk_that_is_slowed_down_waits_and_then_greets_by_name(desk, server):
    enrol_hand(server, "m-17", 94, metadata='{"name": "Ada"}')
    refusal = {"status": 429, "headers": {"Retry-After": "1"}, "json": {"code": "slowed_down"}}
    desk.page.route("**/identify?*", lambda route: route.fulfill(**refusal), times=1)
    desk.open("kiosk", server.new_key("identify", "read")["key"]).present(hand(94, 2))
    expect(desk[".greeting"]).to_have_text("Welcome, Ada")
    assert len(desk.sent("identify")) == 2


def test_a_slow_answer_is_not_shown_to_the_next_hand(desk, server):
    held = desk.hold("identify")
    desk.open("kiosk", server.new_key("identify")["key"]).present(hand(703, 0))
    desk.lower_hand()
    with desk.page.expect_event("requestfailed") as dropped:
        desk.present(hand(704, 0))
    assert dropped.value == held[0].request


def test_a_kiosk_never_runs_on_an_admin_key(desk, server):
    desk.open("kiosk").field("Groups").fill("north")
    desk.click("Start the kiosk")
    expect(desk[".kiosk"]).to_be_attached()
    [key] = set(desk.page.evaluate("[...Object.values(localStorage), ...Object.values(sessionStorage)]"))
    caller = server.client.get("/whoami", headers={"Authorization": f"Bearer {key}"}).json()
    assert (caller["scopes"], caller["groups"]) == (["identify"], ["north"])
    desk.page.goto(f"{server.url}/#identify")
    expect(desk.page).to_have_url(f"{server.url}/#kiosk")
    desk.click("Sign out", "Sign out")
    expect(desk.field("Key")).to_be_visible()
    assert desk.page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_the_camera_that_is_picked_is_the_one_opened(desk):
    desk.page.add_init_script("""
        const devices = navigator.mediaDevices;
        const [list, open] = [devices.enumerateDevices, devices.getUserMedia];
        devices.enumerateDevices = async () =>
            [...await list.call(devices), { kind: "videoinput", deviceId: "unplugged", label: "Desk" }];
        window.asked = [];
        devices.getUserMedia = (wish) => (asked.push(wish.video.deviceId?.exact), open.call(devices, wish));
    """)
    desk.open().click("Use camera")
    desk.field("Camera").select_option("Desk")
    expect(desk.field("Camera")).not_to_have_value("unplugged")  # It fell back on the one that exists.
    assert desk.page.evaluate("asked") == [None, "unplugged", None]


def test_a_camera_that_hangs_without_a_word_is_opened_again(desk):
    desk.page.clock.install()
    desk.open().click("Use camera")
    desk.lower_hand()
    track = desk["video"].evaluate_handle("video => (video.pause(), video.srcObject.getTracks()[0])")
    desk.page.clock.fast_forward("00:03")  # Less than it waits for, so the message cannot be skipped.
    expect(desk[".advice"]).to_have_text("The camera has stopped.")
    desk.page.clock.fast_forward("00:02")
    desk.lower_hand()
    assert track.evaluate("track => track.readyState") == "ended"


def test_a_refused_camera_is_not_asked_for_again_until_it_is_allowed(desk):
    desk.page.add_init_script("""
        const devices = navigator.mediaDevices, open = devices.getUserMedia;
        Object.assign(window, { asked: 0, polled: 0 });
        navigator.permissions.query = async () => ({ state: ++polled > 1 ? "granted" : "prompt" });
        devices.getUserMedia = (wish) =>
            asked++ ? open.call(devices, wish) : Promise.reject(new DOMException("", "NotAllowedError"));
    """)
    desk.page.clock.install()
    desk.open().click("Use camera")
    expect(desk[".advice"]).to_contain_text("The browser blocks the camera")
    for _ in range(2):
        desk.page.clock.fast_forward("00:02")
    desk.lower_hand()
    assert desk.page.evaluate("[asked, polled]") == [2, 2]


def test_what_counts_as_one_presentation(desk):
    """A letter is a frame, 0.2 s after the last: `.` is empty, `?` unusable, and the rest are places.

    A capital is another palm at that place.
    """
    states = """async (frames) => {
        const { Presentations } = await import("./console/capture/presentations.js");
        const seen = new Presentations(), places = { a: 0, b: 20, z: 300, A: 0 };
        const lines = (frame) => new Int32Array(1024).fill(frame === "A" ? -1 : 1);
        return [...frames].map((frame, index) => seen.see({
            at: index * 0.21, hand: frame !== ".", good: frame in places, lines: lines(frame),
            corners: [[0, 0], [100, 0], [100, 100], [0, 100]].map(([x, y]) => [x + places[frame], y]),
        })).join(" ");
    }"""
    desk.open()
    for frames, taken, last in [
        ("..aaa" + "a" * 50, 1, "held"),
        ("aa?aa.aa", 0, "steadying"),
        ("ababababab", 0, "steadying"),  # Moving.
        ("ab" * 12, 1, "held"),  # Trembling.
        ("aaa.aaaa", 1, "held"),  # The finder blinked.
        ("aaaAaaAaa", 1, "held"),  # Odd frames.
        ("aaaAA", 1, "steadying"),  # Another hand, with no gap.
        ("aaa??AAA", 2, "ready"),
        ("a" * 30 + "AAA", 2, "ready"),
        ("aaAA", 0, "steadying"),  # No search is made of two palms.
        ("aaabz", 1, "leaving"),
        ("aaa..aaaa", 1, "returned"),  # The hands may have changed: no search, and no greeting.
        ("aaazzzz", 1, "returned"),
        ("aaa" + "?" * 10 + "aaa", 1, "held"),
        ("aaa.....aaa", 2, "ready"),
        ("aaa" + "?" * 20 + "aaa", 2, "ready"),  # Something in the room passes for a poor palm.
    ]:
        seen = desk.page.evaluate(states, frames).split()
        assert (seen.count("ready"), seen[-1]) == (taken, last), frames
