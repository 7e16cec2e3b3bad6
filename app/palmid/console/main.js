// The frame: navigation, signing in and out, and the word that the server is away.
//
// A view is a function of a visit: `signal` fires when the page is left, `values` come from the address,
// `retitle` names the page and `again` starts it afresh. It may set `unsaved` to say what leaving would lose.

import { server, signIn } from "./api.js";
import { address, here, remember } from "./routes.js";
import { becomeKiosk, currentKey, isKiosk, kioskKey, may, session, signOut } from "./session.js";
import { closeDialogs, confirmed } from "./ui/dialogs.js";
import { button, el, fill, hint, link } from "./ui/dom.js";
import { loading } from "./ui/feedback.js";
import { audit } from "./views/audit.js";
import { enrol } from "./views/enrol/enrol.js";
import { identify } from "./views/identify.js";
import { keys } from "./views/keys.js";
import { kiosk, suitsKiosk } from "./views/kiosk.js";
import { model } from "./views/model.js";
import { people } from "./views/people.js";
import { person } from "./views/person/person.js";
import { signInForm } from "./views/sign-in.js";
import { explain } from "./wording.js";

const PAGES = [
  { name: "identify", title: "Identify", scope: "identify", view: identify },
  { name: "enrol", title: "Enrol", scope: "enroll", view: enrol },
  { name: "people", title: "People", scope: "read", view: people },
  { name: "person", title: "Person", scope: "read", view: person, under: "people" },
  { name: "kiosk", title: "Kiosk", scope: "identify", view: kiosk },
  { name: "keys", title: "Keys", scope: "admin", view: keys },
  { name: "audit", title: "Audit", scope: "admin", view: audit },
  { name: "model", title: "Model", scope: "read", view: model },
];

const [nav, account, banner, main] = ["nav", "#account", "#away", "main"].map((query) =>
  document.querySelector(query),
);
let leaving = new AbortController();
let visit = {};
let signedIn = false;

function show(title, view) {
  leaving.abort();
  leaving = new AbortController();
  closeDialogs();
  const heading = el("h1", { tabindex: -1 });
  const retitle = (words) => {
    fill(heading, words);
    document.title = `${words} · palmid`;
  };
  retitle(title);
  visit = { signal: leaving.signal, values: here().values, retitle, again: route };
  fill(main, heading, view(visit));
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? heading).focus({ preventScroll: true });
}

function route() {
  if (isKiosk()) remember("kiosk"); // Back leads a visitor nowhere.
  const pages = PAGES.filter((page) => may(page.scope));
  const current = pages.find((page) => page.name === here().page) ?? pages[0];
  const tab = ({ name, title }) =>
    link(title, address(name), { "aria-current": name === (current.under ?? current.name) && "page" });
  fill(nav, pages.filter((page) => !page.under).map(tab));
  fill(
    account,
    el("span", { class: "hint" }, session.caller.name),
    button("Sign out", async () => (await mayLeave()) && signOut()),
  );
  if (current) show(current.title, current.view);
  else show("Nothing to show", () => hint("This key's scopes open no page of the console."));
}

async function mayLeave() {
  const loss = visit.unsaved?.();
  if (!loss) return true;
  closeDialogs();
  return confirmed("Leave without saving?", `${loss} will be lost.`, "Leave");
}

async function onhashchange({ oldURL }) {
  const [linked, asked] = [takeLinkedKey(), visit];
  if (!signedIn && !linked) return;
  if (await mayLeave()) return linked ? start(linked) : route();
  if (visit === asked && !document.querySelector("dialog[open]")) history.pushState(null, "", oldURL);
}

function enter() {
  signedIn = true;
  if (here().page === "kiosk" && suitsKiosk()) becomeKiosk();
  route();
}

function askForKey(reason) {
  signedIn = false;
  fill(nav);
  fill(account);
  show("Sign in", ({ signal }) => signInForm(reason, enter, signal));
}

/** A link may carry a key, as the demo's does. It is taken out of the address at once. */
function takeLinkedKey() {
  const {
    page,
    values: { key, ...values },
  } = here();
  if (key) remember(page, values);
  return key;
}

function start(linked) {
  const key = linked || currentKey() || (here().page === "kiosk" && kioskKey());
  if (!key) return askForKey();
  signedIn = false;
  show("Signing in", () => loading());
  const { signal } = visit;
  signIn(key, signal).then(enter, (error) => signal.aborted || askForKey(explain(error)));
}

// The tab of the page on show starts that page afresh, which a browser would not do by itself.
nav.addEventListener(
  "click",
  async ({ target }) => target.hash === location.hash && (await mayLeave()) && route(),
);
addEventListener("hashchange", onhashchange);
addEventListener("beforeunload", (event) => visit.unsaved?.() && event.preventDefault());
// A file that misses the drop area must not replace the page.
for (const type of ["dragover", "drop"])
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
session.addEventListener("signedout", ({ detail: reason }) => {
  const loss = visit.unsaved?.();
  askForKey(reason && loss ? `${reason} ${loss} could not be saved.` : reason);
});
server.addEventListener("change", () =>
  fill(banner, server.away && el("p", {}, "The server is away. This page carries on when it is back.")),
);
start(takeLinkedKey());
