// Where pictures come from: the camera, which takes them by itself, or files that are chosen or dropped.

import { button, el, fill, hint, icon } from "../ui/dom.js";
import { viewfinder } from "./viewfinder.js";

const WANTED = "palmid-camera-on";

/**
 * Calls `onfiles` with files, and `take` and `onstale` as `viewfinder` does. The camera is on or off as the
 * operator last left it, at first on if `eager`, and goes off when `signal` fires.
 */
export function source({ onfiles, take, onstale, multiple = false, eager = false, signal }) {
  const takeFiles = (files) => files.length && onfiles([...files].slice(0, multiple ? undefined : 1));
  const chooser = el("input", { type: "file", accept: "image/*,.pgm,.heic", multiple, hidden: true });
  chooser.onchange = () => {
    takeFiles(chooser.files);
    chooser.value = "";
  };

  const [screen, picker] = [el("div"), el("div", { class: "picker" })];
  const toggle = button("", () => {
    localStorage.setItem(WANTED, !running);
    turn(!running);
  });
  let running;

  function turn(on) {
    running?.abort();
    running = (on && new AbortController()) || null;
    fill(toggle, on ? "Stop camera" : "Use camera");
    toggle.className = on ? "" : "primary";
    const live = on && viewfinder({ take, onstale, facing: "environment", signal: running.signal });
    fill(screen, live ? live.node : dropArea(multiple));
    fill(picker, live && live.picker);
  }

  signal.addEventListener("abort", () => running?.abort());
  turn(isSecureContext && JSON.parse(localStorage.getItem(WANTED) ?? eager));
  const choose = button(multiple ? "Choose files" : "Choose a file", () => chooser.click());
  return el(
    "div",
    { class: "stack", ondrop: (event) => takeFiles(event.dataTransfer.files) },
    screen,
    el("div", { class: "row" }, isSecureContext && toggle, choose, picker),
    chooser,
  );
}

const dropArea = (multiple) =>
  el(
    "div",
    { class: "drop" },
    icon("hand"),
    el("p", {}, `Drop ${multiple ? "pictures" : "a picture"} of a palm here`),
    hint(isSecureContext ? "or hold it up to the camera" : "The camera needs HTTPS or localhost."),
  );
