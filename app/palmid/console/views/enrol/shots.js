// The pictures of an enrolment that are not saved yet.

import { inspect, palmOf, picture } from "../../capture/inspection.js";
import { button, el, fill, icon } from "../../ui/dom.js";
import { adviceOn, explain } from "../../wording.js";

export const WANTED = 3;

function stateOf({ fault, advice, found }) {
  if (fault || advice) return fault || advice;
  if (!found) return "Checking…";
  return found.acceptable ? "Good" : "Not checked";
}

export class Shots {
  node = el("ol", { class: "shots", "aria-label": "Pictures" });
  /** Each has its `image`, what was `found` in it with any `advice`, and the `fault` that a save met. */
  all = [];
  /** `roi` once the operator has said that the files are cropped palms. */
  kind;

  constructor(onchange, signal) {
    Object.assign(this, { onchange, signal });
    this.#draw();
  }

  /** Operators count from 1. */
  nameOf(shot) {
    return `picture ${this.all.indexOf(shot) + 1}`;
  }

  add(image, found) {
    const shot = { image, found, preview: found ? palmOf(found, "") : picture(image, "") };
    this.all.push(shot);
    this.#changed();
    if (!found) this.#inspect(shot);
  }

  remove(shots) {
    this.all = this.all.filter((shot) => !shots.includes(shot));
    if (!this.all.length) this.kind = undefined;
    this.#changed();
  }

  mark(shots, fault) {
    for (const shot of shots) shot.fault = fault;
    this.#draw();
  }

  takeAsCropped() {
    this.kind = "roi";
    return Promise.all(this.all.map((shot) => this.#inspect(shot)));
  }

  async #inspect(shot) {
    try {
      shot.found = await inspect(shot.image, this.kind, this.signal);
      shot.preview = palmOf(shot.found, "");
      shot.advice = adviceOn(shot.found);
    } catch (error) {
      shot.found = {};
      shot.advice = !error.passing && explain(error); // Saving judges it again.
    }
    this.#draw();
  }

  #changed() {
    this.#draw();
    this.onchange();
  }

  #draw() {
    const item = (shot, index) =>
      el(
        "li",
        { class: (shot.fault || shot.advice) && "refused" },
        el("div", { class: "thumb" }, shot.preview),
        el(
          "div",
          {},
          el("strong", {}, `Picture ${index + 1} `),
          el("span", { class: "hint" }, shot.image.name),
          el("p", { class: "state" }, stateOf(shot)),
        ),
        button("Remove", () => this.remove([shot]), { "aria-label": `Remove ${this.nameOf(shot)}` }),
      );
    const slot = (_, index) =>
      el(
        "li",
        { class: "slot" },
        el("div", { class: "thumb" }, icon("hand")),
        el("span", { class: "hint" }, `Picture ${this.all.length + index + 1}`),
      );
    fill(this.node, this.all.map(item), Array.from({ length: WANTED - this.all.length }, slot));
  }
}
