// Forms and their fields.

import { endOf, lastDay } from "../time.js";
import { el } from "./dom.js";
import { busy, outlet } from "./feedback.js";

let fields = 0;

export function field(label, control, help) {
  control.id = `field-${++fields}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  return el(
    "div",
    { class: "field" },
    el("label", { for: control.id }, label),
    control,
    help && el("p", { class: "hint", id: `${control.id}-help` }, help),
  );
}

/** For ids, keys and filters, which a phone's keyboard must not correct. */
export const input = (name, attributes = {}) =>
  el("input", { name, autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });

export const dateInput = (name, value) => el("input", { name, type: "date", max: "9998-12-31", value });

export const choice = (type, label, attributes) =>
  el("label", { class: "choice" }, el("input", { type, ...attributes }), el("span", {}, label));

export const fieldset = (legend, ...children) => el("fieldset", {}, el("legend", {}, legend), children);

export const select = (name, options, chosen) =>
  el(
    "select",
    { name },
    Object.entries(options).map(([value, label]) =>
      el("option", { value, selected: value === chosen }, label),
    ),
  );

export const submit = (label, attributes = {}) => el("button", { class: "primary", ...attributes }, label);

export const groupsField = (groups = [], help = "") =>
  field("Groups", input("groups", { value: groups.join(", ") }), `With commas between them. ${help}`);

export const groupsIn = (values) =>
  [
    ...new Set(
      values
        .get("groups")
        .split(",")
        .map((name) => name.trim()),
    ),
  ].filter(Boolean);

export const endField = (end) =>
  field("Last valid day", dateInput("until", lastDay(end)), "Leave empty for no end.");

export const endIn = (values) => endOf(values.get("until"));

/** A form that hands its values to `task`, one submission at a time, and shows below it why one failed. */
export function form(task, ...children) {
  const messages = outlet();
  function onsubmit(event) {
    event.preventDefault();
    busy(node, messages, () => task(new FormData(node), messages));
  }
  const node = el("form", { onsubmit }, children, messages.node);
  return node;
}
