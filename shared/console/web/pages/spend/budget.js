// This month's spend against the budget, and the live runs that are adding to it.

import { h, refill, styled } from "../../lib/dom.js";
import { approximate, cost, count, money, price, tokens } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { badge, card, clipped, link, notice, rowLink, table } from "../../ui/parts.js";

const REFRESH_MILLISECONDS = 10_000;
/** Of each status. */
const SHOWN = 20;
const NEARLY_SPENT = 0.8;

/** @param {View} view */
export async function budgetCard(view) {
  /** @type {Column<Run>[]} */
  const columns = [
    { title: "Live run", cell: (run) => rowLink(view.href(["runs", run.id]), run.agent) },
    { title: "Task", class: "minor fill", cell: (run) => clipped(run.input) },
    { title: "Status", cell: (run) => badge(run.status) },
    { title: "Tokens", class: "minor number", cell: ({ tree_usage: it }) => approximate(it, count(tokens(it))) },
    { title: "Cost so far", class: "number", cell: (run) => cost(run.tree_usage) },
  ];
  const body = h("div", "budget");
  const read = async () => {
    const since = `${new Date().toISOString().slice(0, 8)}01`;
    const statuses = ["running", "waiting", "queued"];
    const lists = statuses.map((status) => view.api.page(["runs"], { status, root: true, trials: true }, SHOWN));
    /** @type {[UsageReport, {items: Run[], next_cursor: string | null}[]]} */
    const [month, pages] = await Promise.all([view.api.get(["usage"], { since, limit: 1 }), Promise.all(lists)]);
    // A run that changed its status between two of the reads is in both.
    const runs = [...new Map(pages.flatMap(({ items }) => items).map((run) => [run.id, run])).values()];
    const more = statuses.filter((_, index) => pages[index].next_cursor);
    refill(
      body,
      gauge(view, month),
      runs.length ? table(columns, runs) : h("p", "pad muted", "No run is live."),
      more.map((status) => h("p", "pad", link(view.href(["runs"], { status }), `More runs are ${status}`))),
    );
    return REFRESH_MILLISECONDS;
  };
  poll(view.signal, read, await read());
  return card("This month", null, body);
}

/** @param {View} view @param {UsageReport} month */
function gauge(view, { total, month_cost_usd: spent, monthly_budget_usd: budget }) {
  const figure = h("strong", "figure", cost({ ...total, cost_usd: spent }));
  if (budget === null) {
    return h(
      "p",
      "pad",
      figure,
      " with no budget. ",
      view.can("admin") && link(view.href(["settings"]), "Set a budget"),
    );
  }
  const share = budget ? spent / budget : 1;
  const tone = share >= 1 ? "bad" : share >= NEARLY_SPENT ? "warn" : "accent";
  const percent = Math.min(100, Math.floor(100 * share));
  const meter = { class: `gauge ${tone}`, role: "meter", "aria-label": "Budget spent", "aria-valuenow": percent };
  const spentAll = "The budget is spent. Live runs wait until the next UTC month, or until it is raised in ";
  return h(
    "div",
    "pad stack",
    h("p", {}, figure, ` of ${price(budget)}`, share < 1 && `, with ${approximate(total, money(budget - spent))} left`),
    h("div", meter, styled(h("span"), { width: `${percent}%` })),
    share >= 1 && notice("bad", spentAll, link(view.href(["settings"]), "Settings"), "."),
  );
}
