// The first step of an enrolment: who it is. Nothing is added to an enrolled person without a confirmation.

import { findPerson } from "../../api.js";
import { may, session } from "../../session.js";
import { buttons, cancel, dialog } from "../../ui/dialogs.js";
import { button, card, columns, disclosure, el, facts, icon, named, when } from "../../ui/dom.js";
import {
  choice,
  endField,
  endIn,
  field,
  fieldset,
  form,
  groupsField,
  groupsIn,
  input,
  submit,
} from "../../ui/forms.js";
import { count, handName, nameOf } from "../../wording.js";
import { mayAddHand, planMore, planOtherHand, requireId } from "./plans.js";

const HANDS = { right: "Right", left: "Left", "": "Not stated" };
const NEXT = [
  "Hold an open palm to the camera, as if to wave. It is taken by itself.",
  "Lower it and show it again, three times in all.",
  "Show it once more, and see it recognised.",
];

async function planFor(person) {
  const wish = await dialog([named(person.subject_id), " is already enrolled"], (close) => [
    el("p", {}, "If this is somebody else, cancel and give them another id."),
    facts({
      Name: nameOf(person),
      Enrolled: when(person.created_at),
      Palms: person.palms.map(({ hand, samples }) =>
        el("div", {}, `${handName(hand)}, ${count(samples.length, "picture")}`),
      ),
    }),
    buttons(
      cancel(close),
      button("Add pictures", () => close(planMore)),
      mayAddHand(person) && button("Add the other hand", () => close(planOtherHand)),
    ),
  ]);
  return wish?.(person);
}

/** Calls `chosen` with a plan. */
export function personStep(chosen, signal) {
  async function send(values) {
    const [id, name] = [requireId(values.get("id")), values.get("name").trim()];
    const person = may("read") && (await findPerson(id, signal));
    const fields = {
      metadata: name && JSON.stringify({ name }),
      groups: groupsIn(values),
      valid_until: endIn(values),
    };
    const plan = person ? await planFor(person) : { id, name: name || id, hand: values.get("hand"), fields };
    if (plan) chosen(plan);
  }

  const hands = Object.entries(HANDS).map(([value, label]) =>
    choice("radio", label, { name: "hand", value, checked: value === "right" }),
  );
  const details = form(
    send,
    field(
      "Id",
      input("id", { required: true, autofocus: true, maxlength: 128 }),
      "A member number, or simply a name.",
    ),
    field("Name (optional)", input("name", { autocapitalize: "words" })),
    fieldset("Hand", hands),
    disclosure("Groups and end date", groupsField(session.caller.groups), endField()),
    submit("Continue"),
  );
  const guide = el(
    "div",
    { class: "guide" },
    icon("hand"),
    el("h2", {}, "What comes next"),
    el(
      "ol",
      {},
      NEXT.map((words) => el("li", {}, words)),
    ),
  );
  return columns(card("Who is it?", details), guide);
}
