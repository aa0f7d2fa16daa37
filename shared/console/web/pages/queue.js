// The runs that have not begun, in the order in which they came.

import { ApiError } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { count, plural, price } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { badge, button, card, clipped, empty, link, muted, page, rowButton, table, time } from "../ui/parts.js";
import { steady } from "../ui/steady.js";
import { confirmCancel } from "./runs/actions.js";

const PAGE = 100;
const REFRESH_MILLISECONDS = 5000;
/** A run may be listed a little after it was made. */
const OVERLAP_MILLISECONDS = 60_000;

/** @param {View} view */
export default async function queue(view) {
  /** @type {[Settings, Run[]]} */
  const [settings, first] = await Promise.all([view.api.get(["settings"]), queued(view)]);
  const rows = table(COLUMNS, []);
  const [list, tally] = [h("div", "queue", card(null, null, rows)), h("span", { role: "status" })];
  const why = "A run is queued while its thread is busy, or the team is at its limit of live runs or its budget.";
  const none = empty("queue", "Nothing is queued", why, link(view.href(["settings"]), "See the limits"));
  /** @type {Map<string, ReturnType<typeof row>>} */
  const drawn = new Map();
  let [wanted, runs] = [PAGE, first];

  // A run that leaves the queue keeps its row, so that no Cancel moves.
  const draw = () => {
    for (const [index, run] of runs.entries()) {
      if (!drawn.has(run.id) && index < wanted) {
        const made = row(view, run, () => wake());
        drawn.set(run.id, made);
        rows.querySelector("tbody")?.append(made.node);
      }
      drawn.get(run.id)?.stand(index + 1);
    }
    const shown = runs.length > wanted ? `, of which the first ${count(wanted)} are shown` : "";
    refill(tally, runs.length > 0 && muted(`${plural(runs.length, "run")} queued${shown}`));
    [list.hidden, none.hidden, more.hidden] = [!drawn.size, drawn.size > 0, !shown];
  };
  const more = button("Show more", () => {
    wanted += PAGE;
    draw();
  });
  draw();

  /** The list has no index of queued runs, so later reads go no further back than they must. */
  let since = runs[0]?.created_at ?? (await newest(view));
  const step = async () => {
    const latest = await newest(view);
    runs = await queued(view, since && new Date(Date.parse(since) - OVERLAP_MILLISECONDS).toISOString());
    since = runs[0]?.created_at ?? latest;
    draw();
    const still = new Set(runs.map(({ id }) => id));
    for (const [id, made] of drawn) if (!still.has(id)) await made.settle();
    return REFRESH_MILLISECONDS;
  };
  const wake = poll(view.signal, step, REFRESH_MILLISECONDS);

  const limits = [
    settings.max_live_runs !== null && `${plural(settings.max_live_runs, "run")} at a time`,
    settings.monthly_budget_usd !== null && `${price(settings.monthly_budget_usd)} a month`,
  ].filter(Boolean);
  const about = [
    "Runs begin in this order, but one whose thread is busy lets the others by.",
    limits.length > 0 && ` The team is limited to ${limits.join(" and ")}.`,
  ];
  return page({ title: "Queue", about }, none, list, h("div", "toolbar", tally, more));
}

/** Oldest first. @param {View} view @param {string} [since] @returns {Promise<Run[]>} */
const queued = async (view, since) => (await view.api.all(["runs"], { status: "queued", root: true, since })).reverse();

/** @param {View} view @returns {Promise<string | undefined>} */
const newest = async (view) => (await view.api.get(["runs"], { limit: 1 })).items[0]?.created_at;

/** @type {Column<never>[]} Rows are added one by one. */
const COLUMNS = [
  ["Place", "place"],
  ["Agent", "name"],
  ["Task", "fill"],
  ["Thread", "minor name"],
  ["Started by", "minor name"],
  ["Queued", "minor number"],
  ["Actions", "buttons"],
].map(([title, look]) => ({ title, class: look, cell: () => null }));

/** @param {View} view @param {Run} run @param {() => void} changed */
function row(view, run, changed) {
  const place = h("span");
  const cancel = rowButton("Cancel", `${run.agent}: ${run.input.slice(0, 80)}`, () =>
    confirmCancel(view, run, changed),
  );
  const action = h("div", {}, view.can("runner") && cancel);
  const cells = [
    place,
    link(view.href(["runs", run.id]), clipped(run.agent)),
    clipped(run.input),
    clipped(run.thread ?? ""),
    muted(clipped(run.trigger ?? run.started_by)),
    time(run.created_at),
    action,
  ];
  const node = h(
    "tr",
    "queued",
    cells.map((cell, index) => h("td", { class: COLUMNS[index].class }, cell)),
  );
  const { release } = steady(view, action, node);
  return {
    node,
    /** @param {number} number */
    stand: (number) => refill(place, number),
    /** Says what became of it. */
    async settle() {
      if (node.className !== "queued") return;
      const { status } = await view.api.get(["runs", run.id]).catch((error) => {
        if (error instanceof ApiError && error.status === 404) return { status: "erased" };
        throw error;
      });
      if (status === "queued") return;
      if (document.activeElement === cancel) node.querySelector("a")?.focus({ preventScroll: true });
      node.className = "left";
      fill(place, badge(["cancelled", "erased"].includes(status) ? status : "started"));
      release();
    },
  };
}
