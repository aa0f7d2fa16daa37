// The dialog that starts a trial of a run, from before one of its steps.

import { ApiError } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { once } from "../../lib/once.js";
import { across, selectField, shownWhen, textField, wholeField } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { definitionOf } from "../agents/definition.js";
import { withdraw } from "./actions.js";

const EDITED = "edited";

/** @param {View} view @param {Run} run */
export const canFork = (view, run) => view.can("runner") && !run.is_trial;

/** @param {View} view @param {Run} run @param {number} [from] */
export async function forkRun(view, run, from = 1) {
  /** @type {[Agent, Agent | undefined]} */
  const [used, current] = await Promise.all([
    view.api.get(["runs", run.id, "definition"]),
    run.agent === "hub" ? undefined : view.api.get(["agents", run.agent]).catch(unlessGone),
  ]);
  // A run that did not succeed may have ended within a step that it does not count.
  const last = Math.max(1, run.steps + Number(run.status !== "succeeded"));
  const step = wholeField("From step", from, {
    required: true,
    min: 1,
    max: last,
    hint: "The steps before it are kept.",
  });

  /** @type {[string, string][]} */
  const versions = [["", `Version ${run.agent_version}, as it ran`]];
  if (current && current.version !== run.agent_version) {
    versions.push([String(current.version), `Version ${current.version}, as it is now`]);
  }
  if (current && view.can("editor")) versions.push([EDITED, "With other instructions"]);
  const version = selectField("Agent", versions, "");
  const instructions = textField("Instructions", used.instructions, {
    rows: 8,
    hint: "They are tried, and not saved.",
  });
  const message = textField("Message", "", { rows: 2, hint: "Optional. The model reads it at that step." });
  const onMiss = selectField("At a call that the original did not make", [
    ["stop", "Stop the trial"],
    ["error", "Tell the model that it failed, and go on"],
  ]);

  const send = once(view.api);
  const action = () => {
    const isEdited = version.value() === EDITED;
    return send(["runs", run.id, "fork"], {
      step: step.value(),
      agent_version: Number(version.value()) || undefined,
      definition: isEdited ? { ...definitionOf(used), instructions: instructions.value() } : undefined,
      message: message.value().trim() ? message.value() : undefined,
      on_miss: onMiss.value(),
    });
  };
  formDialog(
    {
      title: "Fork this run",
      submit: "Start trial",
      action,
      done: ({ id }) => view.go(["runs", id]),
      undo: withdraw(view),
    },
    h("p", "muted", "A trial calls no outside tool: it gets the original's results. New model calls are charged."),
    across(step, version),
    shownWhen(version, (value) => value === EDITED, instructions.node),
    message.node,
    onMiss.node,
  );
}

/** @param {unknown} error */
export function unlessGone(error) {
  if (!(error instanceof ApiError && error.status === 404)) throw error;
  return undefined;
}
