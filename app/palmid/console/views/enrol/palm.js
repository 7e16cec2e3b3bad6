// The second step of an enrolment: collect pictures of one palm, and save them.

import { call, formOf, Problem, readPerson } from "../../api.js";
import { may } from "../../session.js";
import { confirmed } from "../../ui/dialogs.js";
import { button, card, el, fill, named, row } from "../../ui/dom.js";
import { busy, notice, outlet, toast } from "../../ui/feedback.js";
import { count } from "../../wording.js";
import { refusal } from "./refusals.js";
import { Shots, WANTED } from "./shots.js";

const SAVE_SECONDS = 120;

const PROMPTS = [
  "Show the palm three times, lowering the hand in between. Or choose files.",
  "One taken. Lower the hand, then show it again.",
  "Two taken. Once more.",
];

/** Calls `saved` once every picture is stored, `replan` with a new plan, and `restart` for another person. */
export function palmStep(plan, { saved, replan, restart, signal }) {
  const messages = outlet();
  const prompt = el("p", { role: "status" }, PROMPTS[0]);
  const shots = new Shots(onchange, signal);
  const saveButton = button("Enrol", () => save(), { class: "primary" });
  const save = (options) => busy(saveButton, messages, () => send(options));
  const unsaved = () => shots.all.length > 0 && count(shots.all.length, "picture");

  /** A refusal's buttons were meant for the pictures that it judged, so they go too. */
  function onchange() {
    fill(prompt, describe());
    messages.show();
  }

  function describe() {
    const files = shots.all.some(({ image }) => image.name);
    return (!files && PROMPTS[shots.all.length]) || `${count(shots.all.length, "picture")}, not saved yet.`;
  }

  async function send({ force = false } = {}) {
    if (!shots.all.length) throw new Error("Show the palm to the camera, or choose a picture of it.");
    const sent = [...shots.all];
    shots.mark(sent, "");
    let receipt;
    try {
      // Enrolling under an id that has since been renamed or erased would make a second person.
      if (plan.person && may("read")) plan.person = await readPerson(plan.id, { signal, once: true });
      const form = formOf({
        subject_id: plan.id,
        images: sent.map(({ image }) => image),
        kind: shots.kind,
        hand: plan.hand,
        new_palm: plan.otherHand,
        force,
        ...plan.fields,
      });
      receipt = await call("POST", "enroll", { form, seconds: SAVE_SECONDS });
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      return messages.show(refusal(problem, sent, { plan, shots, save, replan, messages, signal }));
    }
    const [tone, words] = summary(plan, receipt);
    if (signal.aborted) return toast(words);
    replan({ ...plan, fields: null, otherHand: false, person: { subject_id: plan.id, palms: [] } });
    shots.remove(sent);
    if (!shots.all.length) return saved(notice(tone, words));
    messages.show(
      notice(tone, words),
      notice("warn", "What was added during the save is still to be enrolled."),
    );
  }

  async function startOver() {
    if (!unsaved() || (await confirmed("Start over?", `${unsaved()} will be lost.`, "Start over"))) restart();
  }

  async function take(frames) {
    if (shots.all.length >= WANTED) return "There are enough pictures";
    const { image, found } = frames.at(-1);
    shots.add(image, found);
    const taken = shots.all.length;
    if (taken === WANTED) await save();
    return `${taken} of ${WANTED} taken`;
  }

  const controls = row(saveButton, button("Start over", startOver));
  const node = card("Pictures", prompt, shots.node, messages.node, controls);
  return { node, take, unsaved, onfiles: (files) => files.forEach((file) => shots.add(file)) };
}

function summary({ name, person, otherHand }, { added, palm_id }) {
  const [who, pictures] = [named(name), count(added, "picture")];
  if (!added) return ["warn", ["Nothing was added: ", who, " already has these very pictures."]];
  if (otherHand && person.palms.some(({ id }) => id === palm_id))
    return [
      "warn",
      ["That was the hand that ", who, ` had enrolled, not the other one. It gained ${pictures}.`],
    ];
  return ["good", person ? [`Added ${pictures} to `, who, "."] : ["Enrolled ", who, ` with ${pictures}.`]];
}
