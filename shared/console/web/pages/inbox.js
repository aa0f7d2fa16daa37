// Everything in the team that a run waits for.

import { ApiError } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { linkSwitcher } from "../ui/fields.js";
import { button, empty, link, muted, page } from "../ui/parts.js";
import { noteTyping } from "./runs/typing.js";
import { waitCard } from "./runs/wait.js";

const PAGE = 50;
const REFRESH_MILLISECONDS = 5000;

/** @type {[Wait["kind"] | "", string][]} */
const KINDS = [
  ["", "Every kind"],
  ["approval", "Approvals"],
  ["question", "Questions"],
  ["client_tool", "Clients' tools"],
  ["sign_in", "Sign-ins"],
  ["timer", "Timers"],
  ["budget", "Budget"],
];

/** @param {View} view */
export default async function inbox(view) {
  const kind = view.query.get("kind") ?? "";
  const [list, tally] = [h("div", "stack"), h("span", { role: "status" })];
  const none = kind
    ? empty("inbox", "Nothing of this kind is waiting", "New ones appear here.", link(view.href(["inbox"]), "Show all"))
    : empty(
        "inbox",
        "Nothing is waiting",
        "Approvals and questions appear here. To have a call wait, tick “Ask first” beside the tool in its agent's grants.",
        link(view.href(["agents"]), "Open Agents"),
      );
  /** @type {Map<string, import("./runs/wait.js").WaitCard>} */
  const cards = new Map();
  const isPending = (/** @type {{node: HTMLElement}} */ { node }) => node.dataset.status === "pending";
  let wanted = PAGE;

  // Cards are only ever added at the end, and leave only when asked to.
  const show = async () => {
    /** @type {List<Wait>} */
    const { items, next_cursor } = await view.api.page(["waits"], { kind }, wanted);
    const hasMore = Boolean(next_cursor);
    for (const wait of items.filter(({ id }) => !cards.has(id))) {
      const card = waitCard(view, wait, changed, link(view.href(["runs", wait.root_run]), "Open run"));
      cards.set(wait.id, card);
      list.append(card.node);
    }
    const listed = new Set(items.map(({ id }) => id));
    for (const [id, card] of cards) {
      if (!isPending(card) || listed.has(id)) continue;
      await view.api.get(["waits", id]).then(card.update, (error) => {
        if (!(error instanceof ApiError && error.status === 404)) throw error;
        card.abandon();
      });
    }
    const pending = count([...cards.values()].filter(isPending).length);
    refill(tally, muted(hasMore ? `The oldest ${pending} are shown, and more are waiting.` : `${pending} waiting`));
    none.hidden = cards.size > 0 || hasMore;
    more.hidden = !hasMore;
    return REFRESH_MILLISECONDS;
  };
  const changed = () => [wake, view.refreshShell].forEach((now) => now());

  const more = button("Show more", async () => {
    const first = cards.size;
    wanted += PAGE;
    await show();
    [...cards.values()][first]?.node.focus({ preventScroll: true });
  });
  const clear = () => {
    for (const [id, card] of cards) if (!isPending(card) && cards.delete(id)) card.node.remove();
    none.hidden = cards.size > 0;
    noteTyping(view);
  };
  const wake = poll(view.signal, show, await show());
  return page(
    {
      title: "Inbox",
      about: "What runs are waiting for, oldest first. Approving makes exactly the call that is shown.",
      actions: [
        linkSwitcher("Filter by kind", KINDS, kind, (kind) => view.href(["inbox"], { kind })),
        button("Clear ended", clear),
      ],
    },
    none,
    list,
    h("div", "toolbar", tally, more),
  );
}
