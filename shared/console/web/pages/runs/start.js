// The dialogs that start a run, afresh or as an earlier one was started.

import { h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { once } from "../../lib/once.js";
import { checkField, fileField, selectField, textField } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { withdraw } from "./actions.js";
import { attach, attachAgain, nameOf } from "./files.js";

/** Never picks another agent than the one that was asked for. @param {View} view @param {string} [chosen] */
export async function agentField(view, chosen) {
  /** @type {Agent[]} */
  const agents = await view.api.all(["agents"]);
  /** @type {[string, string][]} */
  const options = agents.map(({ name }) => [name, name]);
  options.push(["hub", "hub: finds the right agent for the task"]);
  const known = options.find(([name]) => name.toLowerCase() === chosen?.toLowerCase())?.[0];
  if (chosen && !known) options.unshift([chosen, `${chosen} (no longer exists)`]);
  return selectField("Agent", options, known ?? chosen);
}

/**
 * @param {View} view
 * @param {Partial<Pick<Run, "agent" | "input" | "thread" | "user">>} initial
 * @param {Run & Schemas["Beginning"]} [earlier] The run that it repeats.
 */
export async function startRun(view, initial, earlier) {
  const agent = await agentField(view, initial.agent);
  const input = textField("Task", initial.input, { rows: 6, required: true, placeholder: "What should the agent do?" });
  const thread = textField("Thread", initial.thread, {
    hint: "Runs that share a thread's name continue one conversation.",
  });
  const user = textField("User", initial.user, { hint: "Your own id for the person whom the run is for." });
  const files = fileField("Attachments", { multiple: true }, "Up to 20 files of any kind, of 32 MiB each.");
  const kept = (earlier?.attachments ?? []).map((file) => ({ file, box: checkField(`Attach ${nameOf(file)}`, true) }));
  const parts = earlier ? carriedOver(earlier) : [];
  const same = checkField(`With the same ${new Intl.ListFormat("en").format(parts)}`, parts.length > 0);
  const send = once(view.api);
  /** @param {AbortSignal} signal */
  const action = async (signal) => {
    const like = same.value() ? earlier : undefined;
    if (like && user.value() !== (like.user ?? "")) {
      throw new Error(
        "The earlier run was for another user. Clear “With the same…”, so that nothing of theirs is sent.",
      );
    }
    const isInItsThread = thread.value() === like?.thread && agent.value().toLowerCase() === like.agent.toLowerCase();
    const again = kept.filter(({ box }) => box.value()).map(({ file }) => file);
    const attachments = [
      ...(await attachAgain(view, earlier?.id ?? "", again)),
      ...(await attach(view, files.value())),
    ];
    signal.throwIfAborted();
    return send(like ? ["runs", like.id, "rerun"] : ["runs"], {
      agent: agent.value(),
      input: input.value(),
      thread: thread.value() || undefined,
      user: user.value() || undefined,
      attachments,
      // Its thread has the history already.
      history: isInItsThread ? undefined : like?.history,
      tools: like?.tools,
      metadata: like?.metadata,
      stream: true,
    });
  };
  /** @param {Run} run */
  const done = (run) => {
    // What was typed on the page is this very task.
    if (initial.input && !earlier) view.unsaved = false;
    view.go(["runs", run.id]);
  };
  const more = h(
    "details",
    { class: "more", open: Boolean(initial.user || initial.thread || kept.length) },
    h("summary", {}, "Thread, user and attachments"),
    h(
      "div",
      "stack",
      thread.node,
      user.node,
      kept.map(({ box }) => box.node),
      files.node,
    ),
  );
  const title = earlier ? "Run again" : "Start a run";
  formDialog(
    { title, submit: "Start", action, done, undo: withdraw(view) },
    agent.node,
    input.node,
    more,
    parts.length > 0 && same.node,
    earlier && h("small", {}, "It runs on the agent as it is now. A caller's credentials are not sent again."),
  );
}

/** @param {View} view @param {Run} run */
export const runAgain = async (view, run) =>
  startRun(view, run, { ...run, ...(await view.api.get(["runs", run.id, "start"])) });

/** @param {Run & Schemas["Beginning"]} earlier */
function carriedOver({ history, tools, metadata, system_messages, options }) {
  return [
    history.length && plural(history.length, "earlier message"),
    system_messages.length && plural(system_messages.length, "system message"),
    tools.length && plural(tools.length, "client tool"),
    Object.keys(metadata).length && "metadata",
    ...Object.keys(options),
  ].filter((part) => typeof part === "string");
}
