// Cancelling and retrying a run.

import { ApiError } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { once } from "../../lib/once.js";
import { formDialog } from "../../ui/forms.js";
import { button, clipped, toast } from "../../ui/parts.js";

/** @param {View} view @param {Run} run @param {() => void} changed */
export function confirmCancel(view, run, changed) {
  const isQueued = run.status === "queued";
  formDialog(
    {
      title: "Cancel this run?",
      submit: "Cancel run",
      dismiss: isQueued ? "Keep it" : "Keep running",
      kind: "danger",
      action: () => view.api.send("POST", ["runs", run.id, "cancel"]).then(changed),
    },
    h("div", {}, h("strong", {}, run.agent), clipped(run.input)),
    h(
      "p",
      {},
      isQueued
        ? "It leaves the queue. If it has begun by now, it is stopped."
        : "It and its delegates stop within seconds. Model calls are cut off, but a tool call may still take effect.",
    ),
  );
}

/** For a run whose dialog was closed while it was being started. @param {View} view */
export const withdraw = (view) => async (/** @type {Run} */ run) => {
  const outcome = await view.api.send("POST", ["runs", run.id, "cancel"]).catch(() => undefined);
  toast(
    `The run had already started, and ${outcome?.status === "cancelled" ? "is now" : "could not be"} cancelled.`,
    "warn",
  );
};

/** Who cancelled it, for after the word "Cancelled". @param {Partial<Run>} run */
export const cancelledBy = (run) => (run.cancelled_by ? ` by ${run.cancelled_by}` : "");

/**
 * A run has one retry, so this is a link once there is one.
 * @param {View} view @param {Run} run @param {(retry: Run) => void} retried
 * @returns {Child}
 */
export function retryControl(view, run, retried) {
  /** @param {string} id */
  const linkTo = (id) => h("a", { class: "button", href: view.href(["runs", id]) }, "Open its retry");
  if (run.retried_by) return linkTo(run.retried_by);
  if (run.status !== "failed" || run.parent || run.is_trial || !view.can("runner")) return null;
  const send = once(view.api);
  const retry = async () => {
    try {
      retried(await send(["runs", run.id, "retry"], {}));
    } catch (error) {
      const isConflict = error instanceof ApiError && error.status === 409;
      const successor = isConflict && (await view.api.get(["runs", run.id])).retried_by;
      if (!successor) throw error;
      const link = linkTo(successor);
      node.replaceWith(link);
      link.focus();
      toast("This run has already been retried.");
    }
  };
  const node = button("Retry", retry, { kind: "primary", icon: "retry" });
  return node;
}
