// One run, live: its figures, its timeline, its tree, and what a person can do to it.

import { fill, h, refill } from "../../lib/dom.js";
import { cost, count, elapsed, isLive, isWorking, tokens, unpriced } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { dialog, form, formDialog } from "../../ui/forms.js";
import { badge, button, card, code, facts, jsonBlock, link, notice, page, prose, stats, time } from "../../ui/parts.js";
import { definitionOf } from "../agents/definition.js";
import { outputs } from "./files.js";
import { follow } from "./follow.js";
import { starter, startRun } from "./start.js";
import { Timeline } from "./timeline.js";
import { tree } from "./tree.js";

/** A tool call's limit. So long after its run's end, one that was under way can still bring a result. */
const LATE_MILLISECONDS = 5 * 60_000;

/** @param {View} view */
export default async function runPage(view) {
  const path = ["runs", view.path[0]];
  /** @type {Run} */
  let run = await view.api.get(path);
  const [status, actions, figures] = [h("span", { role: "status" }), h("div", "actions"), h("div")];
  const [side, composer, unread] = [h("aside", "stack"), h("div", "composer"), h("div", "stack")];
  const changed = () => [wakeEvents, wakeRun, view.refreshShell].forEach((wake) => wake());
  const timeline = new Timeline(view, run, changed);
  const message = h("textarea", { rows: 1, required: true, "aria-label": "Message" });

  /** @param {Run[]} family */
  const show = (family) => {
    refill(status, badge(run.status));
    refill(figures, summary(run));
    refill(
      side,
      run.warnings.length > 0 && card("Warnings", null, h("div", "pad stack", run.warnings.map(prose))),
      run.files.length > 0 && card("Files", null, h("div", "pad stack", outputs(view, run))),
      family.length > 1 && card("Delegation", null, tree(view, family, run)),
      card("Details", null, details(view, run)),
      Object.keys(run.metadata).length > 0 && card("Metadata", null, metadata(run)),
    );
    refill(
      unread,
      run.unread_messages.map((text) => notice("warn", "The run ended before it read this message:", prose(text))),
      run.late_results.map(lateResult),
    );
    if (view.can("runner")) {
      /** @param {Wait["kind"]} kind @param {string} label @param {"approval" | "member" | "message"} icon */
      const shortcut = (kind, label, icon) => {
        const first = () => run.pending_waits.find((wait) => wait.kind === kind);
        return first() && button(label, () => timeline.showWait(first()?.id), { icon });
      };
      refill(
        actions,
        shortcut("question", "Go to question", "message"),
        shortcut("sign_in", "Go to sign-in", "member"),
        view.can("approver") && shortcut("approval", "Review call", "approval"),
        controls(view, run, changed),
      );
      message.placeholder = purposeOfMessage(run);
      if (composer.dataset.live !== String(isLive(run))) fill(composer, compose(view, run, message, changed));
      composer.dataset.live = String(isLive(run));
    }
    timeline.setStatus(run.status);
  };
  show([run]);

  const wakeRun = poll(view.signal, async () => {
    const before = run.status;
    /** @type {[Run, Run[]]} */
    const [latest, listed] = await Promise.all([view.api.get(path), view.api.all(["runs"], { root: run.root })]);
    run = latest;
    const family = [run, ...listed.filter(({ id }) => id !== run.id)];
    show(family);
    if (run.status !== before) changed();
    if (!family.some(isLive)) return mayHearMore(run) ? 5000 : null;
    return family.some(isWorking) ? 1000 : 5000;
  });
  const wakeEvents = follow(view, run.id, timeline, {
    holds: () => isWorking(run),
    pause: () => 5000,
    onEvents: wakeRun,
  });

  return page(
    { title: run.agent, back: ["Runs", view.href(["runs"])], beside: status, actions },
    figures,
    h(
      "div",
      "split",
      h("div", "stack", h("section", { class: "card", "aria-label": "Timeline" }, timeline.node), unread, composer),
      side,
    ),
  );
}

/** @param {Run} run */
const mayHearMore = ({ status, finished_at }) =>
  status === "cancelled" && Date.now() - Date.parse(finished_at ?? "") < LATE_MILLISECONDS;

/** @param {Run["late_results"][number]} late */
const lateResult = ({ tool, output, is_error }) =>
  notice(
    "warn",
    "The call to ",
    h("code", {}, tool),
    ` ${is_error ? "failed" : "finished"} after the run ended:`,
    code(output),
  );

/** @param {Run} run */
function summary(run) {
  const all = run.tree_usage;
  const split = `${count(all.input_tokens)} in, ${count(all.output_tokens)} out`;
  const costNote =
    all.cost_usd === null
      ? tokens(all) > 0 && "no prices set"
      : [tokens(all) > tokens(run.usage) && "with its delegates", unpriced(all)].filter(Boolean).join("; ");
  return stats([
    ["Steps", run.steps],
    ["Tokens", count(tokens(all)), all.cached_tokens ? `${split}, ${count(all.cached_tokens)} cached` : split],
    ["Cost", cost(all), costNote],
    run.started_at
      ? [isLive(run) ? "Elapsed" : "Took", elapsed(run.started_at, run.finished_at)]
      : ["Queued for", elapsed(run.created_at, run.finished_at)],
  ]);
}

/** @param {View} view @param {Run} run */
function details(view, run) {
  // The agent that has this name now may be another, so its versions cannot stand for the run's.
  const show = async () => {
    const definition = definitionOf(await view.api.get(["runs", run.id, "definition"]));
    dialog(`${run.agent}, version ${run.agent_version}`, h("div", "pad", jsonBlock(definition)));
  };
  return facts([
    ["Agent", button(`${run.agent}, version ${run.agent_version}`, show, { kind: "quiet" })],
    ["Started by", run.parent ? link(view.href(["runs", run.parent]), "its parent run") : run.started_by],
    run.started_at ? ["Started", time(run.started_at)] : ["Queued", time(run.created_at)],
    ["User", run.user && link(view.href(["runs"], { user: run.user }), run.user)],
    ["Trigger", run.trigger && link(view.href(["triggers", run.trigger]), run.trigger)],
    [
      "Thread",
      run.thread && link(view.href(["runs"], { agent: run.agent, thread: run.thread, user: run.user }), run.thread),
    ],
    ["Retry of", run.retry_of && link(view.href(["runs", run.retry_of]), "an earlier run")],
    ["Retried by", run.retried_by && link(view.href(["runs", run.retried_by]), "a later run")],
    ["Id", h("code", {}, run.id)],
  ]);
}

/** @param {Run} run */
const metadata = (run) =>
  h("div", "metadata", facts(Object.entries(run.metadata).map(([key, value]) => [key, prose(value)])));

/** @param {View} view @param {Run} run @param {() => void} changed */
function controls(view, run, changed) {
  const cancel = () =>
    formDialog(
      {
        title: "Cancel this run?",
        submit: "Cancel run",
        dismiss: "Keep running",
        kind: "danger",
        action: () => view.api.send("POST", ["runs", run.id, "cancel"]).then(changed),
      },
      h("p", {}, "It and its delegates start no more calls. Model calls are cut off, but tool calls may finish."),
    );
  const retry = async () => view.go(["runs", (await view.api.send("POST", ["runs", run.id, "retry"])).id]);
  if (isLive(run)) return button("Cancel run", cancel, { icon: "close" });
  const canRetry = run.status === "failed" && !run.parent && !run.retried_by;
  return [
    button("Run again", () => startRun(view, run), { icon: "run" }),
    canRetry && button("Retry", retry, { kind: "primary", icon: "retry" }),
  ];
}

/** @param {Run} run */
function purposeOfMessage(run) {
  if (!isLive(run)) return "Continue this thread in a new run";
  const [first, ...others] = run.pending_waits.filter(({ kind }) => kind !== "timer" && kind !== "budget");
  const isAnswer = first?.kind === "question" && !first.schema && !others.length;
  return isAnswer ? "A message now answers the question" : "Steer the run: it reads this at its next turn";
}

/**
 * Steers a live run, or continues an ended one's thread. `message` outlives the change, with what was typed in it.
 * @param {View} view @param {Run} run @param {HTMLTextAreaElement} message @param {() => void} changed
 */
function compose(view, run, message, changed) {
  if (isLive(run)) {
    const action = async () => {
      await view.api.send("POST", ["runs", run.id, "messages"], { text: message.value });
      message.value = "";
      changed();
    };
    return form({ submit: "Send", kind: "", action }, message);
  }
  if (!run.thread) return message.value && notice("warn", "The run ended before you sent this:", prose(message.value));
  const start = starter(view);
  return form(
    {
      submit: "Continue",
      kind: "",
      action: () => start({ agent: run.agent, thread: run.thread, user: run.user ?? undefined, input: message.value }),
    },
    message,
  );
}
