// The card of something that a run waits for. It keeps its size when it ends, so that no other card moves.

import { fill, h } from "../../lib/dom.js";
import { json } from "../../lib/format.js";
import { badge, clipped, fold, jsonBlock, link, muted, prose, time } from "../../ui/parts.js";
import { steady } from "../../ui/steady.js";
import { noteTyping } from "./typing.js";
import { LOOKS } from "./wait-kinds.js";

/** @type {Partial<Record<Wait["status"], string>>} */
const BUDGET_ENDINGS = { woken: "raised", elapsed: "new month" };

/** @typedef {ReturnType<typeof waitCard>} WaitCard */

/** @param {View} view @param {Wait} started @param {() => void} changed @param {Child} [extra] */
export function waitCard(view, started, changed, extra) {
  const look = LOOKS[started.kind](started);
  const isDeadline = look.controls && started.kind !== "timer";
  const expiry = h("span", "muted expiry", isDeadline && ["expires ", time(started.expires_at)]);
  const foot = h("div", { class: "outcome", oninput: () => noteTyping(view) });
  const node = h(
    "div",
    { class: "approval", role: "group", tabindex: -1, "aria-label": look.label, "data-status": "pending" },
    h("div", "entry-head", h("span", "grow", h("strong", {}, started.agent), look.title), extra, expiry),
    look.body,
    foot,
  );
  const { release } = steady(view, foot, node);
  const unsent = h("div", "unsent");
  let [wasSeen, isSending] = [false, false];
  requestAnimationFrame(() => (wasSeen = node.isConnected));

  /** @type {import("./wait-kinds.js").Send} */
  const send = async (request) => {
    // A second button of the card, pressed before the first has its answer.
    if (isSending) return;
    // The run's events may tell of the end before this request does.
    isSending = unsent.hidden = true;
    try {
      update(await view.api.send("POST", ["waits", started.id], request));
      unsent.remove();
      node.focus({ preventScroll: true });
    } finally {
      isSending = unsent.hidden = false;
      changed();
    }
  };

  /** @param {Wait} wait */
  const update = (wait) => {
    if (wait.status === "pending" || node.dataset.status !== "pending") return;
    /** @type {HTMLInputElement | null} */
    const control = foot.querySelector("textarea, [type=text]");
    const [hadFocus, wasTyping] = [foot.contains(document.activeElement), document.activeElement === control];
    if (wasSeen) foot.style.minHeight = `${foot.getBoundingClientRect().height}px`;
    node.dataset.status = wait.status;
    // It stays a control, for the keys that come before the writer looks up.
    const typed = control?.value.trim();
    if (typed && typed !== wait.reason && typed !== wait.answer)
      fill(unsent, h("label", {}, h("span", "muted", "Not sent"), control));
    fill(foot, ending(wait, wasSeen), unsent);
    if (hadFocus) (wasTyping && control?.isConnected && !isSending ? control : node).focus({ preventScroll: true });
    release();
    noteTyping(view);
  };

  fill(foot, offer(view, started, look, send));
  update(started);
  return { node, icon: look.icon, update, abandon: () => update({ ...started, status: "cancelled" }) };
}

/** @param {View} view @param {Wait} wait @param {import("./wait-kinds.js").Look} look @param {import("./wait-kinds.js").Send} send */
function offer(view, { kind, expires_at }, { controls }, send) {
  if (!controls) {
    const raise = link(view.href(["settings"]), "raised in Settings");
    return h(
      "p",
      "muted",
      "It goes on when the budget is ",
      raise,
      ", or with the next month, ",
      time(expires_at),
      ".",
    );
  }
  const role = kind === "approval" ? "approver" : "runner";
  const duty = kind === "approval" ? "must decide this" : kind === "timer" ? "can end this early" : "must answer this";
  return view.can(role) ? controls(send) : muted(`Someone with the ${role} role ${duty}.`);
}

/** @param {Wait} wait @param {boolean} isTight Whether it must fit where the controls were. */
function ending({ kind, status, decided_by, answer, reason, approved_arguments: edited }, isTight) {
  const state = [
    badge((kind === "budget" && BUDGET_ENDINGS[status]) || status),
    decided_by && muted(` by ${decided_by}`),
  ];
  const details = () => [
    edited != null && [muted("Approved with these arguments:"), jsonBlock(edited)],
    reason && prose(reason),
    answer != null && (typeof answer === "string" ? prose(answer) : jsonBlock(answer)),
  ];
  const said = answer == null || typeof answer === "string" ? answer : json(answer, 0);
  const gist = [edited != null && "with other arguments", reason, said].filter(Boolean).join(": ");
  if (!isTight || !gist) return [h("div", "verdict", state), details()];
  return fold("more", h("span", "verdict", state, clipped(gist)), details);
}

/** The cards of a run's waits and its descendants', kept in step with its events. */
export class WaitCards {
  /** @type {Map<string, WaitCard>} */
  #cards = new Map();
  /** @type {{run: string, node: HTMLElement, card: HTMLElement} | undefined} */
  #lastTimer;

  /**
   * @param {View} view @param {() => void} changed
   * @param {HTMLElement} tail What new entries are put before.
   * @param {(card: WaitCard) => HTMLElement} entry
   */
  constructor(view, changed, tail, entry) {
    this.view = view;
    this.changed = changed;
    this.tail = tail;
    this.entry = entry;
  }

  /** @param {RunEvent} event */
  add(event) {
    if (event.type === "wait_started" && event.wait.kind in LOOKS) this.#start(event.wait);
    if (event.type === "wait_ended") this.#cards.get(event.wait.id)?.update(event.wait);
    if (event.type === "finished") for (const card of this.#cards.values()) card.abandon();
  }

  /** @param {string} [id] */
  show(id = "") {
    this.#cards.get(id)?.node.focus();
  }

  /** @param {Wait} wait */
  #start(wait) {
    const card = waitCard(this.view, wait, this.changed);
    const node = this.entry(card);
    this.#cards.set(wait.id, card);
    if (wait.kind === "timer") {
      // A server's task has a timer before each look at it, which would fill the page.
      const last = this.#lastTimer;
      const isRepeat = last?.run === wait.run && last.node.nextSibling === this.tail;
      if (isRepeat && last.card.dataset.status === "elapsed") last.node.remove();
      this.#lastTimer = { run: wait.run, node, card: card.node };
    }
    this.tail.before(node);
  }
}
