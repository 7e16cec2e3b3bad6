// The last step of an enrolment: a search with a fresh picture, which must name the person just enrolled.

import { search, searchFrames } from "../../capture/search.js";
import { may } from "../../session.js";
import { button, card, el, fill, named, row } from "../../ui/dom.js";
import { loading, outlet } from "../../ui/feedback.js";
import { decision, notSearched, personLink, verdict } from "../decision.js";

/** `more` goes back to add pictures, and `next` on to another person. */
export function testStep(plan, summary, { more, next, signal }) {
  const [saved, result] = [outlet(), outlet()];
  const invitation = may("identify")
    ? "Now test it: lower the hand and show it once more, or choose a new picture."
    : "This key cannot search, so test the palm at a kiosk or a door.";

  function outcome(answer) {
    if (answer.subject_id === plan.id)
      return verdict("good", "Test passed", ["Recognised ", named(plan.name)]);
    if (answer.subject_id) return verdict("warn", "Test failed", ["That is ", personLink(answer.subject_id)]);
    if (answer.reason && answer.reason !== "unknown") return decision(answer);
    const advice = "Try once more with the same hand. If it fails again, add pictures in this light.";
    return verdict("bad", "Test failed", "Not recognised", el("p", {}, advice));
  }

  let latest = 0;
  async function test(find) {
    if (!may("identify")) return;
    const mine = ++latest;
    fill(result.node, loading("Searching…"));
    const shown = await find().then(outcome, notSearched);
    if (mine === latest) result.show(shown);
  }

  const controls = row(
    button("Enrol the next person", next, { class: "primary" }),
    button("Add pictures", more),
    may("read") && personLink(plan.id, "Open their page"),
  );
  // A screen reader announces what changes in a live region, not what it arrives with.
  requestAnimationFrame(() => {
    saved.show(summary);
    result.show(el("p", {}, invitation));
  });
  return {
    node: card("Test", saved.node, result.node, controls),
    take: (frames) => test(() => searchFrames(frames, signal)),
    onfiles: ([file]) => test(() => search([file], undefined, signal)),
  };
}
