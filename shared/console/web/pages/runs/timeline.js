// A run's events as a timeline. Entries are only added or updated, so what is open or selected stays so.

import { fill, h } from "../../lib/dom.js";
import { approximate, cost, count, elapsed, json, plural, revealed, tokens, words } from "../../lib/format.js";
import { icon } from "../../ui/icons.js";
import { markdown } from "../../ui/markdown.js";
import { badge, button, clipped, code, fold, jsonBlock, link, muted, prose, toneOf } from "../../ui/parts.js";
import { cancelledBy } from "./actions.js";
import { follow } from "./follow.js";
import { liveText, Steers } from "./live.js";
import { WaitCards } from "./wait.js";

/** @import { IconName } from "../../ui/icons.js" */

/** Each open delegate is one more run to poll. */
const DELEGATES_OPENED = 3;
const TASK_CHARACTERS = 1200;

/** A long task must not push the run itself out of sight. @param {string} task */
const abridged = (task) =>
  task.length <= TASK_CHARACTERS
    ? prose(task)
    : [
        prose(`${task.slice(0, TASK_CHARACTERS / 2).toWellFormed()}…`),
        fold("more", `All ${count(task.length)} characters`, () => code(task)),
      ];

/** @param {IconName} picture @param {string} tone @param {...Child} body */
const entry = (picture, tone, ...body) =>
  h("li", `entry ${tone}`, h("span", "marker", icon(picture)), h("div", "entry-body", body));

/** @param {Child} title @param {...Child} notes */
const heading = (title, ...notes) =>
  h(
    "div",
    "entry-head",
    h("strong", "grow", title),
    notes.map((note) => note && muted(note)),
  );

/** @param {Pick<Run, "status" | "output" | "error"> & Partial<Run>} run */
export function outcomeOf(run) {
  const { status, output, error, output_json } = run;
  const title = error
    ? `Failed: ${words(error.code)}`
    : status === "succeeded"
      ? "Answer"
      : `Cancelled${cancelledBy(run)}`;
  const body = () => [error && prose(error.message), output && (output_json == null ? markdown(output) : code(output))];
  return { title, body };
}

/**
 * @typedef {object} Options
 * @property {() => void} changed Called after a person's decision.
 * @property {(step: number) => unknown} [fork]
 * @property {() => boolean} [repeatsOutcome] Whether its end has the answer or error. It does when left out.
 */

export class Timeline {
  /** @type {Map<string, ReturnType<typeof toolCall>>} */
  #calls = new Map();
  #steers = new Steers();
  #queued = entry("clock", "", heading("Queued"), muted("It begins when its thread and the team's limits allow."));
  #liveText = liveText();
  #live = entry("model", "live", heading("Working…"), this.#liveText.node);
  #open = new Set();
  #hasProgress = false;
  #delegates = 0;
  #model = "";
  #previousAt = "";
  /** @type {{text: string, node: HTMLElement} | undefined} */
  #lastReply;
  /** @type {(() => void)[]} */
  #wakeChildren = [];
  /** @type {Status} */
  status = "running";

  /**
   * @param {View} view
   * @param {Run | Timeline} owner The run, or for a delegate's timeline the one that it is drawn in.
   * @param {Options} options
   */
  constructor(view, owner, options) {
    this.view = view;
    this.options = options;
    /** @type {Timeline} */
    this.top = owner instanceof Timeline ? owner.top : this;
    const task = !(owner instanceof Timeline) && entry("message", "", heading("Task"), abridged(owner.input));
    this.node = h("ol", "timeline", task, this.#queued, this.#live);
    this.waits = new WaitCards(view, options.changed, this.#live, (card) => entry(card.icon, "ask", card.node));
    this.#queued.hidden = this.#live.hidden = true;
  }

  /** @param {Run} run */
  setRun(run) {
    if (run.status !== this.status) for (const wake of this.#wakeChildren) wake();
    this.node.dataset.status = this.status = run.status;
    this.node.classList.toggle("ended", run.finished_at !== null);
    this.#queued.hidden = run.status !== "queued";
    this.#steers.update(run);
    this.#showLive();
  }

  /** @param {RunEvent[]} events @param {import("./follow.js").Live} live */
  take(events, live) {
    for (const event of events) {
      // A delegate's waits also reach the top run, and are settled there.
      if (this === this.top) this.waits.add(event);
      const node = this.#draw(event);
      if (node) this.#live.before(node);
      if (event.type !== "message") this.#previousAt = event.at;
      if (event.type === "finished") this.#live.remove();
    }
    const progress = this.#open.size ? live.progress : [];
    this.#hasProgress = progress.length > 0;
    this.#liveText.set({ ...live, progress });
    this.#showLive();
  }

  #showLive() {
    this.#live.hidden = (this.#open.size > 0 && !this.#hasProgress) || !this.#model || this.top.status === "waiting";
  }

  /** An event of an unknown type draws nothing. @param {RunEvent} event @returns {HTMLElement | void} */
  #draw(event) {
    switch (event.type) {
      case "started":
        this.#model = event.model;
        return this.#queued.remove();
      case "model_reply":
        return this.#reply(event);
      case "tool_call":
        this.#open.add(event.call);
        return this.#calls.set(event.call, toolCall(event)).get(event.call)?.node;
      case "tool_result":
        this.#open.delete(event.call);
        return this.#calls.get(event.call)?.end(event);
      case "delegated":
        return this.#delegated(event);
      case "message": {
        const title = heading(`Message from ${event.by}`, this.#steers.add(event.text));
        return entry("message", "accent", title, prose(event.text));
      }
      case "retrying": {
        const next = `next in ${elapsed(event.at, event.retry_at)}`;
        return entry(
          "retry",
          "warn",
          heading(`Attempt ${event.attempt} failed: ${words(event.code)}`, next),
          prose(event.message),
        );
      }
      case "warning":
        return entry("retry", "warn", heading("Warning"), prose(event.text));
      case "compacted":
        return entry(
          "skill",
          "",
          heading(`${plural(event.messages, "earlier message")} summarised to fit the context`),
        );
      case "finished":
        return this.#finished(event);
    }
  }

  /** @param {EventOf<"model_reply">} reply */
  #reply({ at, step, purpose, text, thinking, stop_reason, usage }) {
    const isCut = stop_reason === "length" || stop_reason === "content_filter";
    const title = purpose === "step" ? [`Step ${step} `, muted(this.#model)] : `The ${purpose} call`;
    const { fork } = this.options;
    const name = `Fork from step ${step}`;
    this.#lastReply = { text, node: prose(text) };
    return entry(
      "model",
      "",
      heading(
        title,
        isCut && badge(stop_reason, "warn"),
        `${approximate(usage, count(tokens(usage)))} tokens`,
        usage.cost_usd !== null && cost(usage),
        elapsed(this.#previousAt, at),
        fork && purpose === "step" && button("", () => fork(step), { kind: "quiet fork", icon: "fork", name }),
      ),
      thinking && fold("more", "Reasoning", () => prose(thinking)),
      text && this.#lastReply.node,
    );
  }

  /** @param {EventOf<"delegated">} event */
  #delegated({ call, agent, run }) {
    const { view, top } = this;
    const body = () => {
      const child = new Timeline(view, this, { changed: this.options.changed });
      const pace = { streams: () => false, pause: () => (top.status === "waiting" ? 15_000 : 1000) };
      top.#wakeChildren.push(follow(view, run, child, pace));
      return [child.node, link(view.href(["runs", run]), `Open the run of ${agent}`)];
    };
    this.#calls.get(call)?.delegate(agent, body, this === top && ++this.#delegates <= DELEGATES_OPENED);
  }

  /** @param {EventOf<"finished">} event */
  #finished({ status, output, error }) {
    for (const call of this.#open) this.#calls.get(call)?.abandon();
    this.#queued.remove();
    if (!error && this.#lastReply?.text === output) this.#lastReply.node.remove();
    const { title, body } = outcomeOf({ status, output, error });
    const repeats = this.options.repeatsOutcome?.() ?? true;
    return entry(
      status === "succeeded" ? "check" : "close",
      toneOf(status),
      heading(repeats ? title : status[0].toUpperCase() + status.slice(1)),
      repeats && body(),
    );
  }
}

/** @param {EventOf<"tool_call">} call */
function toolCall(call) {
  const given = /** @type {{task?: unknown, code?: unknown} | null} */ (call.arguments);
  const [state, result] = [
    h("span", "call-state", h("span", { class: "spinner", role: "img", "aria-label": "Under way" })),
    h("div"),
  ];
  const script = call.tool === "run_code" && typeof given?.code === "string" && code(revealed(given.code));
  const body = () => [h("h3", {}, "Arguments"), script || jsonBlock(call.arguments), result];
  const summary = [
    h("code", {}, revealed(call.tool)),
    h("span", "grow muted mono", clipped(json(call.arguments, 0))),
    state,
  ];
  // The calls that a script or a plan makes have a third number in their id.
  const node = entry("tool", call.call.split(".").length > 2 ? "part" : "", fold("call", summary, body));
  return {
    node,
    /** @param {EventOf<"tool_result">} ended */
    end({ at, output, is_error }) {
      fill(state, is_error && badge("error", "bad"), muted(elapsed(call.at, at)));
      fill(result, h("h3", {}, is_error ? "Error" : "Result"), code(output));
    },
    abandon: () => fill(state, badge("no result")),
    /** @param {string} agent @param {() => Child} timeline @param {boolean} isOpen */
    delegate(agent, timeline, isOpen) {
      const details = fold(
        "call",
        [h("strong", {}, agent), h("span", "grow muted", clipped(String(given?.task ?? ""))), state],
        timeline,
      );
      fill(node, h("span", "marker", icon("delegate")), h("div", "entry-body", details));
      details.open = isOpen;
    },
  };
}
