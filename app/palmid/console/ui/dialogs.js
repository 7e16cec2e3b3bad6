// Modal dialogs. None outlives the page that opened it.

import { button, el } from "./dom.js";
import { form, submit } from "./forms.js";

/** `content` gets a function that closes the dialog with an answer. Escape answers undefined. */
export function dialog(title, content) {
  return new Promise((resolve) => {
    let answer;
    const close = (value) => {
      answer = value;
      node.close();
    };
    const onclose = () => {
      node.remove();
      // The button that opened it may have been redrawn since.
      if (document.activeElement === document.body)
        document.querySelector("main").focus({ preventScroll: true });
      resolve(answer);
    };
    const heading = el("h2", {}, title);
    const node = el("dialog", { onclose, "aria-label": heading.textContent }, heading, content(close));
    const words = node.querySelector(":scope > p");
    if (words) node.ariaDescription = words.textContent;
    document.body.append(node);
    node.showModal();
  });
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((node) => node.close());

export const buttons = (...children) => el("div", { class: "row end" }, children);

export const cancel = (close, label = "Cancel") => button(label, () => close());

/** Ask before something that is hard to undo. The focus starts on Cancel. */
export const confirmed = (question, consequence, verb, tone = "danger") =>
  dialog(question, (close) => [
    el("p", {}, consequence),
    buttons(
      cancel(close),
      button(verb, () => close(true), { class: tone }),
    ),
  ]);

/** A form that stays open until `task` succeeds, and then resolves to the task's result. */
export const formDialog = (title, verb, task, ...children) =>
  dialog(title, (close) =>
    form(async (values) => close(await task(values)), children, buttons(cancel(close), submit(verb))),
  );
