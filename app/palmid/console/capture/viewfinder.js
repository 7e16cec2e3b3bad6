// The live picture, with the palm outlined and one piece of advice.

import { now } from "../time.js";
import { el, fill, icon, svg } from "../ui/dom.js";
import { field, select } from "../ui/forms.js";
import { Camera } from "./camera.js";
import { outlinePath } from "./inspection.js";
import { watch } from "./watch.js";

const READING_SECONDS = 0.8; // Advice that changes faster cannot be read, or spoken.
const ADVICE = { waiting: "Hold up an open palm", steadying: "Hold still", ready: "Got it" };

// In these states the hand in view may not be the one that was last taken.
const ANOTHER_HAND = ["adjusting", "steadying", "returned", "trouble"];

/**
 * Start the camera. `take` is as in `watch`, and may resolve to words to show. `onstale` is called when the last
 * answer must go, or be dropped if it is still to come: the next hand must never stand beside it.
 */
export function viewfinder({ take, onstale, facing, signal }) {
  const camera = new Camera(facing);
  const outline = svg("path");
  const meter = svg("path", { class: "meter", pathLength: 1 });
  const overlay = svg("svg", { class: "outline", "aria-hidden": "true" }, outline, meter);
  const line = el("p", { class: "advice", role: "status" }, "Opening the camera…");
  const stage = el("div", { class: "stage" }, camera.video, overlay);
  const node = el("div", { class: "viewfinder", "data-state": "opening" }, stage, icon("hand"), line);
  const picker = el("div", { class: "picker" });
  let saidAt = 0;
  let afterwards;

  async function takeAndSay(frames) {
    afterwards = "One moment";
    let words;
    try {
      words = await take(frames);
    } finally {
      afterwards = words ? `${words}. Lower your hand` : "Lower your hand";
    }
  }

  function report({ state, advice, found, progress }) {
    if (ANOTHER_HAND.includes(state) && state !== node.dataset.state) onstale?.();
    node.dataset.state = state;
    overlay.classList.toggle("found", Boolean(found));
    if (found) {
      overlay.setAttribute("viewBox", `0 0 ${found.size.join(" ")}`);
      for (const path of [outline, meter]) path.setAttribute("d", outlinePath(found));
      meter.setAttribute("stroke-dasharray", `${progress} 1`);
    }
    const text = ["held", "leaving", "returned"].includes(state) ? afterwards : (ADVICE[state] ?? advice);
    const urgent = state === "trouble" || state === "ready";
    if (text !== line.textContent && (urgent || now() - saidAt > READING_SECONDS)) {
      fill(line, text);
      saidAt = now();
    }
  }

  async function offerCameras() {
    const devices = await camera.devices();
    const names = devices.map(({ deviceId, label }, index) => [deviceId, label || `Camera ${index + 1}`]);
    const list = select("camera", Object.fromEntries(names), camera.settings.deviceId);
    list.onchange = () => camera.choose(list.value);
    const focused = picker.contains(document.activeElement);
    fill(picker, devices.length > 1 && field("Camera", list));
    if (focused) list.focus();
  }

  camera.video.onloadedmetadata = () => {
    stage.classList.toggle("mirrored", camera.settings.facingMode !== "environment");
    offerCameras();
  };
  navigator.mediaDevices?.addEventListener("devicechange", offerCameras, { signal });
  watch(camera, { take: takeAndSay, report, signal });
  return { node, picker };
}
