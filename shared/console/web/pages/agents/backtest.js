// A backtest before saving: an agent's recent runs, replayed from their first step on the definition in the form.

import { ApiError } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { cost, messageOf, money, plural, revealed } from "../../lib/format.js";
import { once } from "../../lib/once.js";
import { numberField, selectField } from "../../ui/fields.js";
import { dialog, form } from "../../ui/forms.js";
import { badge, button, clipped, code, notice } from "../../ui/parts.js";

const SIZES = [5, 10, 25, 50];
const VERDICTS = ["same", "wording", "changed", "inconclusive"];
const WAIT_SECONDS = 20;
const PAUSE_MILLISECONDS = 1000;

/** @type {Record<Schemas["How"], string>} */
const HOW = {
  calls: "its calls differ",
  status: "it ends another way",
  output_json: "its structured output differs",
  files: "its files differ",
  text: "its words differ",
};

/** @param {Run[]} runs */
function costOf(runs) {
  const usages = runs.map((run) => run.tree_usage);
  return cost({
    cost_usd: usages.reduce((sum, usage) => sum + (usage.cost_usd ?? 0), 0),
    unpriced_calls: usages.reduce((sum, usage) => sum + (usage.unpriced_calls ?? 0), 0),
    estimated: usages.some((usage) => usage.estimated),
  });
}

/** @param {View} view @param {string} agent @param {object} definition */
export async function backtest(view, agent, definition) {
  const most = Math.max(...SIZES);
  const pages = await Promise.all(
    ["succeeded", "failed"].map((status) => view.api.page(["runs"], { agent, status }, most)),
  );
  /** @type {Run[]} */
  const recent = pages
    .flatMap(({ items }) => items)
    .filter((run) => run.started_at)
    .sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
  const title = `Backtest ${agent}`;
  if (!recent.length) return void dialog(title, h("p", "pad", "It has no finished run to replay. Start one first."));

  const sizes = new Set(SIZES.map((size) => Math.min(size, recent.length)));
  const size = selectField(
    "Replay",
    [...sizes].map((size) => [String(size), `The last ${plural(size, "run")}`]),
  );
  const limit = numberField("Most cost of each, USD", undefined, { min: 0, placeholder: "The agent's own limit" });
  const chosen = () => recent.slice(0, Number(size.value()));
  const warning = h("span");
  const warn = () =>
    (warning.textContent = `This may cost money: the model is called again wherever your edits change its request. These runs cost ${costOf(chosen())} the first time.`);
  size.node.addEventListener("change", warn);
  warn();

  const action = () => {
    const closed = new AbortController();
    node.addEventListener("close", () => closed.abort());
    const results = replayAll(view, chosen(), { step: 1, definition, max_cost_usd: limit.value() }, closed.signal);
    question.replaceWith(results);
    node.classList.add("wide");
    results.querySelector("button")?.focus();
  };
  const question = form(
    { submit: "Start backtest", action, beside: button("Cancel", () => node.close()) },
    h(
      "p",
      {},
      "Each run is replayed on your edits, which are not saved. Tools give their recorded results, and are not called.",
    ),
    size.node,
    limit.node,
    notice("warn", warning),
  );
  const node = dialog(title, question);
}

/** One at a time, so that a stop or a refusal wastes at most one. @param {View} view @param {Run[]} runs @param {object} request @param {AbortSignal} closed */
function replayAll(view, runs, request, closed) {
  const stopped = new AbortController();
  const signal = AbortSignal.any([closed, stopped.signal]);
  const [summary, list, refusal] = [
    h("p", { class: "grow", role: "status" }),
    h("ol", "items"),
    h("div", { role: "alert" }),
  ];
  let isOver = false;
  const stop = button("Stop", () => (isOver ? stop.closest("dialog")?.close() : stopped.abort()));
  /** @type {Run[]} */
  const trials = [];
  /** @type {string[]} */
  const verdicts = [];
  /** @param {string} state */
  const report = (state) => {
    const counts = VERDICTS.map((verdict) => `${verdicts.filter((each) => each === verdict).length} ${verdict}`);
    const tally = `${state} ${verdicts.length} of ${runs.length}: ${counts.join(", ")}.`;
    fill(summary, h("strong", {}, tally), h("small", {}, `Those cost ${costOf(trials)}.`));
  };
  (async () => {
    try {
      for (const run of runs) {
        report("Replaying. Done");
        const trial = await replay(view, run, request, signal).catch((error) => {
          // The run has gone since it was listed, which says nothing of the others.
          if (error instanceof ApiError && [404, 410].includes(error.status)) return error;
          throw error;
        });
        if (!(trial instanceof Error)) trials.push(trial);
        verdicts.push(verdictOf(trial));
        list.append(result(view, run, trial));
      }
    } catch (error) {
      if (!signal.aborted) fill(refusal, notice("bad", messageOf(error)));
    }
    report(verdicts.length < runs.length ? "Stopped after" : "Replayed");
    isOver = true;
    fill(stop, "Back to my edits");
  })();
  return h("div", {}, h("div", "pad stack", h("div", "toolbar", summary, stop), refusal), list);
}

/** @param {View} view @param {Run} run @param {object} request @param {AbortSignal} signal @returns {Promise<Run>} */
async function replay(view, run, request, signal) {
  signal.throwIfAborted();
  const send = once(view.api);
  const fork = () => send(["runs", run.id, "fork"], request);
  /** @type {Run} */
  let trial = await fork().catch((error) =>
    error instanceof ApiError && !error.status ? fork() : Promise.reject(error),
  );
  try {
    while (!trial.finished_at) {
      // The API answers at once for a run that waits, as one does at the budget.
      if (trial.status === "waiting") await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
      trial = await view.api.until(signal).get(["runs", trial.id], { wait: WAIT_SECONDS });
    }
    return trial;
  } finally {
    // A trial that nobody watches would go on spending.
    if (!trial.finished_at) await view.api.send("POST", ["runs", trial.id, "cancel"]);
  }
}

/** @param {Run | Error} trial */
const verdictOf = (trial) => (trial instanceof Error ? undefined : trial.comparison?.verdict) ?? "inconclusive";

/** @param {View} view @param {Run} run @param {Run | Error} trial */
function result(view, run, trial) {
  const verdict = verdictOf(trial);
  const head = h("div", "toolbar", badge(verdict), h("span", "grow", clipped(run.input)));
  if (trial instanceof Error) return h("li", "stack", head, h("small", {}, trial.message));
  // In a tab of its own, which leaves the edits in this one. With an opener, that tab starts with this one's token.
  head.append(h("a", { href: view.href(["runs", trial.id]), target: "_blank", rel: "opener" }, "Open the trial"));
  const { difference, original, trial: replayed } = trial.comparison ?? {};
  /** @param {string} when @param {Schemas["Side"] | undefined} side @param {string} text */
  const column = (when, side, text) =>
    h(
      "div",
      "field",
      h("h3", {}, when, side && `: ${plural(side.steps, "step")}, ${money(side.cost_usd)}`),
      code(revealed(text)),
    );
  return h(
    "li",
    "stack",
    head,
    verdict === "inconclusive" &&
      !difference &&
      h("small", {}, trial.error?.message ?? run.error?.message ?? `The trial was ${trial.status}.`),
    difference && [
      h("small", {}, `At step ${difference.step} of ${difference.agent}, ${HOW[difference.how]}.`),
      h("div", "across", column("Before", original, difference.original), column("Now", replayed, difference.trial)),
    ],
  );
}
