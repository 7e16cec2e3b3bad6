import { call } from "../api.js";
import {
  badge,
  card,
  count,
  el,
  facts,
  field,
  fill,
  form,
  hint,
  outlet,
  select,
  submit,
  table,
  when,
} from "../dom.js";

const REFRESH_MS = 1500;
const TONES = { succeeded: "good", failed: "bad" };

const JOB_COLUMNS = {
  Job: (job) => job.id,
  Requested: (job) => when(job.created_at),
  Status: (job) => badge(job.status, TONES[job.status]),
  Progress: (job) =>
    job.error ?? el("progress", { value: job.progress, "aria-label": `Progress of job ${job.id}` }),
};

export function model(signal) {
  const [connection, messages] = [outlet(), outlet()];
  const [serving, jobs] = [el("div"), el("div")];
  let shown;

  async function refresh() {
    const state = await Promise.all([
      call("GET", "model", { signal }).catch((problem) => {
        if (problem.code !== "no_model") throw problem;
      }),
      call("GET", "jobs", { query: { limit: 8 }, signal }),
    ]);
    if (JSON.stringify(state) === shown) return; // Redrawing would drop the reader's selection.
    shown = JSON.stringify(state);
    const [current, { items }] = state;
    fill(
      serving,
      current ? describe(current) : hint("No model yet. Palms match without one; the votes need it."),
    );
    fill(jobs, items.length ? table(JOB_COLUMNS, items) : hint("Nothing has been trained yet."));
  }

  async function watch() {
    while (!signal.aborted) {
      await connection.run(refresh);
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
  }

  async function train(values) {
    await call("POST", "train", { json: Object.fromEntries(values) });
    await refresh();
  }

  watch();
  const controls = form(
    messages,
    train,
    field(
      "Method",
      select("method", { rss: "RSS: random subspaces", s2dldp: "S2DLDP: one sparse subspace" }),
    ),
    field("Features", select("features", { lines: "Line maps", pixels: "Pixels, as in the papers" })),
    submit("Train now"),
  );
  const advice = hint(
    "Training also starts by itself after the gallery changes, and keeps the choice made here.",
  );
  return [
    connection.node,
    el("div", { class: "columns" }, card("Serving", serving), card("Train", controls, messages.node, advice)),
    card("Recent training", jobs),
  ];
}

const describe = (model) =>
  facts({
    Version: model.version,
    Method: `${model.method.toUpperCase()} on ${model.features}`,
    Trained: when(model.created_at),
    "Trained on": `${count(model.trained_on.palms, "palm")}, ${count(model.trained_on.samples, "sample")}`,
    Parameters: Object.entries(model.parameters).map(([name, value]) => badge(`${name} ${value}`)),
  });
