// A run's events as a timeline. Entries are only added or updated, so what is open or selected stays so.

import { fill, h } from "../../lib/dom.js";
import { count, elapsed, json, money, plural, tokens, words } from "../../lib/format.js";
import { icon } from "../../ui/icons.js";
import { badge, clipped, code, fold, jsonBlock, link, muted, prose, toneOf } from "../../ui/parts.js";
import { approvalCard } from "./approval.js";
import { follow } from "./follow.js";
import { waitCard } from "./wait.js";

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

export class Timeline {
  /** @type {Map<string, ReturnType<typeof toolCall>>} */
  #calls = new Map();
  /** @type {Map<string, ReturnType<typeof approvalCard>>} */
  #approvals = new Map();
  /** @type {Map<string, ReturnType<typeof waitCard>>} */
  #waits = new Map();
  /** @type {{run: string, node: HTMLElement, card: HTMLElement} | undefined} */
  #lastTimer;
  #queued = entry("clock", "", heading("Queued"), muted("It begins when its thread and the team's limits allow."));
  #liveText = prose("");
  #live = entry("model", "live", heading("Working…"), this.#liveText);
  #open = new Set();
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
   * @param {() => void} changed Called after a person's decision.
   */
  constructor(view, owner, changed) {
    this.view = view;
    this.changed = changed;
    /** @type {Timeline} */
    this.top = owner instanceof Timeline ? owner.top : this;
    const task = !(owner instanceof Timeline) && entry("message", "", heading("Task"), abridged(owner.input));
    this.node = h("ol", "timeline", task, this.#queued, this.#live);
    this.#queued.hidden = this.#live.hidden = true;
  }

  /** @param {Status} status */
  setStatus(status) {
    if (status !== this.status) for (const wake of this.#wakeChildren) wake();
    this.status = status;
    this.node.dataset.status = status;
    this.#queued.hidden = status !== "queued";
  }

  /** @param {string} [id] */
  showWait(id = "") {
    (this.#approvals.get(id) ?? this.#waits.get(id))?.node.focus();
  }

  /** @param {string} text */
  setLiveText(text) {
    if (this.#liveText.textContent !== text) this.#liveText.textContent = text;
    this.#live.hidden = this.#open.size > 0 || !this.#model || this.top.status === "waiting";
  }

  /** @param {RunEvent} event */
  add(event) {
    const node = this.#draw(event);
    if (node) this.#live.before(node);
    if (event.type !== "message") this.#previousAt = event.at;
    if (event.type === "finished") this.#live.remove();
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
      case "message":
        return entry("message", "accent", heading(`Message from ${event.by}`), prose(event.text));
      case "approval_requested":
        return this.#asked(event.approval);
      case "approval_decided":
        return this.#approvals.get(event.approval.id)?.update(event.approval);
      case "wait_started":
        return this.#waiting(event.wait);
      case "wait_ended":
        return this.#waits.get(event.wait.id)?.update(event.wait);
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
    this.#lastReply = { text, node: prose(text) };
    return entry(
      "model",
      "",
      heading(
        title,
        isCut && badge(stop_reason, "warn"),
        `${count(tokens(usage))} tokens`,
        usage.cost_usd !== null && money(usage.cost_usd),
        elapsed(this.#previousAt, at),
      ),
      thinking && fold("more", "Reasoning", () => prose(thinking)),
      text && this.#lastReply.node,
    );
  }

  /** @param {EventOf<"delegated">} event */
  #delegated({ call, agent, run }) {
    const { view, top } = this;
    const body = () => {
      const child = new Timeline(view, this, this.changed);
      // A browser has six connections to a host, so only the top run's request is held open.
      const pace = { holds: () => false, pause: () => (top.status === "waiting" ? 15_000 : 1000) };
      top.#wakeChildren.push(follow(view, run, child, pace));
      return [child.node, link(view.href(["runs", run]), `Open the run of ${agent}`)];
    };
    this.#calls.get(call)?.delegate(agent, body, this === top && ++this.#delegates <= DELEGATES_OPENED);
  }

  /** A delegate's requests also reach the top run, and are decided there. @param {Approval} approval */
  #asked(approval) {
    if (this !== this.top) return;
    const card = approvalCard(this.view, approval, this.changed);
    this.#approvals.set(approval.id, card);
    return entry("approval", "ask", card.node);
  }

  /** Like approvals, a delegate's are drawn in the top run. @param {Wait} wait */
  #waiting(wait) {
    const card = this === this.top && waitCard(this.view, wait, this.changed);
    if (!card) return;
    this.#waits.set(wait.id, card);
    const node = entry(card.icon, "ask", card.node);
    if (wait.kind === "timer") {
      // A server's task has a timer before each look at it, which would fill the page.
      const last = this.#lastTimer;
      const isRepeat = last?.run === wait.run && last.node.nextSibling === this.#live;
      if (isRepeat && last.card.dataset.status === "elapsed") last.node.remove();
      this.#lastTimer = { run: wait.run, node, card: card.node };
    }
    return node;
  }

  /** @param {EventOf<"finished">} event */
  #finished({ status, output, error }) {
    for (const call of this.#open) this.#calls.get(call)?.abandon();
    for (const card of [...this.#approvals.values(), ...this.#waits.values()]) card?.abandon();
    this.#queued.remove();
    if (!error && this.#lastReply?.text === output) this.#lastReply.node.remove();
    const title = error ? `Failed: ${words(error.code)}` : status === "succeeded" ? "Answer" : "Cancelled";
    return entry(
      status === "succeeded" ? "check" : "close",
      toneOf(status),
      heading(title),
      prose(error?.message ?? output ?? ""),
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
  const script = call.tool === "run_code" && typeof given?.code === "string" && code(given.code);
  const body = () => [h("h3", {}, "Arguments"), script || jsonBlock(call.arguments), result];
  const summary = [h("code", {}, call.tool), h("span", "grow muted mono", clipped(json(call.arguments, 0))), state];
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
