// What the server sees in a picture: where the palm lies, and whether it is good enough.

import { call, formOf } from "../api.js";
import { el, svg } from "../ui/dom.js";

export const inspect = (image, kind, signal) =>
  call("POST", "inspect", { form: formOf({ image, kind }), signal });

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

export const palmOf = (found, alt) => el("img", { src: `data:image/png;base64,${found.roi}`, alt });

export const outlinePath = ({ corners }) => `M${corners.join("L")}Z`;

export function outlined(file, found) {
  const outline = svg(
    "svg",
    { class: "outline found", viewBox: `0 0 ${found.size.join(" ")}`, "aria-hidden": "true" },
    svg("path", { d: outlinePath(found) }),
  );
  return el("div", { class: "outlined" }, picture(file, "The picture, with the palm outlined"), outline);
}
