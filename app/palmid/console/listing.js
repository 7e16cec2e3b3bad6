// A table that pages through one of the API's lists.

import { call } from "./api.js";
import { button, el, fill, hint, outlet, table } from "./dom.js";

const PAGE_SIZE = 25;

export function listing(path, columns, { empty, signal }) {
  const messages = outlet();
  const body = el("div");
  const position = el("span", { class: "hint", "aria-live": "polite" });
  const previous = button("Previous", () => load(cursors.slice(0, -1)));
  const next = button("Next", () => load([...cursors, page.next]));
  const pager = el("div", { class: "row end", hidden: true }, position, previous, next);
  let cursors = [null]; // One for each page up to the one on show.
  let filters = {};
  let page;
  let loading;

  function load(wanted) {
    loading?.abort();
    loading = new AbortController();
    return messages.run(async () => {
      const query = { ...filters, cursor: wanted.at(-1), limit: PAGE_SIZE };
      page = await call("GET", path, { query, signal: AbortSignal.any([signal, loading.signal]) });
      cursors = wanted;
      if (!page.items.length && cursors.length > 1) return load(cursors.slice(0, -1));
      draw();
    });
  }

  function draw() {
    const first = (cursors.length - 1) * PAGE_SIZE;
    const total = page.total ? ` of ${page.total.toLocaleString()}` : "";
    fill(body, page.items.length ? table(columns, page.items) : hint(empty));
    fill(position, `${first + 1}–${first + page.items.length}${total}`);
    pager.hidden = cursors.length === 1 && !page.next;
    previous.disabled = cursors.length === 1;
    next.disabled = !page.next;
  }

  function filter(values) {
    filters = Object.fromEntries(values);
    return load([null]);
  }

  load(cursors);
  return {
    node: el("div", { class: "stack" }, messages.node, body, pager),
    filter,
    reload: () => load(cursors),
  };
}
