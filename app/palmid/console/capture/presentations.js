// From what each frame shows to presentations: a hand comes, is taken once, and goes.

import { alike } from "./lines.js";

const FRAMES = 3; // Good and steady, in a row.
const STEADY = 0.08; // How far the palm may move from one frame to the next, in its own widths.
const PATIENCE = 3; // After this many seconds of good frames, a trembling hand is taken as it is.
const JUMP = 0.6; // A palm that moves this far at once may be somebody else's.

// A hand has gone after this many seconds without one: a frame or two in which the finder fails must not
// count. Something unusable that stays in view counts as gone too, but later.
const GONE = { empty: 0.8, unusable: 3 };

function movement(before, after) {
  const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);
  const moves = after.corners.map((corner, index) => distance(corner, before.corners[index]));
  return Math.max(...moves) / distance(after.corners[0], after.corners[1]);
}

/** A sight is `{ at, hand, good, corners, lines }`: when, whether there is a hand, and if it is usable, its palm. */
export class Presentations {
  #run = []; // The latest good sights, each close to the one before, and like it.
  #goodSince = null;
  #taken = null; // Until the hand that was taken has gone.

  /**
   * Return the state after this sight: `waiting`, `adjusting` (unusable), `steadying`, `ready` (take `frames`
   * now), `held` (the hand that was taken), `leaving`, or `returned` (a steady hand that may be another's).
   */
  see(sight) {
    this.#follow(sight);
    if (this.#taken && this.#isReplaced()) this.#run = this.#run.slice(-2);
    else if (this.#taken && !this.#hasGone(sight)) return this.#afterTaking(sight);
    this.#taken = null;
    if (!sight.good) return sight.hand ? "adjusting" : "waiting";
    if (this.#run.length < FRAMES) return "steadying";
    this.#taken = { last: sight, frames: this.#run, lastAlike: sight, broken: false, since: {} };
    return "ready";
  }

  get frames() {
    return this.#run;
  }

  get progress() {
    return this.#taken ? 1 : this.#run.length / FRAMES;
  }

  /** Nobody was looking for a while, so what comes next may be another hand. */
  interrupt() {
    this.#run = [];
    this.#goodSince = null;
    if (this.#taken) this.#taken.broken = true;
  }

  /** Forget the presentation, so that a hand which is still there is taken again. */
  retake() {
    this.#taken = null;
    this.interrupt();
  }

  #follow(sight) {
    this.#goodSince = sight.good ? (this.#goodSince ?? sight.at) : null;
    const before = sight.good && this.#run.at(-1);
    const calm = () => movement(before, sight) <= STEADY && alike(before.lines, sight.lines);
    const patient = sight.at - this.#goodSince > PATIENCE;
    const steady = before && (patient ? movement(before, sight) <= JUMP : calm());
    this.#run = steady ? [...this.#run, sight].slice(-FRAMES) : sight.good ? [sight] : [];
  }

  #resembles({ lines }) {
    const { frames, lastAlike } = this.#taken;
    return [lastAlike, ...frames].some((known) => alike(known.lines, lines));
  }

  /** Another palm has taken its place with no gap. One odd frame must not count, so two have to agree. */
  #isReplaced() {
    const pair = this.#run.slice(-2);
    return (
      pair.length === 2 && !pair.some((each) => this.#resembles(each)) && alike(pair[0].lines, pair[1].lines)
    );
  }

  #hasGone(sight) {
    const { since } = this.#taken;
    since.empty = sight.hand ? null : (since.empty ?? sight.at);
    since.unusable = sight.good ? null : (since.unusable ?? sight.at);
    return Object.entries(GONE).some(([kind, seconds]) => sight.at - (since[kind] ?? sight.at) >= seconds);
  }

  #afterTaking(sight) {
    const taken = this.#taken;
    const absent = !sight.hand && sight.at > taken.since.empty; // For more than one frame.
    taken.broken ||= absent || (sight.good && movement(taken.last, sight) > JUMP);
    if (sight.good) taken.last = sight;
    if (sight.good && this.#resembles(sight)) taken.lastAlike = sight;
    if (!taken.broken) return "held";
    return this.#run.length > 1 ? "returned" : "leaving";
  }
}
