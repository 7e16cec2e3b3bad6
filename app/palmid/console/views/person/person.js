// One person's page.

import { call, download, readPerson, subjectPath } from "../../api.js";
import { go, remember } from "../../routes.js";
import { may } from "../../session.js";
import { lastDay } from "../../time.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { badge, button, card, columns, ending, facts, hint, named, row, stack, when } from "../../ui/dom.js";
import { action, loaded, outlet, toast } from "../../ui/feedback.js";
import { choice, endField, endIn, field, groupsField, groupsIn, input } from "../../ui/forms.js";
import { listing } from "../../ui/listing.js";
import { nameOf } from "../../wording.js";
import { EVENT_LAYOUT } from "../audit.js";
import { standing } from "../people.js";
import { metadataCard } from "./metadata.js";
import { palmsCard } from "./palms.js";

export function person({ signal, values: { id = "" }, retitle }) {
  if (!id) return hint("Choose somebody under People.");

  /** What each card works with. `change` sends only the fields given, so it undoes nobody else's edit. */
  const page = {
    signal,
    read: (options) => readPerson(id, { signal, ...options }),
    reload: () => body.reload(),
    async change(fields, done) {
      ({ subject_id: id } = await call("PATCH", subjectPath(id), { json: fields }));
      toast(done);
      if (signal.aborted) return;
      remember("person", { id });
      await page.reload();
    },
  };

  function draw(subject) {
    retitle(nameOf(subject));
    return [
      columns(
        stack(accessCard(subject, page), metadataCard(subject, page)),
        stack(palmsCard(subject, page), dataCard(subject, page)),
      ),
      may("admin") && eventsCard(subject, page),
    ];
  }

  const body = loaded(page.read, draw);
  return body.node;
}

function accessCard(subject, { change }) {
  const { subject_id, groups, suspended, valid_until } = subject;
  const messages = outlet();

  const rename = () =>
    formDialog(
      "Change the id",
      "Rename",
      (values) => change({ subject_id: values.get("id").trim() }, "Renamed."),
      field(
        "Id",
        input("id", { required: true, value: subject_id }),
        "Their palms and history follow. Doors will answer with the new id.",
      ),
    );

  function saveAccess(values) {
    const fields = {
      ...(values.get("groups") !== groups.join(", ") && { groups: groupsIn(values) }),
      ...(values.get("until") !== lastDay(valid_until) && { valid_until: endIn(values) }),
    };
    return change(fields, "Saved.");
  }

  const editAccess = () =>
    formDialog("Groups and end date", "Save", saveAccess, groupsField(groups), endField(valid_until));

  const toggle = () =>
    change({ suspended: !suspended }, suspended ? "Reinstated." : "Suspended. No door lets them in.");
  return card(
    "Access",
    facts({
      Id: named(subject_id),
      Status: standing(subject),
      Groups: groups.length ? groups.map((group) => badge(group)) : "None",
      Ends: ending(valid_until),
      "Last seen": when(subject.last_seen),
      Enrolled: when(subject.created_at),
    }),
    messages.node,
    may("manage") &&
      row(
        action(suspended ? "Reinstate" : "Suspend", messages, toggle),
        button("Groups and end date", editAccess),
        button("Rename", rename),
      ),
  );
}

function dataCard(subject, { signal }) {
  const { subject_id } = subject;
  const messages = outlet();
  const save = () => download("export", { subject_id }, `palmid-${subject_id}.zip`, signal);

  async function erase() {
    const consequence =
      "Their palms and details are erased at once, for good. To stop them for a while, suspend them instead.";
    if (!(await confirmed(["Erase ", named(nameOf(subject)), "?"], consequence, "Erase"))) return;
    await call("DELETE", subjectPath(subject_id));
    toast("Erased ", named(subject_id), ".");
    if (!signal.aborted) go("people");
  }

  return (
    may("manage") &&
    card(
      "Their data",
      hint("A person may ask for a copy of what is stored about them, or to have it erased."),
      messages.node,
      row(
        may("admin") && action("Export", messages, save),
        action("Erase", messages, erase, { class: "risky" }),
      ),
    )
  );
}

function eventsCard({ subject_id }, { signal }) {
  const { Person, ...layout } = EVENT_LAYOUT;
  const list = listing("audit", layout, { empty: "Nothing yet.", query: { subject_id }, limit: 10, signal });
  const onchange = ({ target }) => list.filter({ subject_id, outcome: target.checked && "match" });
  return card("Events", choice("checkbox", "Only when they were recognised", { onchange }), list.node);
}
