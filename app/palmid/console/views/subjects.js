import { call, subjectPath } from "../api.js";
import {
  badge,
  button,
  card,
  confirmed,
  count,
  el,
  field,
  form,
  notice,
  outlet,
  submit,
  when,
} from "../dom.js";
import { listing } from "../listing.js";

export function subjects(signal) {
  const messages = outlet();
  const search = el("input", { name: "query", type: "search", autocapitalize: "none" });

  async function erase(id) {
    const consequence = "Their images, templates and metadata are erased at once. This cannot be undone.";
    if (!(await confirmed(`Delete ${id}?`, consequence, "Delete"))) return;
    await messages.run(async () => {
      await call("DELETE", subjectPath(id));
      await list.reload();
      messages.show(notice("good", "Deleted ", el("bdi", {}, id), "."));
      search.focus();
    });
  }

  const columns = {
    Subject: ({ subject_id }) => el("strong", {}, subject_id),
    Palms: ({ palms }) =>
      palms.map(({ hand, samples }) => badge(`${hand ?? "palm"} · ${count(samples.length, "sample")}`)),
    Metadata: ({ metadata }) =>
      Object.entries(metadata).map(([name, value]) =>
        el("div", { class: "hint" }, `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`),
      ),
    Enrolled: ({ created_at }) => when(created_at),
    "": ({ subject_id }) =>
      button("Delete", () => erase(subject_id), { "aria-label": `Delete ${subject_id}` }),
  };
  const list = listing("subjects", columns, { empty: "No subjects found.", signal });
  const controls = el("div", { class: "row" }, field("Search by id", search), submit("Search"));
  return card(null, form(messages, list.filter, controls), messages.node, list.node);
}
