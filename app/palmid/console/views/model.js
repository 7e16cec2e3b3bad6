import { call, orNone } from "../api.js";
import { may } from "../session.js";
import { pause } from "../time.js";
import { confirmed } from "../ui/dialogs.js";
import { badge, card, columns, el, facts, fill, hint, stack, table, when } from "../ui/dom.js";
import { loading, notice, outlet, toast } from "../ui/feedback.js";
import { field, form, select, submit } from "../ui/forms.js";
import { count } from "../wording.js";

const REFRESH_SECONDS = 1.5;
const TONES = { succeeded: "good", failed: "bad" };
const METHODS = { rss: "RSS: random subspaces", s2dldp: "S2DLDP: one sparse subspace" };
const FEATURES = { lines: "Line maps (recommended)", pixels: "Pixels, as in the papers" };
const ON_PIXELS =
  "Pixels are the papers' set-up, kept for comparison. A model on pixels recognises fewer people than one on line maps.";

const JOB_LAYOUT = {
  Job: (job) => job.id,
  Requested: (job) => when(job.created_at),
  Status: (job) => badge(job.status, TONES[job.status]),
  Progress: (job) =>
    job.error ?? el("progress", { value: job.progress, "aria-label": `Progress of job ${job.id}` }),
};

export function model({ signal }) {
  const connection = outlet();
  const [serving, controls, jobs] = [stack(loading()), stack(loading()), stack(loading())];
  const shown = new Map();
  let awaited; // The job that this page asked for.

  /** Redrawing what has not changed would drop the reader's selection, or a choice in the form. */
  function update(node, state, draw) {
    if (shown.get(node) === JSON.stringify(state)) return;
    shown.set(node, JSON.stringify(state));
    fill(node, draw(state));
  }

  async function refresh() {
    const [current, { items }] = await Promise.all([
      orNone(call("GET", "model", { signal })),
      call("GET", "jobs", { query: { limit: 8 }, signal }),
    ]);
    update(serving, current, describe);
    update(
      controls,
      current && { method: current.method, features: current.features, ...current.parameters },
      trainForm,
    );
    update(jobs, items, () =>
      items.length ? table(JOB_LAYOUT, items) : hint("Nothing has been trained yet."),
    );
    const ended = items.find(({ id, finished_at }) => id === awaited && finished_at);
    if (!ended) return;
    awaited = null;
    toast(`Training ${ended.status}.`);
  }

  function trainForm(recipe) {
    async function train(values) {
      const chosen = Object.fromEntries(values);
      if (
        chosen.features === "pixels" &&
        !(await confirmed(
          "Serve a model on pixels?",
          `${ON_PIXELS} It serves every door as soon as it is trained.`,
          "Train on pixels",
        ))
      )
        return;
      const same = chosen.method === recipe?.method && chosen.features === recipe.features;
      awaited = (await call("POST", "train", { json: same ? recipe : chosen })).id;
      toast("Training has started.");
    }
    return form(
      train,
      field("Method", select("method", METHODS, recipe?.method)),
      field("Features", select("features", FEATURES, recipe?.features)),
      submit("Train now"),
    );
  }

  async function watch() {
    while (!signal.aborted) {
      await connection.run(refresh);
      await pause(REFRESH_SECONDS);
    }
  }

  watch();
  const advice = hint(
    "Training also starts by itself after the gallery changes, and keeps the choice made here.",
  );
  return [
    connection.node,
    columns(card("Serving", serving), may("manage") && card("Train", controls, advice)),
    card("Recent training", jobs),
  ];
}

function describe(model) {
  if (!model) return hint("No model yet. Palms match without one; the votes need it.");
  return [
    model.features === "pixels" && notice("warn", ON_PIXELS),
    facts({
      Version: model.version,
      Method: `${model.method.toUpperCase()} on ${model.features}`,
      Trained: when(model.created_at),
      "Trained on": `${count(model.trained_on.palms, "palm")}, ${count(model.trained_on.samples, "sample")}`,
      Parameters: Object.entries(model.parameters).map(([name, value]) => badge(`${name} ${value}`)),
    }),
  ];
}
