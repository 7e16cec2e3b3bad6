import { call, imageForm } from "../api.js";
import { card, count, el, facts, fill, hint, outlet } from "../dom.js";
import { inspect, outlined, roi, verdict } from "../inspection.js";
import { source } from "../source.js";

export function identify(signal) {
  const seen = el("div", { class: "stack" });
  const result = outlet();
  let search;

  function take(file) {
    search?.abort(); // A late answer must never appear beside a newer capture.
    search = new AbortController();
    const latest = AbortSignal.any([signal, search.signal]);
    fill(seen);
    result.run(async () => {
      result.show(hint("Searching…"));
      const found = await inspect(file, latest);
      fill(seen, capture(file, found));
      if (!found.acceptable) return result.show(decision("bad", "Not searched", "Take another capture"));
      result.show(answer(await call("POST", "identify", { form: imageForm(file), signal: latest })));
      result.node.firstChild.scrollIntoView({ block: "nearest" }); // On a phone it lies below the capture.
    });
  }

  result.show(hint("The decision and the votes appear here."));
  return el(
    "div",
    { class: "columns" },
    card("Capture", source(take, { signal }), seen),
    card("Decision", result.node),
  );
}

function capture(file, found) {
  const figure = (content, caption) => el("figure", {}, content, el("figcaption", {}, caption));
  const measures = Object.entries(found.quality.measures).map(([name, value]) => [
    name.replaceAll("_", " "),
    value.toLocaleString([], { maximumSignificantDigits: 3 }),
  ]);
  return [
    el(
      "div",
      { class: "figures" },
      found.kind === "hand" && figure(outlined(file, found), "Hand"),
      figure(roi(found), "ROI"),
    ),
    el("div", {}, verdict(found)),
    el("details", {}, el("summary", {}, "Quality measures"), facts(Object.fromEntries(measures))),
  ];
}

const decision = (tone, label, headline, detail) =>
  el(
    "div",
    { class: `decision ${tone}` },
    el("span", {}, label),
    el("strong", {}, headline),
    detail && hint(detail),
  );

/** A key without the `explain` scope gets no scores and no other candidates. */
function answer({
  decision: outcome,
  subject_id,
  score,
  threshold,
  candidates = [],
  subspaces,
  samples_polled,
}) {
  const scores = score != null && `Score ${score.toFixed(2)}, threshold ${threshold.toFixed(2)}`;
  const turnout =
    subspaces && `${count(subspaces, "subspace")} chose among ${count(samples_polled, "sample")}.`;
  return [
    outcome === "match"
      ? decision("good", "Match", subject_id, scores)
      : decision("", "No match", "Not recognised", scores),
    candidates.length > 0 && [
      el("h3", {}, "Votes"),
      el(
        "ol",
        { class: "votes" },
        candidates.map((candidate) => bar(candidate, subspaces, subject_id)),
      ),
      subspaces > 0 && hint(`${turnout} A vote always has a winner, so the score must confirm it.`),
      subspaces === 0 && hint("There are no votes until the first model is trained."),
    ],
  ];
}

const bar = ({ subject_id, hand, score, votes }, subspaces, named) =>
  el(
    "li",
    { class: subject_id === named && "named" },
    el("span", {}, el("bdi", {}, subject_id), hand && el("span", { class: "hint" }, ` ${hand}`)),
    el("span", { class: "hint" }, count(votes, "vote"), score != null && ` · score ${score.toFixed(2)}`),
    subspaces > 0 && el("progress", { max: subspaces, value: votes, "aria-hidden": "true" }),
  );
