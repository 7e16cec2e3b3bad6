// Enrolment, in three steps: the person, their palm, and a test search.

import { source } from "../../capture/source.js";
import { card, columns, el, fill, named, stack } from "../../ui/dom.js";
import { palmStep } from "./palm.js";
import { takePlan } from "./plans.js";
import { testStep } from "./test.js";
import { personStep } from "./who.js";

const STEPS = ["Person", "Palm", "Test"];

export function enrol(visit) {
  const [steps, body] = [el("ol", { class: "steps", "aria-label": "Steps" }), stack()];
  let cameraOff = new AbortController();
  visit.signal.addEventListener("abort", () => cameraOff.abort());

  function mark(step) {
    const item = (name, index) =>
      el("li", { "aria-current": index === step && "step", class: index < step && "done" }, name);
    fill(steps, STEPS.map(item));
  }

  function choosePerson() {
    cameraOff.abort();
    visit.unsaved = null;
    mark(0);
    fill(body, personStep(capture, visit.signal));
    body.querySelector("[autofocus]")?.focus();
  }

  /** The camera stays on from the palm to the test, so the hand must go before the test can see it. */
  function capture(chosen) {
    cameraOff = new AbortController();
    const { signal } = cameraOff;
    const [title, side, plan] = [el("span"), stack(), {}];
    let current;

    function enter(step, view) {
      current = view;
      mark(step);
      fill(side, view.node);
      visit.unsaved = view.unsaved;
      view.node.focus({ preventScroll: true });
    }

    function replan(changed) {
      Object.assign(plan, { hand: null, fields: null, person: null, otherHand: false }, changed);
      fill(title, "Enrolling ", named(plan.name), plan.hand && `, ${plan.hand} hand`);
    }

    const collect = () => enter(1, palmStep(plan, { saved, replan, restart: choosePerson, signal }));
    const saved = (summary) =>
      enter(2, testStep(plan, summary, { more: collect, next: choosePerson, signal }));
    const pictures = source({
      onfiles: (files) => current.onfiles(files),
      take: (frames) => current.take(frames),
      multiple: true,
      eager: true,
      signal,
    });
    replan(chosen);
    fill(body, columns(card(title, pictures), side));
    collect();
  }

  const plan = takePlan();
  if (plan) capture(plan);
  else choosePerson();
  return [steps, body];
}
