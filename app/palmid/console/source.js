// Where captures come from: files that are chosen or dropped, or the camera.

import { button, el, hint, outlet } from "./dom.js";

const CAMERA = { video: { facingMode: "environment", width: { ideal: 1280 }, height: { ideal: 960 } } };
const JPEG_QUALITY = 0.95;

/** Calls `take` with each image. The camera goes off when `signal` fires. */
export function source(take, { multiple = false, signal }) {
  const messages = outlet();
  const takeAll = (files) => [...files].slice(0, multiple ? undefined : 1).forEach(take);
  const picker = el("input", { type: "file", accept: "image/*,.pgm", multiple, hidden: true });
  picker.onchange = () => {
    takeAll(picker.files);
    picker.value = "";
  };

  const video = el("video", { autoplay: true, playsinline: true, "aria-label": "Camera", hidden: true });
  const shutter = button("Take picture", photograph, { class: "primary", hidden: true });
  const toggle = button("Use camera", () => (video.srcObject ? stop() : messages.run(start)));
  video.onloadeddata = () => {
    video.hidden = shutter.hidden = false;
    shutter.focus();
  };

  async function start() {
    const stream = await navigator.mediaDevices.getUserMedia(CAMERA).catch((error) => {
      throw new Error(`The camera cannot be opened: ${error.message}`);
    });
    stop();
    video.srcObject = stream;
    toggle.textContent = "Stop camera";
    if (signal.aborted) stop();
  }

  function stop() {
    video.srcObject?.getTracks().forEach((track) => track.stop());
    video.srcObject = null;
    video.hidden = shutter.hidden = true;
    toggle.textContent = "Use camera";
  }

  function photograph() {
    const canvas = el("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => take(new File([blob], "camera.jpg")), "image/jpeg", JPEG_QUALITY);
  }

  function ondrop(event) {
    event.preventDefault();
    takeAll(event.dataTransfer.files);
  }

  signal.addEventListener("abort", stop);
  return el(
    "div",
    { class: "source", ondrop, ondragover: (event) => event.preventDefault() },
    video,
    el(
      "div",
      { class: "row" },
      shutter,
      button(multiple ? "Choose files" : "Choose a file", () => picker.click()),
      isSecureContext && toggle,
    ),
    hint("An open hand on a plain background, or a palm ROI."),
    picker,
    messages.node,
  );
}
