import { call } from "../api.js";
import {
  badge,
  button,
  card,
  checkbox,
  confirmed,
  el,
  field,
  form,
  hint,
  notice,
  outlet,
  submit,
  when,
} from "../dom.js";
import { listing } from "../listing.js";

const SCOPES = {
  identify: "identify, verify and inspect; learns only the decision",
  explain: "scores and other candidates in answers",
  enroll: "new subjects, and more images of their palms",
  manage: "read, change and delete subjects; train",
  monitor: "read the metrics",
  admin: "everything, with no rate limit",
};

export function keys(signal) {
  const [messages, created] = [outlet(), outlet()];

  async function create(values) {
    const scopes = values.getAll("scope");
    if (!scopes.length) throw new Error("Choose at least one scope.");
    const { key } = await call("POST", "keys", { json: { name: values.get("name"), scopes } });
    const secret = el("input", { readonly: true, value: key, class: "secret" });
    created.show(notice("good", field("Copy the new key now. It is not shown again.", secret)));
    secret.focus();
    secret.select();
    details.reset();
    await list.reload();
  }

  async function revoke({ id, name }) {
    if (!(await confirmed(`Revoke ${name}?`, "Whatever uses this key is locked out at once.", "Revoke")))
      return;
    await messages.run(async () => {
      await call("DELETE", `keys/${id}`);
      await list.reload();
      messages.show(notice("good", "Revoked ", el("bdi", {}, name), "."));
    });
  }

  const columns = {
    Name: ({ name }) => el("strong", {}, name),
    Scopes: ({ scopes }) => scopes.map((scope) => badge(scope)),
    Created: ({ created_at }) => when(created_at),
    "": (key) => button("Revoke", () => revoke(key), { "aria-label": `Revoke ${key.name}` }),
  };
  const list = listing("keys", columns, { empty: "No keys yet. Give each device its own.", signal });
  const choice = ([scope, meaning]) =>
    checkbox([scope, hint(meaning)], { name: "scope", value: scope, checked: scope === "identify" });
  const details = form(
    created,
    create,
    field(
      "Name",
      el("input", { name: "name", required: true, placeholder: "front-door", autocomplete: "off" }),
    ),
    el("fieldset", {}, el("legend", {}, "Scopes"), Object.entries(SCOPES).map(choice)),
    submit("Create key"),
  );
  return [card("In use", messages.node, list.node), card("New key", details, created.node)];
}
