// Adding and changing a resource, so that no save undoes a colleague's and Cancel leaves nothing behind.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { json } from "../lib/format.js";
import { changes, merge } from "../lib/merge.js";
import { askFirst, formDialog } from "./forms.js";
import { badge, code, toast, toastSaved } from "./parts.js";

/** @import { Body } from "../lib/merge.js" */

/**
 * Saves `mine` if the resource is still `old`. If not, it shows what has changed, and offers to save on top of that.
 * @template {object} T
 * @param {View} view @param {string[]} path
 * @param {{old: T, base?: Body, mine: Body, requestOf: (resource: T) => Body | Promise<Body>, method?: "PUT" | "PATCH",
 *   shown?: (field: string, theirs: T) => Promise<string>, merging?: () => void, signal?: AbortSignal}} edit
 *   `requestOf` gives what an untouched form would send, and `shown` the text of a field whose value says too little.
 *   `base` is what the edits started from, if that is not `old`. `merging` is told when they go on top of another's.
 * @returns {Promise<T & {warnings?: string[]}>}
 */
export async function saveEdits(view, path, { old, base, mine, requestOf, method = "PUT", shown, merging, signal }) {
  base ??= await requestOf(old);
  for (let [latest, theirs, body] = [old, base, mine]; ; ) {
    try {
      const unchanged = await view.api.basedOn(path, latest);
      signal?.throwIfAborted();
      return await view.api.send(method, path, method === "PATCH" ? changes(theirs, body) : body, unchanged);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 412)) throw error;
    }
    latest = await view.api.until(signal).get(path);
    theirs = await requestOf(latest);
    const { merged, changed } = merge(base, mine, theirs);
    const rows = changed.map(async ({ field, value, isReplaced }) => {
      const text = value == null ? "(none)" : shown ? await shown(field, latest) : value;
      const fate = isReplaced ? badge("yours replaces it", "warn") : badge("kept", "good");
      const head = h("div", "toolbar", h("code", "grow", field), fate);
      return h("div", "field", head, code(typeof text === "string" ? text : json(text)));
    });
    const what = rows.length ? "They changed:" : "They changed a secret, or something else that this form keeps.";
    await askFirst(
      { title: "Someone else has saved this", submit: "Save my edits on top", dismiss: "Back to my edits" },
      h("p", {}, `Nothing of yours is saved yet, and your edits are still in the form. ${what}`),
      await Promise.all(rows),
    );
    merging?.();
    body = merged;
  }
}

/**
 * Takes back an addition whose dialog was cancelled. Dropping the request would not do: a function on AWS runs on.
 * @param {View} view @param {string[]} path @param {object} added
 */
export async function takeBack(view, path, added) {
  await view.api.change("DELETE", path, added);
  toast(`Cancelled: ${path.at(-1)} was not kept.`);
}

/**
 * The dialog that adds a resource to `list`, or edits `old`.
 * @template {{name: string} | {id: string}} T
 * @param {View} view @param {string[]} list
 * @param {{adding: string, old: T | undefined, fieldsOf: (resource?: T) => Field<Body | Promise<Body>> & {check?: () => void},
 *   section?: string, done?: (saved: T) => unknown}} options
 *   `check` throws what the user must correct. `section` has a page for each one, where an addition leads.
 */
export function editDialog(view, list, { adding, old, fieldsOf, section, done }) {
  const nameOf = (/** @type {T} */ it) => ("name" in it ? it.name : it.id);
  const fields = fieldsOf(old);
  /** @param {AbortSignal} signal @returns {Promise<T & {warnings?: string[]}>} */
  const action = async (signal) => {
    fields.check?.();
    const mine = await fields.value();
    signal.throwIfAborted();
    if (!old) return view.api.send("POST", list, mine);
    return saveEdits(view, [...list, nameOf(old)], { old, mine, requestOf: (it) => fieldsOf(it).value(), signal });
  };
  formDialog(
    {
      title: old ? `Edit ${nameOf(old)}` : adding,
      submit: old ? "Save" : "Add",
      action,
      done: async (saved) => {
        toastSaved(`Saved ${nameOf(saved)}.`, saved);
        await (section && !old ? view.go([section, nameOf(saved)]) : view.reload());
        await done?.(saved);
      },
      undo: (saved) => (old ? savedAnyway(view, nameOf(saved)) : takeBack(view, [...list, nameOf(saved)], saved)),
    },
    fields.node,
  );
}

/** @param {View} view @param {string} name */
export function savedAnyway(view, name) {
  toast(`Too late to cancel: ${name} had been sent, and is saved.`, "warn");
  return view.reload();
}
