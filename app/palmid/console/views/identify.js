import { inspect, outlined, palmOf } from "../capture/inspection.js";
import { search, searchFrames } from "../capture/search.js";
import { source } from "../capture/source.js";
import { button, card, columns, disclosure, el, facts, fill, row, stack } from "../ui/dom.js";
import { loading, outlet } from "../ui/feedback.js";
import { adviceOn, plain } from "../wording.js";
import { candidates, decision, notSearched } from "./decision.js";

export function identify({ signal }) {
  const [result, evidence] = [outlet(), stack()];
  let latest;

  /** A late answer must never appear beside a newer picture, nor an old one beside a new hand. */
  function clear(content) {
    latest?.abort();
    latest = new AbortController();
    fill(result.node, content);
    fill(evidence);
    return AbortSignal.any([signal, latest.signal]);
  }

  /** `look` resolves to the inspection of `image`, and `find` to the answer. */
  async function examine(image, look, find, otherwise) {
    const current = clear(loading("Searching…"));
    let found;
    try {
      found = await look(current);
      if (!found.acceptable) throw new Error(adviceOn(found));
      const answer = await find(current);
      result.show(decision(answer));
      fill(evidence, figures(image, found), candidates(answer), measures(found));
    } catch (error) {
      if (current.aborted) return;
      result.show(notSearched(error), otherwise?.(error));
      fill(evidence, found && [figures(image, found), measures(found)]);
      return error;
    }
  }

  function fromFile(file, kind) {
    const offer = (error) =>
      error.code === "no_hand" &&
      !kind &&
      row(button("Search it as a cropped palm", () => fromFile(file, "roi")));
    examine(
      file,
      (current) => inspect(file, kind, current),
      (current) => search([file], kind, current),
      offer,
    );
  }

  async function take(frames) {
    const { image, found } = frames.at(-1);
    const error = await examine(
      image,
      () => found,
      (current) => searchFrames(frames, current),
    );
    if (error?.passing) throw error;
  }

  const waiting = el("p", { class: "hint empty" }, "Show a palm, and the answer appears here.");
  const onstale = () => waiting.isConnected || clear(waiting);
  clear(waiting);
  return columns(
    card("Palm", source({ onfiles: ([file]) => fromFile(file), take, onstale, signal })),
    card("Result", result.node, evidence),
  );
}

function figures(image, found) {
  const figure = (content, caption) => el("figure", {}, content, el("figcaption", {}, caption));
  return el(
    "div",
    { class: "figures" },
    found.kind === "hand" && figure(outlined(image, found), "Picture"),
    figure(palmOf(found, "The palm's lines"), "Palm"),
  );
}

function measures({ quality }) {
  const pairs = Object.entries(quality.measures).map(([name, value]) => [
    plain(name),
    value.toLocaleString([], { maximumSignificantDigits: 3 }),
  ]);
  return disclosure("Quality measures", facts(Object.fromEntries(pairs)));
}
