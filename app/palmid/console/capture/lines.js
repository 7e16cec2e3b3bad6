// A coarse sketch of a palm's lines: enough to notice that the hand in view has changed, never to name anybody.

import { el } from "../ui/dom.js";
import { palmOf } from "./inspection.js";

const SIDE = 32; // Cells.
const CELL = 4; // Pixels.
const RING = 2; // Each cell is compared with the four at this distance.
const SHIFT = 2; // How far the finder's crop wanders between frames, in cells.
const ALIKE = 0.35; // Frames of one hand agree by about 0.7, and different hands by about 0.15.

const PIXELS = SIDE * CELL;
const pen = el("canvas", { width: PIXELS, height: PIXELS }).getContext("2d", { willReadFrequently: true });

const span = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const offsets = (range) => range.flatMap((y) => range.map((x) => y * SIDE + x));
const INNER = offsets(span(RING + SHIFT, SIDE - RING - SHIFT));
const SHIFTS = offsets(span(-SHIFT, SHIFT + 1));

/** For each cell of an inspection's palm, 1 if it is brighter than its ring and -1 if darker, in any light. */
export async function linesOf(found) {
  const image = palmOf(found, "");
  await image.decode();
  pen.drawImage(image, 0, 0, PIXELS, PIXELS);
  const { data } = pen.getImageData(0, 0, PIXELS, PIXELS);
  const cells = new Int32Array(SIDE * SIDE);
  for (let y = 0; y < PIXELS; y++)
    for (let x = 0; x < PIXELS; x++)
      cells[Math.floor(y / CELL) * SIDE + Math.floor(x / CELL)] += data[4 * (y * PIXELS + x)];
  const ring = (at) =>
    cells[at - RING] + cells[at + RING] + cells[at - RING * SIDE] + cells[at + RING * SIDE];
  return cells.map((level, at) => Math.sign(4 * level - ring(at)));
}

export const alike = (one, other) =>
  SHIFTS.some(
    (shift) => INNER.reduce((sum, at) => sum + one[at] * other[at + shift], 0) > ALIKE * INNER.length,
  );
