// The pieces that every page is built from.

import { fill, h } from "../lib/dom.js";
import { count, fromNow, json, messageOf, words } from "../lib/format.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */

const TOAST_MILLISECONDS = 6000;
const ROWS_SHOWN = 200;
const TONES = new Map(
  Object.entries({
    good: ["succeeded", "approved", "answered", "started", "delivered", "enabled", "same"],
    bad: ["failed", "denied", "refused", "changed"],
    warn: ["waiting", "pending", "wording"],
    live: ["running"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

/**
 * @param {{title: string, about?: Child, beside?: Child, back?: [string, string], actions?: Child}} head
 * @param {...Child} body
 */
export function page({ title, about, beside, back, actions }, ...body) {
  const crumb = back && [
    h("a", { class: "crumb", href: back[1] }, back[0]),
    h("span", { class: "crumb", "aria-hidden": "true" }, "/"),
  ];
  const heading = h(
    "div",
    "grow",
    h("div", "title", crumb, h("h1", { tabindex: -1 }, title), beside),
    about && h("p", "muted", about),
  );
  return h("div", "page", h("header", "page-head", heading, h("div", "actions", actions)), body);
}

/** @param {Child} title @param {Child} actions @param {...Child} body */
export const card = (title, actions, ...body) =>
  h("section", "card", title && h("header", {}, h("h2", "grow", title), h("div", "actions", actions)), body);

/**
 * A button that ignores presses while its action runs, and reports the action's failure.
 * @param {string} label @param {() => unknown} action
 * @param {{kind?: string, icon?: IconName, name?: string}} [look] `name` is for screen readers, where the label repeats.
 */
export function button(label, action, look = {}) {
  const onclick = async () => {
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (node.isConnected) toast(messageOf(error), "bad");
    }
    node.ariaBusy = null;
  };
  const attributes = {
    type: "button",
    class: `button ${look.kind ?? ""}`,
    "aria-label": look.name,
    title: !label && look.name,
    onclick,
  };
  const node = h("button", attributes, look.icon && icon(look.icon), label);
  return node;
}

/** @param {string} label @param {() => unknown} action */
export const addButton = (label, action) => button(label, action, { kind: "primary", icon: "plus" });

/** @param {string} label @param {string} subject @param {() => unknown} action */
export const rowButton = (label, subject, action) =>
  button(label, action, { kind: "quiet", name: `${label} ${subject}` });

/** @param {string} href @param {...Child} label */
export const link = (href, ...label) => h("a", { href }, label);

/** A link that takes the clicks of its whole table row. @param {string} href @param {...Child} label */
export const rowLink = (href, ...label) => h("a", { href, class: "row-link" }, label);

/** @param {string} state */
export const toneOf = (state) => TONES.get(state) ?? "plain";

/** @param {string} state @param {string} [tone] */
export const badge = (state, tone = toneOf(state)) => h("span", `badge ${tone}`, words(state));

/** @param {Child} text */
export const tag = (text) => h("span", "tag", text);

/** @param {Child} text */
export const muted = (text) => h("span", "muted", text);

/** One line, cut to fit. @param {string} text */
export const clipped = (text) => h("span", "clip", text.slice(0, 400));

/** @param {string} text */
export const prose = (text) => h("div", { class: "prose", dir: "auto" }, text);

/** @param {string} text */
export const code = (text) => h("pre", { class: "code", tabindex: 0 }, text);

/** @param {unknown} value */
export const jsonBlock = (value) => code(json(value));

/** @param {string} at */
export const time = (at) => h("time", { datetime: at, title: new Date(at).toLocaleString() }, fromNow(at));

/** @param {string} at */
export const exactTime = (at) => h("time", { datetime: at }, new Date(at).toLocaleString());

/** @param {string} tone @param {...Child} text */
export const notice = (tone, ...text) => h("div", `notice ${tone}`, icon("warning"), h("div", "grow", text));

/** @param {IconName} picture @param {string} title @param {Child} next What to do about it. @param {Child} [action] */
export const empty = (picture, title, next, action) =>
  h("div", "card empty", icon(picture), h("h2", {}, title), h("p", "muted", next), action);

/** Pairs with no value are left out. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    "facts",
    pairs.map(([name, value]) => (value || value === 0) && [h("dt", {}, name), h("dd", {}, value)]),
  );

/** @param {[string, Child, Child?][]} figures Each is a name, a value and a note. */
export const stats = (figures) =>
  h(
    "dl",
    "card stats",
    figures.map(([name, value, note]) => h("div", {}, h("dt", {}, name), h("dd", {}, value, h("small", {}, note)))),
  );

/** @template T @param {Column<T>[]} columns @param {T[]} rows */
export function table(columns, rows) {
  const head = columns.map(({ title, class: look }) =>
    h("th", { scope: "col", class: look }, look === "buttons" ? h("span", "unseen", title) : title),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map((column) => h("td", { class: column.class }, column.cell(row))),
    ),
  );
  return h("div", "table", h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * A list that stays quick at any length: it draws the first rows, and a filter finds the others.
 * @template {{name: string, description?: string}} T
 * @param {string} what @param {T[]} rows @param {(rows: T[]) => Child} draw
 * @param {{isKept?: boolean, text?: string}} [options] A kept filter is in the history's entry, where Back and a reload find it.
 */
export function filtered(what, rows, draw, { isKept = true, text } = {}) {
  const hasFilter = rows.length > 8;
  const list = h("div");
  const show = () => {
    const wanted = input.value.trim().toLowerCase();
    const found = rows.filter((row) => `${row.name} ${row.description ?? ""}`.toLowerCase().includes(wanted));
    const rest = found.length - ROWS_SHOWN;
    fill(list, found.length ? draw(found.slice(0, ROWS_SHOWN)) : h("p", "pad muted", `No ${what} match.`));
    if (rest > 0) list.append(h("p", "pad muted", `${count(rest)} more. Use the filter to find them.`));
  };
  const input = h("input", {
    type: "search",
    placeholder: `Filter ${what}`,
    "aria-label": `Filter ${what}`,
    value: hasFilter && (isKept ? history.state?.[what] : text),
    oninput: () => {
      if (isKept) history.replaceState({ ...history.state, [what]: input.value }, "");
      show();
    },
  });
  show();
  return h("div", "filtered", hasFilter && h("div", "filter", input), list);
}

/** @param {string} label @param {[string, string, boolean?][]} links Each is a title, an address, and whether it is open. */
export const tabs = (label, links) =>
  h(
    "nav",
    { class: "tabs", "aria-label": label },
    links.map(([title, href, isOpen]) => h("a", { href, "aria-current": isOpen && "page" }, title)),
  );

/** Links with commas between them. @param {View} view @param {string} section @param {string[]} names */
export const linksTo = (view, section, names) =>
  names.map((name, index) => [index > 0 && ", ", link(view.href([section, name]), name)]);

/** A disclosure whose body is made when it is first opened. @param {string} look @param {Child} summary @param {() => Child} body */
export function fold(look, summary, body) {
  const node = h("details", look, h("summary", {}, summary));
  node.addEventListener("toggle", () => node.append(h("div", "fold-body", body())), { once: true });
  return node;
}

/** @param {string} text */
export function copyable(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return h("div", "copyable", h("code", "grow", text), isSecureContext && button("Copy", copy));
}

export const toasts = h("div", { class: "toasts", role: "status" });

/** A failure or warning stays until it is dismissed. @param {string} text @param {string} [tone] */
export function toast(text, tone) {
  const dismiss = button("", () => node.remove(), { kind: "quiet", icon: "close", name: "Dismiss" });
  const node = h("div", `toast ${tone ?? ""}`, h("span", "grow", text), dismiss);
  toasts.append(node);
  if (!tone) setTimeout(() => node.remove(), TOAST_MILLISECONDS);
}

/** @param {string} done @param {{warnings?: string[] | null}} reply */
export function toastSaved(done, { warnings }) {
  toast([done, ...(warnings ?? [])].join("\n"), warnings?.length ? "warn" : undefined);
}

/** A part of a long form, with its explanation beside it. @param {string} title @param {string} about @param {...Child} fields */
export const group = (title, about, ...fields) =>
  h("section", "group", h("div", {}, h("h2", {}, title), h("p", "muted", about)), h("div", "stack", fields));
