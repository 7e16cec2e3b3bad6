// What the server sees in a capture: where the ROI lies, and whether it is good enough.

import { call, imageForm } from "./api.js";
import { badge, el, svg } from "./dom.js";

export const inspect = (file, signal) => call("POST", "inspect", { form: imageForm(file), signal });

/** An <img> of a file or blob. It removes itself if the browser cannot show the format. */
export function picture(blob, alt) {
  const image = el("img", { src: URL.createObjectURL(blob), alt });
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => {
    URL.revokeObjectURL(image.src);
    (image.closest("figure") ?? image).remove();
  };
  return image;
}

export const roi = (found) => el("img", { src: `data:image/png;base64,${found.roi}`, alt: "Palm ROI" });

export function outlined(file, { size, corners }) {
  const outline = svg(
    "svg",
    { viewBox: `0 0 ${size.join(" ")}` },
    svg("polygon", { points: corners.join(" ") }),
  );
  return el("div", { class: "outlined" }, picture(file, "The capture, with the ROI outlined"), outline);
}

export function verdict({ quality }) {
  if (!quality.reasons.length) return badge("Good quality", "good");
  return el(
    "ul",
    { class: "reasons" },
    quality.reasons.map(({ advice }) => el("li", {}, advice)),
  );
}
