// The list of runs.

import { h, refill } from "../lib/dom.js";
import { cost, count, elapsed, isWorking, tokens } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { switcher } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { badge, button, card, clipped, empty, link, muted, page, rowLink, table, time } from "../ui/parts.js";
import { startRun } from "./runs/start.js";

const PAGE = 50;
const STATUSES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"];

/** @param {View} view */
export default async function runs(view) {
  if (view.path.length) return (await import("./runs/run.js")).default(view);
  const { cursor, ...filter } = Object.fromEntries(view.query);
  // An agent that only ever works for others would otherwise seem to have no runs.
  const query = { root: filter.agent ? undefined : true, ...filter, cursor, limit: PAGE };
  const isNarrowed = view.query.size > 0;
  /** @type {[List<Run>, List<Agent>]} */
  const [first, agents] = await Promise.all([view.api.get(["runs"], query), view.api.get(["agents"], { limit: 200 })]);

  const start = () =>
    view.can("runner") &&
    button("Start run", () => startRun(view, { agent: filter.agent }), { kind: "primary", icon: "run" });
  const nothing = isNarrowed
    ? empty(
        "search",
        "No runs match",
        "Nothing that is still kept fits these filters.",
        link(view.href(["runs"]), "Show all runs"),
      )
    : first.items.length === 0 && firstSteps(view, await view.api.all(["providers"]), agents.items);
  const list = h("div", "stack");
  /** @param {List<Run>} runs */
  const show = ({ items, next_cursor }) => {
    const older =
      next_cursor &&
      h("a", { class: "button", href: view.href(["runs"], { ...filter, cursor: next_cursor }) }, "Older");
    const newest = cursor && h("a", { class: "button", href: view.href(["runs"], filter) }, "Newest");
    refill(
      list,
      items.length ? card(null, null, table(columns(view), items)) : nothing,
      h("div", "actions", newest, older),
    );
    return items.some(isWorking) ? 2000 : 10_000;
  };
  poll(view.signal, async () => show(await view.api.get(["runs"], query)), show(first));

  /** @param {string} key @param {string} any @param {string[]} values */
  const choice = (key, any, values) => {
    const known = new Set([...values, filter[key]].filter(Boolean));
    return switcher(`Filter by ${key}`, [["", any], ...known], filter[key], (value) =>
      view.go(["runs"], { ...filter, [key]: value }),
    );
  };
  const filters = h(
    "div",
    "toolbar",
    choice(
      "agent",
      "Any agent",
      agents.items.map(({ name }) => name),
    ),
    choice("status", "Any status", STATUSES),
    ["trigger", "thread", "user"].map((key) => filter[key] && choice(key, `Any ${key}`, [])),
  );
  return page({ title: "Runs", actions: start() }, (isNarrowed || first.items.length > 0) && filters, list);
}

/** @param {View} view @returns {Column<Run>[]} */
const columns = (view) => [
  { title: "Status", cell: (run) => badge(run.status) },
  { title: "Agent", cell: (run) => rowLink(view.href(["runs", run.id]), run.agent) },
  { title: "Task", class: "fill", cell: (run) => clipped(run.input) },
  {
    title: "Started by",
    class: "minor",
    cell: (run) => muted(run.parent ? "delegation" : (run.trigger ?? run.started_by)),
  },
  { title: "Tokens", class: "minor number", cell: (run) => count(tokens(run.tree_usage)) },
  { title: "Cost", class: "minor number", cell: (run) => cost(run.tree_usage) },
  {
    title: "Took",
    class: "minor number",
    cell: (run) => (run.started_at ? elapsed(run.started_at, run.finished_at) : "–"),
  },
  { title: "Started", class: "minor number", cell: (run) => (run.started_at ? time(run.started_at) : "–") },
];

/** @param {View} view @param {Provider[]} providers @param {Agent[]} agents */
function firstSteps(view, providers, agents) {
  /** @param {boolean} isDone @param {Child} title @param {string} about */
  const step = (isDone, title, about) =>
    h(
      "li",
      isDone ? "done" : "",
      h("span", "step-mark", isDone && [icon("check"), h("span", "unseen", "Done:")]),
      h("div", {}, title, h("small", {}, about)),
    );
  const steps = h(
    "ol",
    "steps",
    step(
      providers.length > 0,
      link(view.href(["providers"]), "Add a provider"),
      "Anthropic, OpenAI, Gemini, Bedrock, a local server, or a plugin.",
    ),
    step(
      agents.length > 0,
      link(view.href(["agents"]), "Define an agent"),
      "A model, instructions, and the tools that it may use.",
    ),
    step(false, "Start a run", "Give the agent a task and watch it work."),
  );
  return empty("run", "No runs yet", "Three steps lead to the first one.", steps);
}
