// Watch a camera for as long as it takes, through a lost server or a lost camera.

import { outlast } from "../api.js";
import { now, pause } from "../time.js";
import { adviceOn, explain } from "../wording.js";
import { CameraError } from "./camera.js";
import { inspect } from "./inspection.js";
import { linesOf } from "./lines.js";
import { Presentations } from "./presentations.js";

const FRAME_SECONDS = 0.15; // At most seven requests a second, of the fifty that a key has by default.
const IDLE_SECONDS = 3; // How often an empty, still scene is sent all the same.
const SETTLE_SECONDS = 1.5; // How long it must be empty first: the finder can miss a still hand for a frame.
const RETRY_SECONDS = 2;
const CHANGE = { levels: 16, share: 0.02 }; // What counts as movement, above a camera's noise.

const hasMoved = (before, after) =>
  after.filter((level, index) => Math.abs(level - before[index]) > CHANGE.levels).length >
  CHANGE.share * after.length;

// Nobody is enrolled or searched for by a page that they cannot see.
const isCovered = () => document.hidden || document.querySelector("dialog[open]");

async function judge(image, signal) {
  try {
    const found = await inspect(image, "hand", signal);
    return {
      image,
      found,
      corners: found.corners,
      lines: found.acceptable && (await linesOf(found)),
      hand: true,
      good: found.acceptable,
      advice: adviceOn(found),
    };
  } catch (problem) {
    if (problem.code === "no_hand") return { hand: false, good: false };
    throw problem;
  }
}

/** Return a function that says what the next frame shows. An empty room costs the server next to nothing. */
function eye(camera, signal) {
  let empty; // While no hand is found: since when, and the last frame that was sent.
  return async () => {
    await camera.nextFrame();
    const [at, glimpse] = [now(), camera.glimpse()];
    const idle = empty && empty.at - empty.since > SETTLE_SECONDS && at - empty.at < IDLE_SECONDS;
    if (idle && !hasMoved(empty.glimpse, glimpse)) return { at, hand: false, good: false };
    const since = idle || !empty ? at : empty.since;
    empty = null;
    const sight = await judge(await camera.photograph(), signal);
    if (!sight.hand) empty = { since, at, glimpse };
    return { at, ...sight };
  };
}

/**
 * Until `signal` fires, call `take` once for each presentation, with its steady sights, and one at a time.
 * If it throws a passing problem, the hand is taken again. `report` gets each state, or `trouble`.
 */
export async function watch(camera, { take, report, signal }) {
  const presentations = new Presentations();
  const look = eye(camera, signal);
  signal.addEventListener("abort", () => camera.close());

  const failures = [];
  let taking = false;

  /** The watch goes on meanwhile, or it would miss a hand that goes while the server thinks. */
  async function start(frames) {
    taking = true;
    try {
      await take(frames);
    } catch (problem) {
      if (problem.passing) presentations.retake();
      failures.push(problem);
    }
    taking = false;
  }

  async function step() {
    if (isCovered()) {
      presentations.interrupt();
      return pause(FRAME_SECONDS, signal);
    }
    if (!camera.isOpen) {
      presentations.interrupt();
      await camera.open(signal);
    }
    const started = now();
    const sight = await look();
    signal.throwIfAborted();
    if (failures.length) throw failures.pop();
    const state = presentations.see(sight);
    report({ ...sight, state, progress: presentations.progress });
    if (state === "ready") start(presentations.frames);
    else if (taking && state === "steadying") presentations.interrupt();
    await pause(FRAME_SECONDS - (now() - started), signal);
  }

  async function recover(error) {
    signal.throwIfAborted();
    presentations.interrupt();
    if (error instanceof CameraError) camera.close();
    const advice = { away: "The server is away. Please wait.", slowed_down: "One moment, please." }[
      error.code
    ];
    report({ state: "trouble", advice: advice ?? explain(error) });
    await (error.passing ? outlast(error, signal) : pause(RETRY_SECONDS, signal));
  }

  while (!signal.aborted)
    await step()
      .catch(recover)
      .catch((error) => signal.aborted || Promise.reject(error));
}
