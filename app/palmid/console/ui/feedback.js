// How every page says that it is busy, that something failed, or that it is done.

import { explain } from "../wording.js";
import { el, fill, row } from "./dom.js";

const TOAST_MS = 6000;

export const notice = (tone, words, ...actions) =>
  el("div", { class: `notice ${tone}` }, el("p", {}, words), actions.flat().some(Boolean) && row(actions));

export const loading = (words = "Loading…") => el("p", { class: "hint loading" }, words);

/** A place for messages. Screen readers announce each, and it is scrolled into view. */
export function outlet() {
  const node = el("div", { "aria-live": "polite", class: "outlet" });

  function show(...children) {
    fill(node, children);
    node.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  const fail = (error) => error.name !== "AbortError" && show(notice("bad", explain(error)));

  /** Run `task`, and show here why it failed. */
  async function run(task) {
    show();
    try {
      await task();
    } catch (error) {
      fail(error);
    }
  }

  return { node, run, show, fail };
}

/** Run `task` for a form or a button, one at a time, with the control shown as busy. */
export async function busy(control, messages, task) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  await messages.run(task);
  control.ariaBusy = null;
}

export function action(label, messages, task, attributes = {}) {
  const onclick = (event) => busy(event.currentTarget, messages, task);
  return el("button", { type: "button", onclick, ...attributes }, label);
}

/** A place for what `draw` makes of what `load` fetches. `reload` keeps the old content until it has new. */
export function loaded(load, draw) {
  const [messages, body] = [outlet(), el("div", { class: "stack" }, loading())];
  let latest = 0;

  async function reload() {
    const mine = ++latest;
    body.ariaBusy = "true";
    await messages.run(async () => {
      try {
        const content = await load();
        if (mine === latest) fill(body, draw(content));
      } catch (error) {
        if (mine !== latest) return;
        fill(body);
        throw error;
      }
    });
    if (mine === latest) body.ariaBusy = null;
  }

  reload();
  return { node: el("div", { class: "stack" }, messages.node, body), reload };
}

/** Say that something is done. The words outlast a change of page. */
export function toast(...words) {
  const line = el("p", {}, words);
  fill(document.querySelector("#toast"), line);
  setTimeout(() => line.remove(), TOAST_MS);
}
