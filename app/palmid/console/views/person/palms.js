// A person's palms and their pictures.

import { call, subjectPath } from "../../api.js";
import { picture } from "../../capture/inspection.js";
import { go } from "../../routes.js";
import { may } from "../../session.js";
import { confirmed } from "../../ui/dialogs.js";
import { button, card, el, fill, icon, named, row, when } from "../../ui/dom.js";
import { action, outlet, toast } from "../../ui/feedback.js";
import { count, handName } from "../../wording.js";
import { enrolBy, mayAddHand, planMore, planOtherHand } from "../enrol/plans.js";

export function palmsCard(subject, { read, reload, signal }) {
  const messages = outlet();
  const samplePath = (id) => `${subjectPath(subject.subject_id)}/samples/${id}`;
  const thumbs = new Map();

  /** Only on request: each viewing is audited, and a desk's screen is seen by others. */
  async function reveal() {
    for (const [id, [thumb, name]] of thumbs)
      fill(thumb, picture(await call("GET", `${samplePath(id)}/image`, { signal }), name));
  }

  async function remove(id) {
    const { palms } = await read({ once: true });
    const lastOfPalm = palms.some(({ samples }) => samples.length === 1 && samples[0].id === id);
    const lastOfAll = lastOfPalm && palms.length === 1;
    const consequence = lastOfAll
      ? ["It is the last one, so ", named(subject.subject_id), " is erased with it, details and all."]
      : lastOfPalm
        ? "It is the last one of this hand, which will no longer be recognised."
        : "This cannot be undone.";
    if (!(await confirmed("Remove this picture?", consequence, lastOfAll ? "Erase the person" : "Remove")))
      return;
    await call("DELETE", samplePath(id));
    toast(lastOfAll ? ["Erased ", named(subject.subject_id), "."] : "Removed the picture.");
    if (signal.aborted) return;
    if (lastOfAll) go("people");
    else await reload();
  }

  function sample({ id, created_at }, name) {
    const thumb = el("div", { class: "thumb" }, icon("hand"));
    thumbs.set(id, [thumb, name]);
    return el(
      "li",
      {},
      thumb,
      el("span", { class: "hint" }, when(created_at)),
      may("manage") && action("Remove", messages, () => remove(id), { "aria-label": `Remove ${name}` }),
    );
  }

  const palm = ({ hand, samples }) => [
    el("h3", {}, handName(hand), el("span", { class: "hint" }, ` · ${count(samples.length, "picture")}`)),
    el(
      "ul",
      { class: "samples" },
      samples.map((each, index) => sample(each, `${handName(hand).toLowerCase()}, picture ${index + 1}`)),
    ),
  ];

  async function addOtherHand() {
    const plan = await planOtherHand(subject);
    if (plan) enrolBy(plan);
  }

  return card(
    "Palms",
    subject.palms.map(palm),
    messages.node,
    row(
      may("admin") && action("Show pictures", messages, reveal),
      may("enroll") && button("Add pictures", () => enrolBy(planMore(subject))),
      mayAddHand(subject) && button("Add the other hand", addOtherHand),
    ),
  );
}
