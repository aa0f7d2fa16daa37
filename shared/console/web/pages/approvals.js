// Every call in the team that waits for a person.

import { h } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { empty, link, page } from "../ui/parts.js";
import { approvalCard } from "./runs/approval.js";

const REFRESH_MILLISECONDS = 5000;

/** @param {View} view */
export default async function approvals(view) {
  const list = h("div", "stack");
  const hint = "To have a call wait here, tick “Ask first” beside the tool in its agent's grants.";
  const none = empty("approval", "Nothing is waiting for you", hint, link(view.href(["agents"]), "Open Agents"));
  /** @type {Map<string, ReturnType<typeof approvalCard>>} */
  const cards = new Map();

  // Cards never move or leave, so that a click cannot land on a call that was not read.
  const show = async () => {
    /** @type {Approval[]} */
    const pending = (await view.api.get(["approvals"])).items;
    for (const approval of pending.filter(({ id }) => !cards.has(id))) {
      const card = approvalCard(
        view,
        approval,
        view.refreshShell,
        link(view.href(["runs", approval.root_run]), "Open run"),
      );
      cards.set(approval.id, card);
      list.append(card.node);
    }
    none.hidden = cards.size > 0;
    for (const [id, card] of cards) {
      if (card.node.dataset.status !== "pending" || pending.some((approval) => approval.id === id)) continue;
      /** @type {Approval} */
      const latest = await view.api.get(["approvals", id]);
      if (latest.status !== "pending") card.update(latest);
    }
    return REFRESH_MILLISECONDS;
  };
  poll(view.signal, show, await show());
  return page(
    { title: "Approvals", about: "Approving runs exactly the call that is shown. A run costs nothing while it waits." },
    none,
    list,
  );
}
