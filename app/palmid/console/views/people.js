import { address, remember } from "../routes.js";
import { may } from "../session.js";
import { isPast } from "../time.js";
import { badge, card, el, hint, link, named, row, when } from "../ui/dom.js";
import { field, form, input, submit } from "../ui/forms.js";
import { listing } from "../ui/listing.js";
import { handName, nameOf } from "../wording.js";

export function standing({ suspended, valid_until }) {
  if (suspended) return badge("Suspended", "bad");
  return isPast(valid_until) ? badge("Ended", "warn") : badge("Active", "good");
}

const LAYOUT = {
  Person: (person) => [
    link(el("strong", {}, named(nameOf(person))), address("person", { id: person.subject_id })),
    nameOf(person) !== person.subject_id && hint(person.subject_id),
  ],
  Status: standing,
  Groups: ({ groups }) => groups.map((group) => badge(group)),
  Palms: ({ palms }) => palms.map(({ hand }) => handName(hand)).join(", "),
  "Last seen": ({ last_seen }) => when(last_seen),
};

export function people({ signal, values: { query } }) {
  const list = listing("subjects", LAYOUT, { empty: "Nobody found.", query: { query }, signal });

  function search(values) {
    const wanted = { query: values.get("query").trim() };
    remember("people", wanted);
    return list.filter(wanted);
  }

  const controls = row(
    field("Search by id or name", input("query", { type: "search", value: query })),
    submit("Search"),
    may("enroll") && link("Enrol a person", address("enrol"), { class: "button" }),
  );
  return card(null, form(search, controls), list.node);
}
