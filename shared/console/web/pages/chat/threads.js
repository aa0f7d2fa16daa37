// The list of threads, the last used first.

import { ApiError } from "../../lib/api.js";
import { h, refill } from "../../lib/dom.js";
import { poll } from "../../lib/poll.js";
import { button, clipped, time } from "../../ui/parts.js";
import { nameFilter } from "../runs/filters.js";

const PAGE = 30;
const REFRESH_MILLISECONDS = 15_000;

/** @param {View} view */
export async function threadList(view) {
  const filter = { agent: view.query.get("agent") ?? "", user: view.query.get("user") ?? "" };
  const list = h("nav", { class: "tree", "aria-label": "Threads" });
  let [wanted, latest] = [PAGE, 0];

  /** @param {Schemas["Thread"]} thread */
  const item = ({ id, name, agent, user, last_used_at }) =>
    h(
      "a",
      { href: view.href(["chat", id], filter), "aria-current": id === view.path[0] && "page" },
      h("strong", {}, clipped(name)),
      h("small", "entry-head", h("span", "clip grow", user ? `${agent}, for ${user}` : agent), time(last_used_at)),
    );

  const show = async () => {
    const turn = ++latest;
    let none = filter.agent || filter.user ? "No threads match." : "No threads yet.";
    const { items, next_cursor } = await view.api.page(["threads"], filter, wanted).catch((error) => {
      if (!(error instanceof ApiError) || error.mayPass) throw error;
      none = error.message;
      return { items: [], next_cursor: null };
    });
    if (turn === latest) {
      refill(list, items.length ? items.map(item) : h("p", "pad muted", none));
      more.hidden = !next_cursor;
    }
    return REFRESH_MILLISECONDS;
  };
  const more = button(
    "Show more",
    async () => {
      const first = list.children.length;
      wanted += PAGE;
      await show();
      list.querySelectorAll("a")[first]?.focus();
    },
    { kind: "quiet" },
  );
  const wake = poll(view.signal, show, await show());

  const filters = /** @type {const} */ (["agent", "user"]).map((key) =>
    nameFilter(key, filter[key], (value) => {
      [filter[key], wanted] = [value, PAGE];
      view.remember(filter);
      wake();
    }),
  );
  return h("aside", "card threads", h("div", "filter", filters), list, more);
}
