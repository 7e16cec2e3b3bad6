// A plan says what is being enrolled: `{ id, name, hand }`, and then either `fields` for a new person, or the
// enrolled `person`, with `otherHand` if the palm is a new one of theirs.

import { go } from "../../routes.js";
import { may } from "../../session.js";
import { confirmed } from "../../ui/dialogs.js";
import { named } from "../../ui/dom.js";
import { nameOf } from "../../wording.js";

const OTHER = { left: "right", right: "left" };

/** These ids could not be looked up in a URL. The server judges the rest. */
export function requireId(text) {
  if (/\/|^\.{0,2}$/.test(text.trim()))
    throw new Error("An id needs some letters or digits, and cannot hold a slash.");
  return text.trim();
}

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
