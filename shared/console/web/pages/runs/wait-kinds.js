// What each kind of wait shows, and the controls that end it.

import { webUrl } from "../../lib/address.js";
import { h } from "../../lib/dom.js";
import { revealed } from "../../lib/format.js";
import { checkField, jsonField, textField } from "../../ui/fields.js";
import { form, formDialog } from "../../ui/forms.js";
import { button, copyable, exactTime, jsonBlock, notice, prose } from "../../ui/parts.js";

/** @import { IconName } from "../../ui/icons.js" */

/** @typedef {(request: WaitRequest) => Promise<void>} Send */
/** @typedef {{icon: IconName, label: string, title: Child, body: Child, controls?: (send: Send) => Child}} Look */

/** @param {Wait} wait @returns {Look} */
function approval(wait) {
  const tool = revealed(wait.tool ?? "");
  /** @param {Send} send */
  const controls = (send) => {
    const placeholder = "Reason, told to the model";
    const reason = h("input", { type: "text", class: "grow", "aria-label": "Reason", placeholder });
    /** @param {boolean} approve @param {WaitRequest["arguments"]} [changed] */
    const decide = (approve, changed) =>
      send({ approve, reason: reason.value.trim() || undefined, arguments: changed });
    const edit = () => {
      const hint = "They replace the whole object, and each number is sent with the digits that you write.";
      const edited = jsonField("Arguments", wait.arguments, { rows: 10, required: true, hint });
      const action = () => decide(true, edited.value() ?? null);
      formDialog({ title: `Change the call to ${tool}`, submit: "Approve with these", action }, edited.node);
    };
    const buttons = [
      button("Deny", () => decide(false)),
      button("Change", edit),
      button("Approve", () => decide(true), { kind: "primary", icon: "check" }),
    ];
    return h("div", "decision", reason, h("div", "actions", buttons));
  };
  return {
    icon: "approval",
    label: `Approval of ${tool}`,
    title: [" asks to call ", h("code", {}, tool)],
    body: jsonBlock(wait.arguments),
    controls,
  };
}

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
    title: [" calls the client's tool ", h("code", {}, revealed(wait.tool ?? ""))],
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
  title: [" has a timer for ", exactTime(expires_at)],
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

/** @type {Record<Wait["kind"], (wait: Wait) => Look>} */
export const LOOKS = { approval, question, client_tool: clientTool, sign_in: signIn, timer, budget };
