// The answer to a search, as Identify and the test after an enrolment show it.

import { address } from "../routes.js";
import { may } from "../session.js";
import { disclosure, el, hint, icon, link, named } from "../ui/dom.js";
import { count, explain, nameOf } from "../wording.js";

// Only a key with `explain` is told why.
const REASONS = {
  unknown: ["Nobody", "This palm matches no enrolled person."],
  ambiguous: ["Nobody", "This palm is like those of two people. One person may be enrolled twice."],
  suspended: ["Refused", "This palm belongs to a person who is suspended."],
  expired: ["Refused", "This palm belongs to a person whose end date has passed."],
  not_in_group: ["Refused", "This palm belongs to a person outside this key's groups."],
};

const ICONS = { good: "yes", bad: "no", warn: "wait" };

export const verdict = (tone, label, headline, ...details) =>
  el(
    "div",
    { class: `decision ${tone}` },
    icon(ICONS[tone]),
    el("div", {}, el("span", {}, label), " ", el("strong", {}, headline), " ", details),
  );

export const notSearched = (error) =>
  verdict("warn", "Not searched", "Try again", el("p", {}, explain(error)));

export const personLink = (id, label = id) =>
  may("read") ? link(named(label), address("person", { id })) : named(label);

export function decision(answer) {
  const { subject_id, reason } = answer;
  if (answer.decision === "match") {
    const name = nameOf(answer);
    return verdict(
      "good",
      "Match",
      personLink(subject_id, name),
      name !== subject_id && el("p", {}, subject_id),
    );
  }
  const [headline, words] = REASONS[reason] ?? ["Nobody", "This palm was not recognised."];
  return verdict("bad", "No match", headline, el("p", {}, words));
}

/** Names beside bars read as a match, so they stay folded away, and get bars only when there was one. */
export function candidates({ decision: outcome, subject_id, candidates, threshold, subspaces }) {
  if (threshold == null || !candidates.length) return null;
  const matched = outcome === "match";
  const line = ({ subject_id: id, hand, score, votes }) =>
    el(
      "li",
      { class: id === subject_id && "named" },
      el("span", {}, named(id), hand && el("span", { class: "hint" }, ` ${hand}`)),
      el(
        "span",
        { class: "hint" },
        `score ${score.toFixed(2)}`,
        subspaces > 0 && ` · ${count(votes, "vote")}`,
      ),
      matched && el("progress", { value: Math.max(score, 0), "aria-hidden": "true" }),
    );
  return disclosure(
    matched ? "Scores and other candidates" : "Nearest candidates, none of them accepted",
    el("ol", { class: "candidates" }, candidates.map(line)),
    hint(
      `A match needs a score of ${threshold.toFixed(2)}. Somebody is always nearest and wins the vote, even for a stranger.`,
    ),
  );
}
