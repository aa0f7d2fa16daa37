// The list of runs.

import { ApiError } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { approximate, cost, count, elapsed, isWorking, messageOf, tokens } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { icon } from "../ui/icons.js";
import { badge, button, card, clipped, empty, link, muted, notice, page, rowLink, table, time } from "../ui/parts.js";
import { filterBar, queryOf } from "./runs/filters.js";
import { startRun } from "./runs/start.js";

const PAGE = 50;

/** Each team's list as it was last seen, for the way back from a run. @type {Map<string, string>} */
const lastSeen = new Map();

/** @param {View} view */
export default async function runs(view) {
  if (view.path.length) {
    return (await import("./runs/run.js")).default(view, ["Runs", lastSeen.get(view.team) ?? view.href(["runs"])]);
  }
  const list = h("div", "stack");
  /** @type {Record<string, string | undefined>} */
  let { cursor, ...filter } = Object.fromEntries(view.query);
  let search = new AbortController();

  const find = () => {
    search.abort();
    const signal = AbortSignal.any([view.signal, (search = new AbortController()).signal]);
    lastSeen.set(view.team, view.href(["runs"], { ...filter, cursor }));
    let isFirst = true;
    const step = async () => {
      // The API reads only so many runs a request, so a rare match can take several.
      let [requests, found] = [0, /** @type {List<Run>} */ ({ items: [], next_cursor: cursor ?? null })];
      do {
        if (requests++ && isFirst)
          refill(list, h("p", { class: "pad muted", role: "status" }, "Searching older runs…"));
        found = await view.api.get(["runs"], { ...queryOf(filter), cursor: found.next_cursor, limit: PAGE });
        if (signal.aborted) return null;
      } while (!found.items.length && found.next_cursor);
      isFirst = false;
      show(found);
      return (found.items.some(isWorking) ? 2000 : 10_000) * requests;
    };
    /** @param {unknown} error */
    const refused = (error) => {
      if (!(error instanceof ApiError) || error.mayPass || signal.aborted) throw error;
      refill(list, notice("bad", messageOf(error)));
      return null;
    };
    poll(signal, () => step().catch(refused));
  };

  /** @param {List<Run>} runs */
  const show = ({ items, next_cursor }) => {
    /** @param {string} label @param {string} [cursor] */
    const turn = (label, cursor) =>
      h("a", { class: "button", href: view.href(["runs"], { ...filter, cursor }) }, label);
    refill(
      list,
      items.length ? card(null, null, table(columns(view), items)) : none(),
      h("div", "actions", cursor && turn("Newest"), next_cursor && turn("Older", next_cursor)),
    );
  };

  /** @type {Agent[]} */
  const agents = await view.api.all(["agents"]);
  const isNew = !view.query.size && !(await view.api.get(["runs"], { limit: 1 })).items.length;
  const providers = isNew && (await view.api.all(["providers"]));
  const none = () =>
    providers
      ? firstSteps(view, providers, agents)
      : empty(
          "search",
          cursor ? "No older runs match" : "No runs match",
          "Nothing that is still kept fits these filters.",
          link(view.href(["runs"]), "Show all runs"),
        );
  if (isNew) show({ items: [], next_cursor: null });
  find();

  const filters = filterBar(filter, agents, (chosen) => {
    [filter, cursor] = [chosen, undefined];
    // Drawing the page again would take the keyboard out of the filters.
    view.remember(filter);
    find();
  });
  const start = button("Start run", () => startRun(view, { agent: filter.agent }), { kind: "primary", icon: "run" });
  return page({ title: "Runs", actions: view.can("runner") && start }, !isNew && filters, list);
}

/** @param {View} view @returns {Column<Run>[]} */
const columns = (view) => [
  { title: "Status", cell: (run) => badge(run.status) },
  { title: "Agent", cell: (run) => rowLink(view.href(["runs", run.id]), run.agent) },
  { title: "Task", class: "fill", cell: (run) => clipped(run.input) },
  {
    title: "Started by",
    class: "minor",
    cell: (run) =>
      muted(clipped(run.is_trial ? "a trial" : run.parent ? "delegation" : (run.trigger ?? run.started_by))),
  },
  { title: "Tokens", class: "minor number", cell: (run) => approximate(run.tree_usage, count(tokens(run.tree_usage))) },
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
