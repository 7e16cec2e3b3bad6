// Why an enrolment was refused, with the picture at fault marked and each way forward as a button.

import { findPerson, readPerson } from "../../api.js";
import { may } from "../../session.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { button, named } from "../../ui/dom.js";
import { notice } from "../../ui/feedback.js";
import { field, input } from "../../ui/forms.js";
import { explain, plain } from "../../wording.js";
import { mayAddHand, planMore, planOtherHand, requireId } from "./plans.js";

export function refusal(problem, sent, { plan, shots, save, replan, messages, signal }) {
  const shot = shots.all.includes(sent[problem.image]) && sent[problem.image];
  const offer = (label, task) => button(label, () => Promise.resolve(task()).catch(messages.fail));

  const remove = (label, unwanted) => offer(label, () => shots.remove(unwanted));
  const removeShot = shot && remove(`Remove ${shots.nameOf(shot)}`, [shot]);
  const retake = remove("Take the pictures again", sent);

  /** A button that saves the same pictures under the plan that `ask` resolves to. */
  const instead = (label, ask) =>
    offer(label, async () => {
      const changed = await ask();
      if (!changed) return;
      replan(changed);
      save();
    });

  const underAnotherId = instead("Enrol under another id", () =>
    formDialog("Enrol under another id", "Enrol", newPlan, field("Id", input("id", { required: true }))),
  );

  async function newPlan(values) {
    const id = requireId(values.get("id"));
    if (may("read") && (await findPerson(id, signal))) throw new Error("Somebody has that id too.");
    return { id, name: plan.fields?.metadata ? plan.name : id, hand: plan.hand, fields: plan.fields };
  }

  async function force() {
    const consequence =
      "If it is the same palm, neither id will be recognised by it. Go on only if you know that these are two people.";
    if (await confirmed("Enrol it a second time?", consequence, "Enrol anyway")) save({ force: true });
  }

  if (problem.code === "duplicate_palm") {
    const owner = problem.subject_id;
    shots.mark(shot ? [shot] : [], "Already enrolled");
    return notice(
      "bad",
      owner ? ["This palm is already enrolled, as ", named(owner), "."] : explain(problem),
      owner &&
        instead(["Add the pictures to ", named(owner)], async () =>
          planMore(await readPerson(owner, { signal, once: true })),
        ),
      retake,
      // Forced into a palm that is enrolled, these pictures would merge two people.
      may("admin") && !plan.person && offer("Enrol anyway", force),
    );
  }
  if (problem.code === "palm_mismatch" && problem.image == null) {
    shots.mark(sent, "Not an enrolled palm of this person");
    return notice(
      "bad",
      [
        "The id ",
        named(plan.id),
        " is enrolled with a different palm. This may be somebody else, or their other hand.",
      ],
      underAnotherId,
      plan.person &&
        mayAddHand(plan.person) &&
        instead("Add as their other hand", () => planOtherHand(plan.person)),
      retake,
    );
  }
  if (!shot)
    return notice(
      "bad",
      explain(problem),
      ["unknown_subject", "id_taken"].includes(problem.code) && underAnotherId,
    );
  const words =
    problem.code === "palm_mismatch" ? "It shows a different palm from the others." : explain(problem);
  shots.mark([shot], words);
  const asCropped = () => shots.takeAsCropped().then(() => save());
  const mayBeCropped =
    problem.code === "no_hand" && !shots.kind && shots.all.every(({ found }) => found?.kind !== "hand");
  return notice(
    "bad",
    `${plain(shots.nameOf(shot))} cannot be used. ${words}`,
    removeShot,
    mayBeCropped && offer("These are cropped palms", asCropped),
  );
}
