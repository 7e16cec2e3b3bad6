// A table that pages through one of the API's lists.

import { call } from "../api.js";
import { button, el, fill, stack, table } from "./dom.js";
import { loaded } from "./feedback.js";

export function listing(path, layout, { empty, signal, query = {}, limit = 25 }) {
  const position = el("span", { class: "hint", role: "status" });
  const previous = button("Previous", () => show(cursors.slice(0, -1)));
  const next = button("Next", () => show([...cursors, page.next]));
  const pager = el("div", { class: "row end unseen" }, position, previous, next);
  let cursors = [null]; // One for each page up to the one on show.
  let wanted = cursors;
  let page;

  async function load(trail = wanted) {
    const found = { items: [], next: trail.at(-1) };
    // A search of a long audit log answers with what it has found so far.
    do {
      const asked = { ...query, cursor: found.next, limit: limit - found.items.length };
      const more = await call("GET", path, { query: asked, signal });
      Object.assign(found, more, { items: [...found.items, ...more.items] });
    } while (found.next && found.items.length < limit);
    return found.items.length || trail.length === 1 ? [found, trail] : load(trail.slice(0, -1));
  }

  function draw(found) {
    [page, cursors] = found;
    const first = (cursors.length - 1) * limit;
    const total = page.total ? ` of ${page.total.toLocaleString()}` : "";
    const single = cursors.length === 1 && !page.next;
    fill(position, page.items.length ? `${first + 1}–${first + page.items.length}${total}` : empty);
    pager.classList.toggle("unseen", single); // A screen reader still hears how a search came out.
    previous.hidden = next.hidden = single;
    const focused = [previous, next].includes(document.activeElement);
    previous.disabled = cursors.length === 1;
    next.disabled = !page.next;
    if (focused && previous.disabled !== next.disabled) (next.disabled ? previous : next).focus();
    return page.items.length ? table(layout, page.items) : el("p", { class: "hint empty" }, empty);
  }

  function show(trail) {
    wanted = trail;
    return body.reload();
  }

  function filter(values) {
    query = values;
    return show([null]);
  }

  previous.hidden = next.hidden = true;
  const body = loaded(load, draw);
  return { node: stack(body.node, pager), filter, reload: () => show(cursors) };
}
