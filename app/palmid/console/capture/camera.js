// One camera, shown in a <video>.

import { el } from "../ui/dom.js";

const CHOSEN = "palmid-camera";
const SIZE = { width: { ideal: 1280 }, height: { ideal: 960 } };
const JPEG_QUALITY = 0.92;
const STALL_SECONDS = 5;
const GLIMPSE = { width: 32, height: 24 };

const FAULTS = {
  NotAllowedError: "The browser blocks the camera. Allow it for this site.",
  NotFoundError: "No camera is connected.",
  NotReadableError: "The camera does not start. Another program may be using it.",
};

export class CameraError extends Error {}

export class Camera {
  video = el("video", { autoplay: true, playsinline: true, "aria-hidden": "true" });
  #picture = el("canvas").getContext("2d");
  #glimpse = el("canvas", GLIMPSE).getContext("2d", { willReadFrequently: true });
  #track;
  #refused = false;

  /** `facing` is the camera to prefer until someone has picked one. */
  constructor(facing) {
    this.facing = facing;
    this.video.muted = true;
  }

  get settings() {
    return this.#track?.getSettings() ?? {};
  }

  get isOpen() {
    return this.#track?.readyState === "live";
  }

  async devices() {
    return (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
  }

  /** The next `open` takes this device, today and on later visits. */
  choose(deviceId) {
    localStorage.setItem(CHOSEN, deviceId);
    this.close();
  }

  async open(signal) {
    this.close();
    if (!isSecureContext) throw new CameraError("Browsers open a camera only over HTTPS or on localhost.");
    // Asking again and again would make the browser block the site for good.
    if (this.#refused && (await navigator.permissions.query({ name: "camera" })).state !== "granted")
      throw new CameraError(FAULTS.NotAllowedError);
    const request = (wish) => navigator.mediaDevices.getUserMedia({ video: { ...SIZE, ...wish } });
    const any = () => request({ facingMode: this.facing });
    const chosen = localStorage.getItem(CHOSEN);
    const orAny = (error) => (error.name === "OverconstrainedError" ? any() : Promise.reject(error));
    const stream = await (chosen ? request({ deviceId: { exact: chosen } }).catch(orAny) : any()).catch(
      (error) => {
        this.#refused = error.name === "NotAllowedError";
        throw new CameraError(FAULTS[error.name] ?? `The camera cannot be opened: ${error.message}`);
      },
    );
    const [track] = stream.getVideoTracks();
    if (signal.aborted) track.stop();
    signal.throwIfAborted();
    this.#track = track;
    this.video.srcObject = stream;
  }

  close() {
    this.#track?.stop();
    this.video.srcObject = null;
  }

  /** Wait for a new frame. A camera that hangs often reports nothing, so silence counts as a fault too. */
  nextFrame() {
    return new Promise((resolve, reject) => {
      const request = this.video.requestVideoFrameCallback(() => {
        clearTimeout(timer);
        resolve();
      });
      const timer = setTimeout(() => {
        this.video.cancelVideoFrameCallback(request);
        reject(new CameraError("The camera has stopped."));
      }, STALL_SECONDS * 1000);
    });
  }

  /** A few coarse pixels: enough to tell whether anything has moved. */
  glimpse() {
    this.#glimpse.drawImage(this.video, 0, 0, GLIMPSE.width, GLIMPSE.height);
    return this.#glimpse.getImageData(0, 0, GLIMPSE.width, GLIMPSE.height).data;
  }

  /** The frame as the camera sees it, however the preview is mirrored. */
  async photograph() {
    const { canvas } = this.#picture;
    Object.assign(canvas, { width: this.video.videoWidth, height: this.video.videoHeight });
    this.#picture.drawImage(this.video, 0, 0);
    const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
    if (!blob) throw new CameraError("The camera has stopped.");
    return blob;
  }
}
