// Building blocks. Strings only ever become text nodes, so nothing that a user typed is read as markup.

import { endOf, lastDay } from "../time.js";

const flatten = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** If the focus was on something that goes, it stays at this place instead of falling to the page's top. */
export function fill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(...flatten(children));
  if (focused) {
    const region = node.contains(focused) ? focused : (node.closest(".card, main") ?? node);
    region.focus({ preventScroll: true });
  }
  return node;
}

export const card = (title, ...children) =>
  el("section", { class: "card", tabindex: -1 }, title && el("h2", {}, title), children);

export const stack = (...children) => el("div", { class: "stack" }, children);

export const row = (...children) => el("div", { class: "row" }, children);

export const columns = (...children) => el("div", { class: "columns" }, children);

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);

export const link = (label, href, attributes = {}) => el("a", { href, ...attributes }, label);

export const hint = (...children) => el("p", { class: "hint" }, children);

export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);

/** A name within a sentence, which must not turn the sentence round if it runs from right to left. */
export const named = (text) => el("bdi", {}, text);

export const disclosure = (label, ...children) =>
  el("details", {}, el("summary", {}, label), stack(children));

export const facts = (pairs) =>
  el(
    "dl",
    {},
    Object.entries(pairs).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );

const WHEN = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

export function when(time) {
  if (!time) return "Never";
  return el("time", { datetime: time, title: new Date(time).toLocaleString() }, WHEN.format(new Date(time)));
}

/** The end of a day shows as the day that the operator chose, not as the next one's midnight. */
export function ending(time) {
  if (!time || Date.parse(endOf(lastDay(time))) !== Date.parse(time)) return when(time);
  return `After ${new Date(Date.parse(time) - 1).toLocaleDateString([], { dateStyle: "medium" })}`;
}

const ICONS = {
  hand: "M7.5 13V5.7a1.4 1.4 0 0 1 2.8 0V11V3.9a1.4 1.4 0 0 1 2.8 0V11V4.9a1.4 1.4 0 0 1 2.8 0v6.6V7.7a1.4 1.4 0 0 1 2.8 0V15a6.5 6.5 0 0 1-6.5 6.5c-2.6 0-4.3-1.2-5.6-3.2l-3-4.8a1.4 1.4 0 0 1 2.3-1.6l1.6 2.1z",
  yes: "M5 12.5l4.5 4.5L19 7.5",
  no: "M6.5 6.5l11 11m0-11l-11 11",
  wait: "M12 6v7.5m0 4v.5",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** `layout` maps each heading to a function from an item to its cell. Phones show a row as a card. */
export function table(layout, items) {
  const entries = Object.entries(layout);
  const heading = ([name]) =>
    el("th", { scope: "col" }, el("span", { class: name === "Actions" && "unseen" }, name));
  const line = (item) =>
    el(
      "tr",
      {},
      entries.map(([name, cell]) => el("td", { "data-label": name }, cell(item))),
    );
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, entries.map(heading))),
    el("tbody", {}, items.map(line)),
  );
}
