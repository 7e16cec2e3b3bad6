import { download } from "../api.js";
import { remember } from "../routes.js";
import { endOf, startOf } from "../time.js";
import { badge, card, disclosure, el, named, row, when } from "../ui/dom.js";
import { action, outlet } from "../ui/feedback.js";
import { dateInput, field, form, input, submit } from "../ui/forms.js";
import { listing } from "../ui/listing.js";
import { personLink } from "./decision.js";

const TONES = { ok: "", match: "good" };

// Actions and outcomes appear as the log has them, so that what is read can be searched for.
export const EVENT_LAYOUT = {
  When: (entry) => when(entry.at),
  Key: (entry) => named(entry.actor),
  Action: (entry) => entry.action,
  Person: (entry) => entry.subject_id && personLink(entry.subject_id),
  Outcome: (entry) => badge(entry.outcome, TONES[entry.outcome] ?? "warn"),
  Detail: (entry) => entry.detail,
};

const LAYOUT = { ...EVENT_LAYOUT, Request: (entry) => entry.request_id && el("code", {}, entry.request_id) };

const EXACT = { subject_id: "Person's id", actor: "Key's name", action: "Action", outcome: "Outcome" };

const queryOf = (typed) => ({
  ...Object.fromEntries(["query", ...Object.keys(EXACT)].map((name) => [name, typed[name]?.trim()])),
  since: startOf(typed.from),
  until: endOf(typed.to),
});

export function audit({ signal, values }) {
  const messages = outlet();
  const list = listing("audit", LAYOUT, { empty: "No entries found.", query: queryOf(values), signal });

  function filter() {
    const typed = Object.fromEntries(new FormData(filters));
    remember("audit", typed);
    list.filter(queryOf(typed));
    return queryOf(typed);
  }

  const save = () => download("audit", { ...filter(), format: "csv" }, "palmid-audit.csv", signal);
  const exact = disclosure(
    "Exact matches",
    row(Object.entries(EXACT).map(([name, label]) => field(label, input(name, { value: values[name] })))),
  );
  exact.open = Object.keys(EXACT).some((name) => values[name]);
  const filters = form(
    filter,
    row(
      field(
        "Contains",
        input("query", { type: "search", value: values.query, placeholder: "Person, key or action" }),
      ),
      field("From", dateInput("from", values.from)),
      field("To", dateInput("to", values.to)),
      submit("Filter"),
      action("Download CSV", messages, save),
    ),
    exact,
  );
  return card(null, filters, messages.node, list.node);
}
