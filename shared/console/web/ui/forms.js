// Forms and dialogs. A refusal is shown in place, and what was typed stays.

import { fill, h } from "../lib/dom.js";
import { messageOf } from "../lib/format.js";
import { button, notice, toast } from "./parts.js";

/**
 * @param {{submit: string, kind?: string, beside?: Child, action: () => unknown}} options
 * @param {...Child} body
 */
export function form({ submit, kind = "primary", beside, action }, ...body) {
  const refusal = h("div", { role: "alert", class: "refusal" });
  const send = h("button", { type: "submit", class: `button ${kind}` }, submit);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (send.ariaBusy) return;
    send.ariaBusy = "true";
    fill(refusal);
    try {
      await action();
    } catch (error) {
      if (node.isConnected) fill(refusal, notice("bad", messageOf(error)));
      else toast(messageOf(error), "bad");
    }
    send.ariaBusy = null;
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    node.requestSubmit();
  };
  const node = h(
    "form",
    { onsubmit, onkeydown },
    h("div", "stack", body),
    h("footer", {}, refusal, h("div", "actions", beside, send)),
  );
  return node;
}

/** @param {string} title @param {...Child} body */
export function dialog(title, ...body) {
  const close = button("", () => node.close(), { kind: "quiet", icon: "close", name: "Close" });
  const node = h("dialog", { "aria-label": title }, h("header", {}, h("h2", "grow", title), close), body);
  node.addEventListener("close", () => node.remove());
  document.body.append(node);
  node.showModal();
  /** @type {HTMLElement | null} */
  const first = node.querySelector(
    "input:read-write, input:checked, input[type=file], select:enabled, textarea, footer button",
  );
  first?.focus();
  return node;
}

/**
 * Closes once `action` has succeeded.
 * @param {{title: string, submit: string, dismiss?: string, kind?: string, action: () => unknown}} options
 * @param {...Child} body
 */
export function formDialog({ title, action, dismiss = "Cancel", ...look }, ...body) {
  const act = async () => {
    await action();
    node.close();
  };
  const node = dialog(title, form({ ...look, action: act, beside: button(dismiss, () => node.close()) }, body));
}

/**
 * @param {View} view @param {string[]} path The resource, whose last segment is its name.
 * @param {string} consequence @param {() => unknown} [then]
 */
export function confirmDelete(view, path, consequence, then = view.reload) {
  const action = async () => {
    await view.api.send("DELETE", path);
    toast(`Deleted ${path.at(-1)}.`);
    await then();
  };
  formDialog({ title: `Delete ${path.at(-1)}?`, submit: "Delete", kind: "danger", action }, h("p", {}, consequence));
}

/** Makes leaving the page ask first, once `node` has been edited. @param {View} view @param {HTMLElement} node */
export function guarded(view, node) {
  node.addEventListener("input", ({ target }) => {
    view.unsaved ||= !(target instanceof HTMLInputElement && target.type === "search");
  });
  return node;
}
