// A call that waits for a person, with the buttons that decide it.

import { fill, h } from "../../lib/dom.js";
import { jsonField } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { badge, button, jsonBlock, muted, prose, time } from "../../ui/parts.js";

/** @param {View} view @param {Approval} asked @param {() => void} changed @param {Child} [extra] */
export function approvalCard(view, asked, changed, extra) {
  const [state, foot] = [h("span"), h("div", "decision")];
  const title = h("span", "grow", h("strong", {}, asked.agent), " asks to call ", h("code", {}, asked.tool));
  const head = h("div", "entry-head", title, extra, state);
  const node = h(
    "div",
    { class: "approval", role: "group", tabindex: -1, "aria-label": `Approval of ${asked.tool}` },
    head,
    jsonBlock(asked.arguments),
    foot,
  );
  const reason = h("input", {
    type: "text",
    class: "grow",
    "aria-label": "Reason",
    placeholder: "Reason, told to the model",
  });

  /** @param {boolean} approve @param {unknown} [replacement] */
  const decide = async (approve, replacement) => {
    try {
      update(
        await view.api.send("POST", ["approvals", asked.id], {
          approve,
          reason: reason.value.trim() || undefined,
          arguments: replacement,
        }),
      );
      node.focus({ preventScroll: true });
    } finally {
      changed();
    }
  };

  const edit = () => {
    const edited = jsonField("Arguments", asked.arguments, { rows: 10, required: true });
    const action = () => decide(true, edited.value() ?? null);
    formDialog({ title: `Change the call to ${asked.tool}`, submit: "Approve with these", action }, edited.node);
  };

  /** @param {Approval} approval */
  function update(approval) {
    node.dataset.status = approval.status;
    if (approval.status !== "pending") {
      fill(state, badge(approval.status), approval.decided_by && muted(` by ${approval.decided_by}`));
      const edited = approval.approved_arguments
        ? [muted("Approved with these arguments:"), jsonBlock(approval.approved_arguments)]
        : [];
      fill(
        foot,
        (edited.length > 0 || approval.reason) &&
          h("div", "stack grow", edited, approval.reason && prose(approval.reason)),
      );
      return;
    }
    fill(state, muted(["expires ", time(approval.expires_at)]));
    const buttons = [
      button("Deny", () => decide(false)),
      button("Change", edit),
      button("Approve", () => decide(true), { kind: "primary", icon: "check" }),
    ];
    fill(
      foot,
      view.can("approver")
        ? [reason, h("div", "actions", buttons)]
        : muted("Someone with the approver role must decide this."),
    );
  }

  update(asked);
  return {
    node,
    update,
    abandon: () => node.dataset.status === "pending" && update({ ...asked, status: "cancelled" }),
  };
}
