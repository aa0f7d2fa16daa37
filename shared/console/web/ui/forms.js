// Forms and dialogs. A refusal is shown in place, and what was typed stays.

import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bookmark } from "../lib/focus.js";
import { messageOf } from "../lib/format.js";
import { button, notice, toast } from "./parts.js";
import { tokenNotice } from "./token-notice.js";

/** Thrown by an action whose user thought better of it, which needs no message. */
export class Declined extends Error {}

/** @type {WeakSet<EventTarget>} */
const touched = new WeakSet();
addEventListener("input", ({ target }) => target && touched.add(target), { capture: true });

/** Whether removing `node` would lose something that the user entered. @param {Element} node */
export function holdsTyping(node) {
  const controls = [...node.querySelectorAll("input"), ...node.querySelectorAll("textarea")];
  return controls.some((control) => touched.has(control) && control.type !== "search" && control.value !== "");
}

/** For once it has all been saved. @param {Element} node */
export function forgetTyping(node) {
  for (const control of node.querySelectorAll("input, textarea")) touched.delete(control);
}

/**
 * Takes no edits during an action whose success takes the form away, and those edits with it.
 * @template T @param {HTMLFieldSetElement} fields @param {() => T} action
 */
export async function locking(fields, action) {
  const inUse = document.activeElement;
  /** @type {HTMLElement | null | undefined} */
  const submit = fields.form?.querySelector("[type=submit]");
  if (fields.contains(inUse)) submit?.focus({ preventScroll: true });
  fields.disabled = true;
  try {
    return await action();
  } finally {
    fields.disabled = false;
    if (document.activeElement === submit && inUse instanceof HTMLElement) inUse.focus({ preventScroll: true });
  }
}

/**
 * @param {{submit: string, kind?: string, beside?: Child, action: () => unknown}} options
 * @param {...Child} body
 */
export function form({ submit, kind = "primary", beside, action }, ...body) {
  const refusal = h("div", { role: "alert", class: "refusal" });
  // The second half of a double click was aimed at whatever stood here before.
  const onclick = (/** @type {MouseEvent} */ event) => event.detail > 1 && event.preventDefault();
  const send = h("button", { type: "submit", class: `button ${kind}`, onclick }, submit);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (send.ariaBusy) return;
    send.ariaBusy = "true";
    fill(refusal);
    try {
      await action();
    } catch (error) {
      if (error instanceof Declined) fill(refusal);
      else if (error instanceof ApiError && error.status === 401) fill(refusal, tokenNotice("notice"));
      else if (node.isConnected) fill(refusal, notice("bad", messageOf(error)));
      else toast(messageOf(error), "bad");
    }
    send.ariaBusy = null;
  };
  /** @param {KeyboardEvent & {target: Element}} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter") return;
    const isChord = event.ctrlKey || event.metaKey;
    // Browsers would submit from a filter or a checkbox, where the user is still choosing.
    if (isChord || event.target.matches("[type=search], [type=checkbox]")) event.preventDefault();
    if (isChord) node.requestSubmit();
  };
  const node = h(
    "form",
    { onsubmit, onkeydown },
    h("div", "stack", body),
    h("footer", {}, refusal, h("div", "actions", beside, send)),
  );
  // The browser cannot point at a wrong value that is folded away.
  const unfold = (/** @type {Event} */ { target }) =>
    target instanceof Element && target.closest("details")?.toggleAttribute("open", true);
  node.addEventListener("invalid", unfold, { capture: true });
  return node;
}

/** Escape and the close button ask before they discard what was typed. @param {string} title @param {...Child} body */
export function dialog(title, ...body) {
  const successor = successorOf(document.activeElement);
  /** @param {Event} [event] */
  const leave = (event) => {
    event?.preventDefault();
    if (!holdsTyping(node) || confirm("Close this and lose what you entered?")) node.close();
  };
  const close = button("", leave, { kind: "quiet", icon: "close", name: "Close" });
  // Browsers let `cancel` be refused only once in a row, so the key itself is taken too.
  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
    event.key === "Escape" && !event.isComposing && leave(event);
  const oncancel = (/** @type {Event} */ event) => event.target === node && event.cancelable && leave(event);
  const node = h(
    "dialog",
    { "aria-label": title, onkeydown, oncancel },
    h("header", {}, h("h2", "grow", title), close),
    body,
  );
  node.addEventListener("close", () => {
    node.remove();
    if (document.activeElement === document.body) successor()?.focus({ preventScroll: true });
  });
  successors.set(node, successor);
  document.body.append(node);
  node.showModal();
  /** @type {HTMLElement | null} */
  const first = node.querySelector(
    "input:read-write, input:checked, input[type=file], select:enabled, textarea, footer button",
  );
  first?.focus();
  return node;
}

/** @type {WeakMap<Element, () => HTMLElement | null>} */
const successors = new WeakMap();

/**
 * Gives what finds the keyboard's place after a dialog, for when `opener` has gone by then.
 * @param {Element | null} opener @returns {() => HTMLElement | null}
 */
function successorOf(opener) {
  const outer = opener?.closest("dialog");
  const mark = bookmark(document.body);
  // A card that has lost its buttons comes before another card's button of the same name.
  /** @type {HTMLElement | null | undefined} */
  const card = opener?.closest("[tabindex]");
  const find = () => (card?.isConnected ? card : (mark?.twinIn(document.body) ?? document.querySelector("h1")));
  return (outer && successors.get(outer)) ?? find;
}

/**
 * Closes once `action` has succeeded. Closing it sooner aborts the signal that `action` is given, and skips `done`,
 * so whatever leaves or redraws the page belongs there. A write that had already been sent goes to `undo` instead.
 * @template T
 * @param {{title: string, submit: string, dismiss?: string, kind?: string, action: (signal: AbortSignal) => T,
 *   done?: (result: Awaited<T>) => unknown, undo?: (result: Awaited<T>) => unknown}} options
 * @param {...Child} body
 */
export function formDialog({ title, action, done, undo, dismiss = "Cancel", ...look }, ...body) {
  const open = new AbortController();
  const act = async () => {
    /** @type {Awaited<T>} */
    let result;
    try {
      result = await action(open.signal);
    } catch (error) {
      const mayHaveHappened = error instanceof ApiError && error.status === 0;
      throw node.open || mayHaveHappened ? error : new Declined();
    }
    if (!node.open) return undo ? undo(result) : done && toast(`Too late to cancel: ${title}`, "warn");
    await done?.(result);
    node.close();
  };
  const fields = h("fieldset", "stack", body);
  const beside = button(dismiss, () => node.close());
  const node = dialog(title, form({ ...look, action: () => locking(fields, act), beside }, fields));
  node.addEventListener("close", () => open.abort());
  return node;
}

/**
 * For the middle of an action: resolves if the user agrees, and otherwise ends the action with its form as it was.
 * @param {{title: string, submit: string, dismiss?: string}} question @param {...Child} body
 */
export function askFirst(question, ...body) {
  return new Promise((resolve, reject) => {
    const node = formDialog({ dismiss: "Go back", kind: "danger", ...question, action: () => resolve(null) }, body);
    node.addEventListener("close", () => reject(new Declined()));
  });
}

/**
 * @param {View} view @param {string[]} path The resource, whose last segment is its name.
 * @param {Child} consequence @param {() => unknown} [then]
 */
export function confirmDelete(view, path, consequence, then = view.reload) {
  const action = async () => {
    await view.api.send("DELETE", path);
    toast(`Deleted ${path.at(-1)}.`);
  };
  formDialog(
    { title: `Delete ${path.at(-1)}?`, submit: "Delete", kind: "danger", action, done: then, undo: view.reload },
    typeof consequence === "string" ? h("p", {}, consequence) : consequence,
  );
}

/**
 * Makes leaving the page ask first once `fields` have been edited, and takes no edits while the next page loads.
 * @param {View} view @param {HTMLFieldSetElement} fields @param {() => void} [edited]
 */
export function guarded(view, fields, edited) {
  fields.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLInputElement && target.type === "search") return;
    view.unsaved = true;
    edited?.();
  });
  view.signal.addEventListener("abort", () => (fields.disabled = true));
  return fields;
}
