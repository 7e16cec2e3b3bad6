// One search for one presentation or file.

import { call, formOf } from "../api.js";

export const search = (images, kind, signal) =>
  call("POST", "identify", { form: formOf({ images, kind }), signal });

export const searchFrames = (frames, signal) =>
  search(
    frames.map(({ image }) => image),
    "hand",
    signal,
  );
