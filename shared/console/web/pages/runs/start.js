// The dialog that starts a run.

import { h } from "../../lib/dom.js";
import { fileField, selectField, textField } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { attach } from "./files.js";

/**
 * Starts runs so that sending the same request again, after an answer that was lost, gives the same run.
 * @param {View} view @returns {(request: object) => Promise<void>}
 */
export function starter(view) {
  let [sent, key] = ["", ""];
  return async (request) => {
    if (JSON.stringify(request) !== sent)
      [sent, key] = [JSON.stringify(request), crypto.getRandomValues(new Uint32Array(4)).join("-")];
    const run = await view.api.send("POST", ["runs"], { ...request, stream: true }, { "idempotency-key": key });
    view.go(["runs", run.id]);
  };
}

/** @param {View} view @param {{agent?: string, input?: string, user?: string | null}} initial */
export async function startRun(view, initial) {
  /** @type {Agent[]} */
  const agents = await view.api.all(["agents"]);
  const agent = selectField(
    "Agent",
    [...agents.map(({ name }) => name), ["hub", "hub: finds the right agent for the task"]],
    initial.agent,
  );
  const input = textField("Task", initial.input, { rows: 6, required: true, placeholder: "What should the agent do?" });
  const thread = textField("Thread", "", { hint: "Runs that share a thread's name continue one conversation." });
  const user = textField("User", initial.user, { hint: "Your own id for the person whom the run is for." });
  const files = fileField("Attachments", { multiple: true }, "Any files, of up to 32 MiB each.");
  const start = starter(view);
  const action = async () => {
    const attachments = await attach(view, files.value());
    await start({
      agent: agent.value(),
      input: input.value(),
      thread: thread.value() || undefined,
      user: user.value() || undefined,
      attachments,
    });
  };
  const more = h(
    "details",
    { class: "more", open: Boolean(initial.user) },
    h("summary", {}, "Thread, user and attachments"),
    h("div", "stack", thread.node, user.node, files.node),
  );
  formDialog({ title: "Start a run", submit: "Start", action }, agent.node, input.node, more);
}
