// A question, a call to a client's tool, a sign-in, a timer or a spent budget, with the controls that end it.

import { webUrl } from "../../lib/address.js";
import { fill, h } from "../../lib/dom.js";
import { checkField, jsonField, textField } from "../../ui/fields.js";
import { form } from "../../ui/forms.js";
import { badge, button, copyable, jsonBlock, link, muted, notice, prose, time } from "../../ui/parts.js";

/** @import { IconName } from "../../ui/icons.js" */

/** @typedef {(request: WaitRequest) => Promise<void>} Send */
/** @typedef {{icon: IconName, label: string, title: Child, body: Child, controls?: (send: Send) => Child}} Look */

/** @type {Partial<Record<Wait["status"], string>>} */
const BUDGET_ENDINGS = { woken: "raised", elapsed: "new month" };

/** @param {Wait} wait @returns {Look} */
function question({ agent, question, choices, schema }) {
  /** @param {Send} send */
  const controls = (send) => {
    const answer = schema
      ? jsonField("Your answer", undefined, { rows: 4, required: true, hint: "A JSON object that fits the schema." })
      : textField("Your answer", "", { rows: 2, required: true });
    const offered = choices?.map((choice) => button(choice, () => send({ answer: choice })));
    const decline = button("Decline", () => send({ decline: true }));
    return form(
      { submit: "Answer", beside: decline, action: () => send({ answer: answer.value() }) },
      offered && h("div", { class: "toolbar choices", role: "group", "aria-label": "Suggested answers" }, offered),
      answer.node,
    );
  };
  return {
    icon: "message",
    label: `Question from ${agent}`,
    title: schema ? " has a tool that asks" : " asks",
    body: [prose(question ?? ""), Boolean(schema) && jsonBlock(schema)],
    controls,
  };
}

/** @param {Wait} wait @returns {Look} */
function clientTool(wait) {
  /** @param {Send} send */
  const controls = (send) => {
    const result = textField("Result", "", { rows: 3, mono: true, hint: "The model is given it as written." });
    const isError = checkField("The call failed", false);
    const action = () => send({ result: result.value(), is_error: isError.value() });
    return form({ submit: "Send result", action }, result.node, isError.node);
  };
  return {
    icon: "tool",
    label: `Call to ${wait.tool}`,
    title: [" calls the client's tool ", h("code", {}, wait.tool)],
    body: jsonBlock(wait.arguments),
    controls,
  };
}

/** @param {Wait} wait @returns {Look} */
function signIn(wait) {
  const url = webUrl(wait.url);
  /** @param {Send} send */
  const controls = (send) =>
    h(
      "div",
      "stack",
      url ? copyable(url.href) : notice("bad", "Its link is not a web address, so it is not shown."),
      h(
        "div",
        "actions",
        button("Decline", () => send({ decline: true })),
        url && h("a", { class: "button primary", href: url.href, rel: "noreferrer" }, `Sign in at ${url.host}`),
      ),
    );
  return {
    icon: "member",
    label: `Sign-in to ${wait.server}`,
    title: [" needs its user to sign in to ", h("code", {}, wait.server)],
    body: null,
    controls,
  };
}

/** @param {Wait} wait @returns {Look} */
const timer = ({ agent, expires_at }) => ({
  icon: "clock",
  label: `Timer of ${agent}`,
  title: [" has a timer for ", h("time", { datetime: expires_at }, new Date(expires_at).toLocaleString())],
  body: null,
  controls: (send) =>
    h(
      "div",
      "actions",
      button("End now", () => send({})),
    ),
});

/** @param {Wait} wait @returns {Look} */
const budget = ({ agent }) => ({
  icon: "spend",
  label: `Budget wait of ${agent}`,
  title: " has reached the team's monthly budget",
  body: null,
});

/** @type {Record<Wait["kind"], ((wait: Wait) => Look) | null>} Approvals have their own events and card. */
const LOOKS = { approval: null, question, client_tool: clientTool, sign_in: signIn, timer, budget };

/** @param {View} view @param {Wait} started @param {() => void} changed */
export function waitCard(view, started, changed) {
  const look = LOOKS[started.kind]?.(started);
  if (!look) return undefined;
  const [state, foot] = [h("span"), h("div", "outcome")];
  const node = h(
    "div",
    { class: "approval", role: "group", tabindex: -1, "aria-label": look.label },
    h("div", "entry-head", h("span", "grow", h("strong", {}, started.agent), look.title), state),
    look.body,
    foot,
  );

  /** @type {Send} */
  const send = async (request) => {
    try {
      update(await view.api.send("POST", ["waits", started.id], request));
      node.focus({ preventScroll: true });
    } finally {
      changed();
    }
  };

  /** @param {Wait} wait */
  const update = ({ kind, status, expires_at, decided_by, answer }) => {
    node.dataset.status = status;
    if (status !== "pending") {
      const ending = kind === "budget" && BUDGET_ENDINGS[status];
      fill(state, badge(ending || status), decided_by && muted(` by ${decided_by}`));
      fill(foot, answer != null && [muted("Answer:"), typeof answer === "string" ? prose(answer) : jsonBlock(answer)]);
      return;
    }
    if (!look.controls) {
      const raise = link(view.href(["settings"]), "raised in Settings");
      fill(foot, muted(["It goes on when the budget is ", raise, ", or with the next month, ", time(expires_at), "."]));
      return;
    }
    const isTimer = kind === "timer";
    fill(state, !isTimer && muted(["expires ", time(expires_at)]));
    const refusal = `Someone with the runner role ${isTimer ? "can end this early" : "must answer this"}.`;
    fill(foot, view.can("runner") ? look.controls(send) : muted(refusal));
  };

  update(started);
  return {
    node,
    icon: look.icon,
    update,
    abandon: () => node.dataset.status === "pending" && update({ ...started, status: "cancelled" }),
  };
}
