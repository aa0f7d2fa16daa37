// Spend by day, as a stacked chart and a table.

import { h, styled } from "../lib/dom.js";
import { abridged, approximate, cost, count, money, tokens, unpriced } from "../lib/format.js";
import { linkSwitcher } from "../ui/fields.js";
import { card, clipped, empty, fold, link, page, stats, table } from "../ui/parts.js";
import { budgetCard } from "./spend/budget.js";

const DAY = 86_400_000;
const PERIODS = ["7", "30", "90"];
/** The series with a colour of their own. The rest share one. */
const COLOURS = 5;
const MOST_GRID_LINES = 5;
const shortDay = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

const isEstimated = (/** @type {Spend[]} */ some) => some.some(({ usage }) => usage.estimated);

/** @param {View} view */
export default async function spend(view) {
  const chosen = Object.fromEntries(view.query);
  const period = PERIODS.includes(chosen.days) ? Number(chosen.days) : 30;
  const days = Array.from({ length: period }, (_, day) =>
    new Date(Date.now() - (period - 1 - day) * DAY).toISOString().slice(0, 10),
  );
  /** @type {[UsageReport, HTMLElement]} */
  const [report, month] = await Promise.all([
    view.api.get(["usage"], { since: days[0], limit: 1000 }),
    budgetCard(view),
  ]);
  /** @type {Spend[]} */
  const rows = report.next_cursor ? await view.api.all(["usage"], { since: days[0] }) : report.items;
  const by = chosen.by === "model" ? "model" : "agent";
  const unit = chosen.unit ?? (report.total.cost_usd ? "cost" : "tokens");
  /** @param {Spend[]} some @param {(usage: Usage) => number} [figure] */
  const sum = (some, figure = unit === "cost" ? (usage) => usage.cost_usd ?? 0 : tokens) =>
    some.reduce((total, row) => total + figure(row.usage), 0);
  const series = [...Map.groupBy(rows, (row) => row[by] ?? "(no agent)")]
    .map(([name, rows]) => ({ name, rows, total: sum(rows) }))
    .sort((a, b) => b.total - a.total)
    .map((one, rank) => ({ ...one, colour: `series-${Math.min(rank, COLOURS)}` }));

  /** @param {string} key @param {string} label @param {[string, string][]} options @param {string} value */
  const choice = (key, label, options, value) =>
    linkSwitcher(label, options, value, (now) => view.href(["spend"], { ...chosen, [key]: now }));
  const periods = choice(
    "days",
    "Period",
    PERIODS.map((days) => [days, `Last ${days} days`]),
    String(period),
  );
  const { total } = report;
  const figures = stats([
    ["Cost", cost(total), [`in ${period} days`, unpriced(total)].filter(Boolean).join("; ")],
    ["Tokens", approximate(total, count(tokens(total)))],
    [
      "Input",
      approximate(total, count(total.input_tokens)),
      `${Math.round((100 * total.cached_tokens) / (total.input_tokens || 1))}% from cache`,
    ],
    ["Output", approximate(total, count(total.output_tokens))],
  ]);
  const head = {
    title: "Spend",
    about: "A call shows within a minute, on the UTC day that it was made. Only models with prices have a cost.",
    actions: periods,
  };
  if (!rows.length) {
    return page(
      head,
      month,
      empty(
        "spend",
        "Nothing spent in this period",
        "Tokens and cost appear here as runs call their models.",
        link(view.href(["runs"]), "Open Runs"),
      ),
    );
  }

  const stacks = [...Map.groupBy(series, ({ colour }) => colour)].map(([colour, members]) => {
    const byDay = Map.groupBy(
      members.flatMap((one) => one.rows),
      (row) => row.day,
    );
    return {
      colour,
      name: members.length > 1 ? "others" : members[0].name,
      values: days.map((day) => sum(byDay.get(day) ?? [])),
      estimates: days.map((day) => isEstimated(byDay.get(day) ?? [])),
    };
  });
  /** @param {string} title @param {"input_tokens" | "cached_tokens" | "output_tokens"} key */
  const counted = (title, key) => ({
    title,
    class: "minor number",
    cell: (/** @type {{rows: Spend[]}} */ { rows }) =>
      approximate({ estimated: key !== "cached_tokens" && isEstimated(rows) }, count(sum(rows, (usage) => usage[key]))),
  });
  const whole = sum(rows);
  /** @type {Column<(typeof series)[number]>[]} */
  const columns = [
    {
      title: by === "agent" ? "Agent" : "Model",
      class: "fill",
      cell: ({ name, colour }) => h("span", "entry-head", h("span", `swatch ${colour}`), clipped(name)),
    },
    counted("Input", "input_tokens"),
    counted("Cached", "cached_tokens"),
    counted("Output", "output_tokens"),
    {
      title: "Cost",
      class: "number",
      cell: ({ rows }) =>
        cost({
          cost_usd: rows.some(({ usage }) => usage.cost_usd !== null)
            ? sum(rows, (usage) => usage.cost_usd ?? 0)
            : null,
          estimated: isEstimated(rows),
          unpriced_calls: sum(rows, (usage) => usage.unpriced_calls ?? 0),
        }),
    },
    { title: "Share", class: "number", cell: ({ total }) => `${Math.round((100 * total) / (whole || 1))}%` },
  ];
  const switches = [
    choice(
      "unit",
      "Measure",
      [
        ["cost", "Cost"],
        ["tokens", "Tokens"],
      ],
      unit,
    ),
    choice(
      "by",
      "Group",
      [
        ["agent", "By agent"],
        ["model", "By model"],
      ],
      by,
    ),
  ];
  return page(
    head,
    month,
    figures,
    total.estimated &&
      h("p", "muted", "≈ marks a figure that is partly an estimate, for calls whose vendor reported no usage."),
    card(
      "By day",
      switches,
      chart(days, stacks, unit === "cost" ? [money, money] : [count, abridged]),
      table(columns, series),
    ),
  );
}

/** @param {string[]} days @param {{name: string, colour: string, values: number[], estimates: boolean[]}[]} stacks @param {((value: number) => string)[]} formats For a day, and for the axis. */
function chart(days, stacks, [written, onAxis]) {
  const totals = days.map((_, day) => stacks.reduce((total, { values }) => total + values[day], 0));
  const least = (Math.max(...totals) || 1) / MOST_GRID_LINES;
  const magnitude = 10 ** Math.floor(Math.log10(least));
  const step = magnitude * ([1, 2, 2.5, 5].find((round) => round * magnitude >= least) ?? 10);
  const lines = Math.ceil((least * MOST_GRID_LINES) / step);
  const axis = Array.from({ length: lines + 1 }, (_, line) =>
    h("div", {}, h("span", {}, onAxis(step * (lines - line)))),
  );
  const figures = days.map((date, day) => {
    const parts = stacks.filter(({ values }) => values[day] > 0);
    return {
      name: shortDay.format(new Date(date)),
      parts,
      total: approximate({ estimated: parts.some((part) => part.estimates[day]) }, written(totals[day])),
      shares: parts.map(
        (part) => `${part.name}: ${approximate({ estimated: part.estimates[day] }, written(part.values[day]))}`,
      ),
    };
  });
  const bars = figures.map(({ name, parts, total, shares }, day) => {
    const title = [`${name}: ${total}`, ...shares].join("\n");
    const isLabelled = (days.length - 1 - day) % Math.ceil(days.length / 5) === 0;
    return h(
      "div",
      { class: "day", title, role: "img", "aria-label": title },
      parts.map(({ colour, values }) =>
        styled(h("span", colour), { height: `${(100 * values[day]) / (step * lines)}%` }),
      ),
      isLabelled && h("small", {}, name),
    );
  });
  /** @type {Column<(typeof figures)[number]>[]} */
  const columns = [
    { title: "Day", cell: ({ name }) => name },
    { title: "Of which", class: "fill wrap", cell: ({ shares }) => shares.join(", ") },
    { title: "Total", class: "number", cell: ({ total }) => total },
  ];
  return [
    h("div", "chart", h("div", { class: "axis", "aria-hidden": "true" }, axis), h("div", "days", bars)),
    // Only a pointer brings up a bar's figures.
    fold("more daily", "Figures by day", () => table(columns, figures.filter(({ parts }) => parts.length).reverse())),
  ];
}
