// A person's metadata, as names and values.

import { may } from "../../session.js";
import { formDialog } from "../../ui/dialogs.js";
import { button, card, el, facts, hint, row, stack } from "../../ui/dom.js";
import { input } from "../../ui/forms.js";
import { asText } from "../../wording.js";

/** What is typed is text, unless it replaces a number, a list or the like with valid JSON. */
function parse(text, before = "") {
  try {
    return typeof before === "string" ? text : JSON.parse(text);
  } catch {
    return text;
  }
}

function edit({ metadata }, { read, change }) {
  const rows = new Map(); // From each row's element to its inputs and what it began as.
  const list = stack();

  function addRow(key, before) {
    const name = input("name", { value: key, placeholder: "Field", "aria-label": "Field" });
    const value = input("value", {
      value: key == null ? "" : asText(before),
      placeholder: "Value",
      "aria-label": key ? `Value of ${key}` : "Value",
    });
    const remove = () => {
      rows.delete(line);
      line.remove();
      add.focus();
    };
    const line = el(
      "div",
      { class: "pair" },
      name,
      value,
      button("Remove", remove, { "aria-label": `Remove ${key ?? "this field"}` }),
    );
    rows.set(line, { name, value, key, before, shown: value.value });
    list.append(line);
    return name;
  }

  /** The API replaces metadata whole, so the edits are applied to a fresh copy, and the rest stays as it is. */
  async function save() {
    const filled = [...rows.values()].filter(({ name, value }) => name.value || value.value);
    const names = filled.map(({ name }) => name.value);
    if (names.includes("") || new Set(names).size < names.length)
      throw new Error("Each value needs a field name of its own.");
    const fresh = new Map(Object.entries((await read({ once: true })).metadata));
    for (const key of Object.keys(metadata)) if (!names.includes(key)) fresh.delete(key);
    for (const { name, value, key, before, shown } of filled) {
      if (value.value !== shown || key == null) fresh.set(name.value, parse(value.value, before));
      else if (name.value !== key) fresh.set(name.value, before);
    }
    await change({ metadata: Object.fromEntries(fresh) }, "Saved.");
  }

  const add = button("Add a field", () => addRow().focus());
  Object.entries(metadata).forEach(([key, value]) => addRow(key, value));
  if (!rows.size) addRow().value = "name";
  return formDialog("Details", "Save", save, list, row(add));
}

export function metadataCard(subject, page) {
  const pairs = Object.entries(subject.metadata).map(([name, value]) => [name, asText(value)]);
  return card(
    "Details",
    pairs.length
      ? facts(Object.fromEntries(pairs))
      : hint("None. A field called name is shown in place of the id."),
    may("manage") && row(button("Edit details", () => edit(subject, page))),
  );
}
