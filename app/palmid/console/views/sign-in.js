import { signIn } from "../api.js";
import { card, el, hint } from "../ui/dom.js";
import { notice } from "../ui/feedback.js";
import { field, form, input, submit } from "../ui/forms.js";

export function signInForm(reason, enter, signal) {
  const why = reason && el("div", { role: "alert" }, notice("bad", reason));

  async function send(values) {
    why?.remove();
    await signIn(values.get("key").trim(), signal);
    enter();
  }

  const key = input("key", { type: "password", required: true, autofocus: true });
  return el(
    "div",
    { class: "sign-in" },
    card(
      null,
      why,
      form(send, field("Key", key), submit("Sign in")),
      hint(
        "The server's first start prints where it saved the admin key. An admin can make you a key of your own.",
      ),
    ),
  );
}
