// One run, live: its answer, its figures, its timeline, and what a person can do to it.

import { ApiError } from "../../lib/api.js";
import { fill, h, refill } from "../../lib/dom.js";
import { isLive, isWorking } from "../../lib/format.js";
import { once } from "../../lib/once.js";
import { poll } from "../../lib/poll.js";
import { badge, button, card, code, notice, page, prose, tag } from "../../ui/parts.js";
import { keepingToEnd, steady } from "../../ui/steady.js";
import { confirmCancel, retryControl } from "./actions.js";
import { asksOneQuestion, composer } from "./composer.js";
import { watch } from "./follow.js";
import { canFork, forkRun, unlessGone } from "./fork.js";
import { requestsPage, runTabs } from "./requests.js";
import { redraw, sideCards, summary } from "./side.js";
import { runAgain, startRun } from "./start.js";
import { outcomeOf, Timeline } from "./timeline.js";
import { sideBySide } from "./trial.js";

/** A tool call's limit. So long after its run's end, one that was under way can still bring a result. */
const LATE_MILLISECONDS = 5 * 60_000;

/** @param {View} view @param {[string, string]} back */
export default async function runPage(view, back) {
  /** @type {Run} */
  let run = await view.api.get(["runs", view.path[0]]);
  if (view.path[1] === "requests") return requestsPage(view, run, back);
  if (view.path[1]) throw new ApiError(404, "A run has no such page.");
  /** @type {[Schemas["Beginning"], Run | undefined]} */
  const [beginning, original] = await Promise.all([
    view.api.get(["runs", run.id, "start"]),
    run.trial_of ? view.api.get(["runs", run.trial_of]).catch(unlessGone) : undefined,
  ]);

  const [status, shortcuts, actions] = [h("span", { role: "status" }), h("div", "actions"), h("div", "actions")];
  const [figures, result, afterwards] = [h("div"), h("div", "result"), h("div", "stack")];
  const timeline = new Timeline(view, run, {
    changed: () => changed(),
    fork: canFork(view, run) ? (step) => forkRun(view, run, step) : undefined,
    // The top of the page has it, which is no help to someone who has followed the run down.
    repeatsOutcome: () => Boolean(run.trial_of) || result.getBoundingClientRect().bottom < 0,
  });
  const trial = run.trial_of ? sideBySide(view, original, timeline) : undefined;
  const side = sideCards(view, run, beginning);
  const writer = messenger(
    view,
    () => run,
    () => changed(),
  );
  const held = steady(view, actions);

  /** @param {Run[]} family */
  const show = (family) => {
    refill(status, badge(run.status));
    refill(figures, summary(run));
    redraw(result, run.finished_at, () => !trial && !isLive(run) && resultCard(run));
    refill(
      afterwards,
      !isLive(run) &&
        run.unread_messages.map((text) => notice("warn", "The run ended before it read this message:", prose(text))),
      run.late_results.map(lateResult),
    );
    refill(shortcuts, waitShortcuts(view, run, timeline));
    const hadFocus = actions.contains(document.activeElement);
    if (
      redraw(actions, [isLive(run), run.retried_by], () =>
        controls(
          view,
          () => run,
          () => changed(),
        ),
      )
    ) {
      held.changed();
      if (hadFocus) document.querySelector("h1")?.focus({ preventScroll: true });
    }
    side.show(run, family);
    trial?.show(run);
    writer.show();
    timeline.setRun(run);
  };
  show([run]);

  /** @type {import("./follow.js").Sink["take"]} */
  const take = (events, live) =>
    scrollY > 0 ? keepingToEnd(() => timeline.take(events, live)) : timeline.take(events, live);
  const changed = watch(view, run, { take }, async (latest) => {
    /** @type {Run[]} */
    const listed = await view.api.all(["runs"], { root: latest.root });
    run = latest;
    const family = [run, ...listed.filter(({ id }) => id !== run.id)];
    show(family);
    if (!family.some(isLive)) return mayHearMore(run) ? 5000 : null;
    return family.some(isWorking) ? 1000 : 5000;
  });
  if (!isLive(run) && !run.is_trial) {
    poll(view.signal, async () => {
      /** @type {Run[]} */
      const trials = await view.api.all(["runs"], { trial_of: run.id });
      side.showTrials(trials);
      return trials.some(isLive) ? 5000 : null;
    });
  }

  const steps = trial?.node ?? h("section", { class: "card", "aria-label": "Timeline" }, timeline.node);
  return page(
    { title: run.agent, back, beside: [run.is_trial && tag("trial"), status], actions: [shortcuts, actions] },
    runTabs(view, run, "timeline"),
    figures,
    h("div", trial ? "split whole" : "split", h("div", "stack", result, steps, afterwards, writer.node), side.node),
  );
}

/** @param {Run} run */
const mayHearMore = ({ status, finished_at }) =>
  status === "cancelled" && Date.now() - Date.parse(finished_at ?? "") < LATE_MILLISECONDS;

/** @param {Run} run */
function resultCard(run) {
  const { title, body } = outcomeOf(run);
  const text = h("div", { class: "pad", tabindex: 0 }, body());
  const toggle = button(
    "As written",
    () => {
      toggle.ariaPressed = String(toggle.ariaPressed !== "true");
      fill(text, toggle.ariaPressed === "true" ? prose(run.output ?? "") : body());
    },
    { kind: "quiet" },
  );
  toggle.ariaPressed = "false";
  return card(title, run.status === "succeeded" && toggle, text.hasChildNodes() && text);
}

/** @param {Run["late_results"][number]} late */
const lateResult = ({ tool, output, is_error }) =>
  notice(
    "warn",
    "The call to ",
    h("code", {}, tool),
    ` ${is_error ? "failed" : "finished"} after the run ended:`,
    code(output),
  );

/** @param {View} view @param {Run} run @param {Timeline} timeline */
function waitShortcuts(view, run, timeline) {
  /** @param {Wait["kind"]} kind @param {string} label @param {"approval" | "member" | "message"} icon */
  const shortcut = (kind, label, icon) => {
    const id = run.pending_waits.find((wait) => wait.kind === kind)?.id;
    const node = id && button(label, () => timeline.waits.show(id), { icon });
    // It tells `refill` that the button now leads to another card.
    if (node) node.dataset.wait = id;
    return node;
  };
  return [
    view.can("runner") && [
      shortcut("question", "Go to question", "message"),
      shortcut("sign_in", "Go to sign-in", "member"),
    ],
    view.can("approver") && shortcut("approval", "Review call", "approval"),
  ];
}

/** @param {View} view @param {() => Run} current @param {() => void} changed */
function controls(view, current, changed) {
  const run = current();
  const retry = retryControl(view, run, ({ id }) => view.go(["runs", id]));
  if (!view.can("runner")) return retry;
  if (isLive(run)) return button("Cancel run", () => confirmCancel(view, current(), changed), { icon: "close" });
  return (
    !run.is_trial && [
      button("Fork", () => forkRun(view, run), { icon: "fork" }),
      button("Run again", () => runAgain(view, run), { icon: "run" }),
      retry,
    ]
  );
}

/** Steers a live run, or continues an ended one's thread. @param {View} view @param {() => Run} current @param {() => void} changed */
function messenger(view, current, changed) {
  /** @param {string} text */
  const plan = (text) => {
    const [run, send] = [current(), once(view.api)];
    const { agent, thread, user } = run;
    if (isLive(run)) return () => send(["runs", run.id, "messages"], { text }).finally(changed);
    if (!thread) return () => startRun(view, { agent, user, input: text }).then(() => false);
    const request = { agent, thread, user, input: text, stream: true, on_busy: "queue" };
    return async () => view.go(["runs", (await send(["runs"], request)).id]);
  };
  const box = composer(view, { plan });
  const ended = notice("warn", "The run has ended, so it cannot read this. You can start another with it.");
  const node = h("div", "stack", ended, box.node);
  const show = () => {
    const run = current();
    const isInUse = box.message.value !== "" || document.activeElement === box.message;
    const isDeadEnd = !isLive(run) && !run.thread;
    node.hidden = !view.can("runner") || Boolean(run.is_trial) || (isDeadEnd && !isInUse);
    ended.hidden = !isDeadEnd;
    if (!isLive(run)) {
      if (isDeadEnd) box.describe("Start run…", "A task for a new run");
      else box.describe("Continue", "Continue this thread in a new run");
    } else if (asksOneQuestion(run)) box.describe("Send", "A message now answers the question");
    else box.describe("Send", "Steer the run: it reads this at its next turn");
  };
  return { node, show };
}
