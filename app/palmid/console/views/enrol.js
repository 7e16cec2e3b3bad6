import { call, may } from "../api.js";
import {
  button,
  card,
  checkbox,
  count,
  el,
  field,
  fill,
  form,
  hint,
  notice,
  outlet,
  select,
  submit,
} from "../dom.js";
import { inspect, picture, roi, verdict } from "../inspection.js";
import { source } from "../source.js";

export function enrol(signal) {
  const messages = outlet();
  const list = el("ul", { class: "shots" });
  const shots = new Map(); // From list item to file, in the order shown.

  function take(file) {
    const preview = el("div", { class: "thumb" }, picture(file, ""));
    const quality = outlet();
    const remove = () => {
      shots.delete(item);
      item.remove();
    };
    const item = el(
      "li",
      {},
      preview,
      el("div", {}, file.name, quality.node),
      button("Remove", remove, { "aria-label": `Remove ${file.name}` }),
    );
    shots.set(item, file);
    list.append(item);
    if (!may("identify")) return;
    quality.run(async () => {
      const found = await inspect(file, signal);
      fill(preview, roi(found));
      quality.show(verdict(found));
    });
  }

  async function send(values) {
    if (!shots.size) throw new Error("Add at least one capture of the palm.");
    const sent = [...shots];
    for (const [name, value] of [...values]) if (!value) values.delete(name);
    for (const [item, file] of sent) {
      item.classList.remove("refused");
      values.append("images", file);
    }
    const enrolled = await call("POST", "enroll", { form: values }).catch((problem) => {
      sent[problem.image]?.[0].classList.add("refused");
      throw problem.image == null ? problem : new Error(`${sent[problem.image][1].name}: ${problem.message}`);
    });
    shots.clear();
    fill(list);
    details.reset();
    messages.show(
      notice(
        "good",
        "Enrolled ",
        el("bdi", {}, enrolled.subject_id),
        `: ${count(enrolled.added, "new sample")}.`,
      ),
    );
  }

  const details = form(
    messages,
    send,
    field(
      "Subject id",
      el("input", { name: "subject_id", required: true, autocomplete: "off", autocapitalize: "none" }),
    ),
    field("Hand", select("hand", { "": "Not stated", left: "Left", right: "Right" })),
    field(
      "Metadata (optional JSON)",
      el("textarea", { name: "metadata", rows: 2, placeholder: '{"team": "lab"}' }),
    ),
    may("manage") &&
      checkbox("This is the other hand of an enrolled subject", { name: "new_palm", value: "true" }),
    submit("Enrol"),
  );
  return el(
    "div",
    { class: "columns" },
    card(
      "Captures",
      source(take, { multiple: true, signal }),
      list,
      hint("Three or four captures of one palm work well."),
    ),
    card("Subject", details, messages.node),
  );
}
