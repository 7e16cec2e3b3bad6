import { badge, card, el, field, form, outlet, submit, when } from "../dom.js";
import { listing } from "../listing.js";

const FILTERS = { action: "Action", actor: "Key name", subject_id: "Subject id", outcome: "Outcome" };

const COLUMNS = {
  When: (entry) => when(entry.at),
  Key: (entry) => entry.actor,
  Action: (entry) => entry.action,
  Subject: (entry) => entry.subject_id,
  Outcome: (entry) => badge(entry.outcome),
  Detail: (entry) => entry.detail,
  Request: (entry) => el("code", {}, entry.request_id),
};

export function audit(signal) {
  const list = listing("audit", COLUMNS, { empty: "No entries found.", signal });
  const fields = Object.entries(FILTERS).map(([name, label]) =>
    field(label, el("input", { name, type: "search", autocapitalize: "none" })),
  );
  return card(
    null,
    form(outlet(), list.filter, el("div", { class: "row" }, fields, submit("Filter"))),
    list.node,
  );
}
