// The first step of an enrolment: who it is. Nothing is added to an enrolled person without a confirmation.

import { call, orNone, subjectPath } from "../../api.js";
import { go } from "../../routes.js";
import { may, session } from "../../session.js";
import { endOf } from "../../time.js";
import { buttons, cancel, confirmed, dialog } from "../../ui/dialogs.js";
import { button, card, disclosure, el, facts, named, when } from "../../ui/dom.js";
import { choice, dateInput, field, fieldset, form, groupsIn, input, submit } from "../../ui/forms.js";
import { count, handName, nameOf } from "../../wording.js";

const HANDS = { right: "Right", left: "Left", "": "Not stated" };
const OTHER = { left: "right", right: "left" };

/** These ids could not be looked up in a URL. The server judges the rest. */
export function requireId(text) {
  if (/\/|^\.{0,2}$/.test(text.trim()))
    throw new Error("An id needs some letters or digits, and cannot hold a slash.");
  return text.trim();
}

export const readPerson = (id, signal) => call("GET", subjectPath(id), { signal });

export const findPerson = (id, signal) => orNone(readPerson(id, signal));

export const mayAddHand = (person) => may("enroll") && may("manage") && person.palms.length === 1;

/** Resolve to the plan for a person's other hand, which is never a second left or right one, or to nothing. */
export async function planOtherHand(person) {
  const [name, hand] = [nameOf(person), OTHER[person.palms[0].hand]];
  const sure = await confirmed(
    ["Add the ", hand ?? "other", " hand of ", named(name), "?"],
    "palmid cannot tell whether two hands belong to one person. If this is somebody else, they will be recognised under this id. Check who is in front of you.",
    "Yes, it is the same person",
    "primary",
  );
  return sure && { ...planMore(person), hand, otherHand: true };
}

let handedOver;

/** Open Enrol at its second step. The plan stays out of the address: Back must not skip the confirmation. */
export function enrolBy(plan) {
  handedOver = plan;
  go("enrol");
}

export function takePlan() {
  const plan = handedOver;
  handedOver = null;
  return plan;
}

export const planMore = (person) => ({ id: person.subject_id, name: nameOf(person), person });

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
      groups: groupsIn(values.get("groups")),
      valid_until: endOf(values.get("until")),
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
    disclosure(
      "Groups and end date",
      field(
        "Groups",
        input("groups", { value: session.caller.groups?.join(", ") }),
        "With commas between them.",
      ),
      field("Last valid day", dateInput("until")),
    ),
    submit("Continue"),
  );
  return el("div", { class: "narrow" }, card("Who is it?", details));
}
