// One run of a thread, as what was said in it.

import { fill, h } from "../../lib/dom.js";
import { cost, isLive, isWorking, revealed, words } from "../../lib/format.js";
import { icon } from "../../ui/icons.js";
import { markdown } from "../../ui/markdown.js";
import { clipped, fold, link, muted, notice, prose, time } from "../../ui/parts.js";
import { keepingToEnd, steady } from "../../ui/steady.js";
import { cancelledBy, retryControl } from "../runs/actions.js";
import { attachments, outputs } from "../runs/files.js";
import { watch } from "../runs/follow.js";
import { liveText, Steers } from "../runs/live.js";
import { WaitCards } from "../runs/wait.js";

/**
 * What a turn needs of its conversation.
 * @typedef {object} Host
 * @property {Map<string, () => void>} wakes What makes each live turn read its run again.
 * @property {(run: Run) => boolean} isNext
 * @property {(run: Run) => void} updated
 * @property {(retry: Run) => void} retried
 */

/** @param {string} text @param {...Child} more */
const fromUser = (text, ...more) => h("div", "said user", h("span", "unseen", "User:"), prose(text), more);

/** @param {Run} run @param {string} text @param {boolean} [isJson] */
const fromAgent = (run, text, isJson) =>
  h("div", "said agent", h("span", "unseen", `${run.agent}:`), isJson ? prose(text) : markdown(text));

/** @param {import("../../ui/icons.js").IconName} picture @param {string} text */
const aside = (picture, text) => h("div", "activity", icon(picture), clipped(text));

/** @param {...Child} body */
const turn = (...body) => h("article", { class: "turn", tabindex: -1 }, body);

/** @param {View} view @param {Run} run @param {Schemas["ThreadMessage"][]} messages @param {Host} host */
export function pastTurn(view, run, messages, host) {
  const said = messages.map(({ role, text, files }) =>
    role === "user"
      ? fromUser(text, attachments(view, run.id, files))
      : fromAgent(run, text, run.output_json != null && text === run.output),
  );
  return turn(said, ending(view, run, host));
}

/** @param {View} view @param {Run} run @param {Host} host */
function ending(view, run, host) {
  const retry = h(
    "div",
    "toolbar",
    retryControl(view, run, (next) => [retry.remove(), host.retried(next)]),
  );
  if (retry.hasChildNodes()) steady(view, retry);
  return [
    outputs(view, run),
    run.warnings.map((text) => notice("warn", text)),
    run.error && notice("bad", h("strong", {}, `Failed: ${words(run.error.code)}. `), run.error.message),
    run.status === "cancelled" && aside("close", `Cancelled${cancelledBy(run)}`),
    run.unread_messages.length > 0 &&
      aside("warning", "It ended before it read everything. The next turn reads the rest."),
    retry,
    h(
      "small",
      "turn-foot",
      time(run.finished_at ?? run.created_at),
      run.tree_usage.cost_usd !== null && muted(cost(run.tree_usage)),
      link(view.href(["runs", run.id]), "Open run"),
    ),
  ];
}

/** @param {View} view @param {Run} first @param {Schemas["Attachment"][]} files @param {Host} host */
export function liveTurn(view, first, files, host) {
  let run = first;
  const [writing, steers, state] = [liveText(), new Steers(), h("span", { role: "status" })];
  const foot = h("small", "turn-foot", state, link(view.href(["runs", run.id]), "Open run"));
  const tail = h("div", "said agent", writing.node, foot);
  const node = turn(!run.retry_of && fromUser(run.input, attachments(view, run.id, files)), tail);
  const waits = new WaitCards(
    view,
    () => changed(),
    tail,
    (card) => card.node,
  );
  let [lastSaid, hasEnded] = ["", false];

  /** @param {RunEvent} event @returns {Child} */
  const draw = (event) => {
    switch (event.type) {
      case "model_reply": {
        const { purpose, thinking, text } = event;
        if (purpose !== "step") return null;
        lastSaid = text;
        return [thinking && fold("more reasoning", "Reasoning", () => prose(thinking)), text && fromAgent(run, text)];
      }
      case "tool_call":
        return !["ask_user", "delegate"].includes(event.tool) && aside("tool", revealed(event.tool));
      case "delegated":
        return aside("delegate", `Delegated to ${event.agent}`);
      case "message":
        return fromUser(event.text, steers.add(event.text));
      case "retrying":
        return aside("retry", `Attempt ${event.attempt} failed: ${words(event.code)}. Trying again.`);
      case "finished":
        hasEnded = true;
        return event.status === "succeeded" && event.output !== lastSaid && fromAgent(run, event.output ?? "");
    }
  };

  const show = () => {
    steers.update(run);
    const doing = { queued: "Queued", waiting: "Waiting" }[String(run.status)] ?? "Working…";
    if (state.textContent !== doing) fill(state, doing);
    if (!hasEnded || isLive(run) || !tail.parentNode) return;
    tail.replaceWith(...h("div", {}, ending(view, run, host)).childNodes);
  };

  /** @type {import("../runs/follow.js").Sink["take"]} */
  const take = (events, live) =>
    keepingToEnd(() => {
      for (const event of events) {
        waits.add(event);
        tail.before(...h("div", {}, draw(event)).childNodes);
      }
      writing.set(live);
      show();
    });
  /** @param {Run} latest */
  const update = async (latest) => {
    host.updated((run = latest));
    keepingToEnd(show);
    if (!isLive(run)) return null;
    return isWorking(run) || (run.status === "queued" && host.isNext(run)) ? 2000 : 5000;
  };
  const changed = watch(view, run, { take }, update, (run) => isWorking(run) && host.isNext(run));
  host.wakes.set(run.id, changed);
  show();
  return node;
}
