// Building blocks. Strings only ever become text nodes, so nothing that a user typed is read as markup.

const flatten = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(node, ...children) {
  node.replaceChildren(...flatten(children));
  return node;
}

export const card = (title, ...children) =>
  el("section", { class: "card" }, title && el("h2", {}, title), children);

export const field = (label, control) => el("label", { class: "field" }, el("span", {}, label), control);

export const checkbox = (label, attributes) =>
  el("label", { class: "check" }, el("input", { type: "checkbox", ...attributes }), el("span", {}, label));

export const select = (name, options) =>
  el(
    "select",
    { name },
    Object.entries(options).map(([value, label]) => el("option", { value }, label)),
  );

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);

export const submit = (label) => el("button", { class: "primary" }, label);

export const hint = (...children) => el("p", { class: "hint" }, children);

export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);

export const notice = (tone, ...children) => el("div", { class: `notice ${tone}` }, children);

export const facts = (pairs) =>
  el(
    "dl",
    {},
    Object.entries(pairs).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const when = (time) =>
  el(
    "time",
    { datetime: time },
    new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }),
  );

/** `columns` maps each heading to a function from an item to its cell. Phones show a row as a card. */
export function table(columns, items) {
  const entries = Object.entries(columns);
  const row = (item) =>
    el(
      "tr",
      {},
      entries.map(([name, cell]) => el("td", { "data-label": name }, cell(item))),
    );
  return el(
    "table",
    {},
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        entries.map(([name]) => el("th", { scope: "col" }, name)),
      ),
    ),
    el("tbody", {}, items.map(row)),
  );
}

/** A place for messages, which screen readers announce. `run` shows there why a task failed. */
export function outlet() {
  const node = el("div", { "aria-live": "polite", class: "outlet" });
  async function run(task) {
    fill(node);
    try {
      await task();
    } catch (error) {
      if (error.name !== "AbortError") fill(node, notice("bad", error.message));
    }
  }
  return { node, run, show: (...children) => fill(node, children) };
}

/** A form that hands its values to `task`, one submission at a time. */
export function form(messages, task, ...children) {
  async function onsubmit(event) {
    event.preventDefault();
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    await messages.run(() => task(new FormData(node)));
    node.ariaBusy = null;
  }
  const node = el("form", { onsubmit }, children);
  return node;
}

/** Ask before something that cannot be undone. The focus starts on Cancel. */
export function confirmed(question, consequence, verb) {
  return new Promise((resolve) => {
    const onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    const dialog = el(
      "dialog",
      { onclose, "aria-label": question },
      el("h2", {}, question),
      el("p", {}, consequence),
      el(
        "div",
        { class: "row end" },
        button("Cancel", () => dialog.close()),
        button(verb, () => dialog.close("yes"), { class: "danger" }),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
