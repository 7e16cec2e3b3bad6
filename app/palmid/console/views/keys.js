import { call } from "../api.js";
import { session } from "../session.js";
import { isPast } from "../time.js";
import { buttons, cancel, confirmed, dialog, formDialog } from "../ui/dialogs.js";
import { badge, button, card, el, ending, fill, hint, named, when } from "../ui/dom.js";
import { action, outlet, toast } from "../ui/feedback.js";
import { choice, endField, endIn, field, fieldset, groupsField, groupsIn, input } from "../ui/forms.js";
import { listing } from "../ui/listing.js";

const SCOPES = {
  identify: "Recognise palms. Enough for a door or a kiosk.",
  explain: "See scores, candidates and reasons.",
  enroll: "Enrol people.",
  read: "See people and the model.",
  manage: "Change and erase people, and train.",
  events: "Follow the feed of events.",
  monitor: "Read the metrics.",
  admin: "Everything, with no rate limit.",
};

export function keys({ signal }) {
  const messages = outlet();

  async function create(values) {
    const scopes = values.getAll("scope");
    if (!scopes.length) throw new Error("Choose at least one scope.");
    const json = {
      name: values.get("name").trim(),
      scopes,
      groups: groupsIn(values),
      expires_at: endIn(values),
    };
    // Shown from here, so that the secret is not lost if the form was closed while the server made it.
    showSecret(await call("POST", "keys", { json }));
    list.reload();
  }

  const scope = ([name, meaning]) =>
    choice("checkbox", [name, " ", el("span", { class: "hint" }, meaning)], {
      name: "scope",
      value: name,
      checked: name === "identify",
    });

  const ask = () =>
    formDialog(
      "New key",
      "Create key",
      create,
      field("Name", input("name", { required: true, placeholder: "front-door" })),
      fieldset("Scopes", Object.entries(SCOPES).map(scope)),
      groupsField([], "The key then knows only their members."),
      endField(),
    );

  async function revoke({ id, name }) {
    const consequence =
      name === session.caller.name
        ? "You are signed in with it, and will be signed out."
        : "Whatever uses this key is locked out at once.";
    if (!(await confirmed(["Revoke ", named(name), "?"], consequence, "Revoke"))) return;
    await call("DELETE", `keys/${id}`);
    toast("Revoked ", named(name), ".");
    await list.reload();
  }

  const layout = {
    Name: ({ name }) => el("strong", {}, named(name)),
    Scopes: ({ scopes }) => scopes.map((name) => badge(name)),
    Groups: ({ groups }) => (groups.length ? groups.map((name) => badge(name)) : "Everybody"),
    Expires: ({ expires_at }) => (isPast(expires_at) ? badge("Expired", "warn") : ending(expires_at)),
    Created: ({ created_at }) => when(created_at),
    Actions: (key) => action("Revoke", messages, () => revoke(key), { "aria-label": `Revoke ${key.name}` }),
  };
  const list = listing("keys", layout, { empty: "No keys yet.", signal });
  const top = el(
    "div",
    { class: "row spread" },
    hint("Give each device and each operator a key of their own, with as few scopes as will do."),
    button("New key", ask, { class: "primary" }),
  );
  return card(null, top, messages.node, list.node);
}

function showSecret({ name, key }) {
  const secret = input("secret", { readonly: true, value: key, class: "secret" });
  const status = el("span", { class: "hint", role: "status" });

  // `navigator.clipboard` is missing on plain HTTP, which is how many sites reach their console.
  function copy({ currentTarget }) {
    secret.select();
    fill(status, document.execCommand("copy") ? "Copied" : "Copy it by hand");
    currentTarget.focus();
  }

  dialog(["The key for ", named(name)], (close) => [
    el("p", {}, "Copy it now. It is not shown again."),
    field("Key", secret),
    buttons(status, button("Copy", copy, { class: "primary", autofocus: true }), cancel(close, "Done")),
  ]);
}
