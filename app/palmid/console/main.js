// Sign-in, navigation and routing. A page is a function of an AbortSignal, which fires when it is left.

import { hasKey, may, signIn, signOut } from "./api.js";
import { button, card, el, field, fill, form, hint, notice, outlet, submit } from "./dom.js";
import { audit } from "./views/audit.js";
import { enrol } from "./views/enrol.js";
import { identify } from "./views/identify.js";
import { keys } from "./views/keys.js";
import { model } from "./views/model.js";
import { subjects } from "./views/subjects.js";

const PAGES = [
  { hash: "#identify", title: "Identify", scope: "identify", view: identify },
  { hash: "#enrol", title: "Enrol", scope: "enroll", view: enrol },
  { hash: "#subjects", title: "Subjects", scope: "manage", view: subjects },
  { hash: "#model", title: "Model", scope: "manage", view: model },
  { hash: "#keys", title: "Keys", scope: "admin", view: keys },
  { hash: "#audit", title: "Audit", scope: "admin", view: audit },
];

const [nav, account, main] = ["nav", "#account", "main"].map((query) => document.querySelector(query));
let visit = new AbortController();

function show(title, view) {
  visit.abort();
  visit = new AbortController();
  document.title = `${title} · palmid`;
  fill(main, el("h1", {}, title), view(visit.signal));
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function route() {
  if (!hasKey()) return;
  const pages = PAGES.filter((page) => may(page.scope));
  const current = pages.find((page) => page.hash === location.hash) ?? pages[0];
  fill(
    nav,
    pages.map((page) => el("a", { href: page.hash, "aria-current": page === current && "page" }, page.title)),
  );
  if (current) show(current.title, current.view);
  else show("Nothing to show", () => hint("This key's scopes open no page of the console."));
}

function enter(caller) {
  fill(
    account,
    el("span", { class: "hint" }, caller.name),
    button("Sign out", () => signOut()),
  );
  route();
}

function askForKey(reason) {
  const messages = outlet();
  if (reason) messages.show(notice("bad", reason));
  const input = el("input", {
    name: "key",
    type: "password",
    autocomplete: "off",
    required: true,
    autofocus: true,
  });
  const send = async (values) => enter(await signIn(values.get("key").trim()));
  fill(nav);
  fill(account);
  show("Sign in", () =>
    el(
      "div",
      { class: "narrow" },
      card(
        null,
        form(messages, send, field("Key", input), submit("Sign in")),
        messages.node,
        hint(
          "The first start of the server prints where it saved the admin key. This tab forgets the key when it closes.",
        ),
      ),
    ),
  );
}

addEventListener("hashchange", route);
addEventListener("signedout", (event) => askForKey(event.detail));
if (hasKey()) signIn().then(enter, (error) => signOut(error.message));
else askForKey();
