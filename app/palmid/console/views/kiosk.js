// A screen for a door or a desk: it waits, recognises, greets or refuses, and is ready again.

import { call, signIn, whoIs } from "../api.js";
import { searchFrames } from "../capture/search.js";
import { viewfinder } from "../capture/viewfinder.js";
import { remember } from "../routes.js";
import { becomeKiosk, isKiosk, may, session, signOut } from "../session.js";
import { closeDialogs, confirmed } from "../ui/dialogs.js";
import { button, card, el, fill, hint, icon, named } from "../ui/dom.js";
import { choice, field, form, groupsField, groupsIn, input, submit } from "../ui/forms.js";
import { explain, nameOf } from "../wording.js";

const SHOWN_MS = 3500;
const ASKED_MS = 15_000;

/** Whoever stands at a kiosk can reach its key, so it never runs on one that can change anything. */
export const suitsKiosk = ({ scopes } = session.caller) =>
  scopes.includes("identify") && scopes.every((scope) => ["identify", "read"].includes(scope));

export const kiosk = (visit) => (isKiosk() ? screen(visit.signal) : setUp(visit));

async function makeKey(values) {
  const json = {
    name: values.get("name").trim(),
    scopes: ["identify", ...values.getAll("scope")],
    groups: groupsIn(values),
  };
  return (await call("POST", "keys", { json })).key;
}

function keyFields() {
  if (!may("admin"))
    return field("A key with the identify scope alone", input("key", { type: "password", required: true }));
  const name = `kiosk-${Date.now().toString(36).slice(-5)}`;
  const byName = [
    "Greet by name, not by id ",
    el("span", { class: "hint" }, "Its key can then list people and their details."),
  ];
  return [
    field(
      "Name of its key",
      input("name", { required: true, value: name }),
      "The audit log knows the kiosk by this.",
    ),
    groupsField([], "The kiosk then greets only their members."),
    choice("checkbox", byName, { name: "scope", value: "read" }),
  ];
}

function setUp({ again, signal }) {
  async function start(values) {
    if (!suitsKiosk()) {
      const key = values.get("key")?.trim() ?? (await makeKey(values));
      if (!suitsKiosk(await whoIs(key, signal)))
        throw new Error("A kiosk's key has the identify scope, and no other but read.");
      await signIn(key, signal);
    }
    becomeKiosk();
    again();
  }

  return el(
    "div",
    { class: "narrow" },
    card(
      "Turn this device into a kiosk",
      el("p", {}, "It waits for a hand, greets or refuses, and is ready for the next. Nobody touches it."),
      hint(
        "Anyone can walk up to it, so it runs on a key that can change nothing. This device keeps that key, and this tab shows only the kiosk until you sign out.",
      ),
      form(start, !suitsKiosk() && keyFields(), submit("Start the kiosk")),
    ),
  );
}

function screen(signal) {
  keepAwake(signal);
  const greeting = el("div", { class: "greeting", role: "alert" });
  let timer, search;

  function say(tone, ...content) {
    clearTimeout(timer);
    greeting.dataset.tone = tone;
    fill(greeting, content);
    if (tone) timer = setTimeout(() => say(""), SHOWN_MS);
  }

  async function take(frames) {
    search = new AbortController();
    try {
      const answer = await searchFrames(frames, search.signal);
      if (answer.decision === "match")
        say("good", icon("yes"), el("p", {}, "Welcome, "), el("strong", {}, named(nameOf(answer))));
      else
        say(
          "bad",
          icon("no"),
          el("strong", {}, "Not recognised"),
          el("p", {}, "Lower your hand and try again, or ask for help."),
        );
    } catch (error) {
      if (search.signal.aborted) return;
      if (error.passing) throw error;
      say("warn", icon("wait"), el("strong", {}, "Try again"), el("p", {}, explain(error)));
    }
  }

  /** No hand is taken behind a dialog, so one that a visitor opens and leaves must close by itself. */
  async function leave() {
    const unanswered = setTimeout(closeDialogs, ASKED_MS);
    const sure = await confirmed("Stop the kiosk?", "It needs a key to start again.", "Sign out");
    clearTimeout(unanswered);
    if (!sure) return;
    remember("identify");
    signOut();
  }

  function onstale() {
    search?.abort();
    say("");
  }

  const live = viewfinder({ take, onstale, facing: "user", signal });
  const enlarge =
    document.fullscreenEnabled && button("Full screen", () => document.documentElement.requestFullscreen());
  const controls = el("div", { class: "row controls" }, live.picker, enlarge, button("Sign out", leave));
  return el("div", { class: "kiosk" }, live.node, greeting, controls);
}

/** A browser drops the lock whenever the page is hidden, and may refuse it to save a battery. */
function keepAwake(signal) {
  let lock;
  const request = () => (lock = navigator.wakeLock?.request().catch(() => null));
  document.addEventListener("visibilitychange", () => document.hidden || request(), { signal });
  signal.addEventListener("abort", async () => (await lock)?.release());
  request();
}
