// A run's figures, and the cards beside its timeline.

import { fill, h, refill } from "../../lib/dom.js";
import { keepingFocus } from "../../lib/focus.js";
import { approximate, cost, count, elapsed, isLive, tokens, unpriced } from "../../lib/format.js";
import { dialog } from "../../ui/forms.js";
import { button, card, exactTime, facts, jsonBlock, link, prose, stats, time } from "../../ui/parts.js";
import { definitionOf } from "../agents/definition.js";
import { attachments, outputs } from "./files.js";
import { tree } from "./tree.js";
import { verdictOf } from "./trial.js";

/** Fills `node` again only when `key` changes, for parts that hold a picture or the keyboard. @param {HTMLElement} node @param {unknown} key @param {() => Child} draw */
export function redraw(node, key, draw) {
  if (node.dataset.key === JSON.stringify(key)) return false;
  node.dataset.key = JSON.stringify(key);
  keepingFocus(node, () => fill(node, draw()));
  return true;
}

/** @param {Run} run */
export function summary(run) {
  const all = run.tree_usage;
  const split = `${count(all.input_tokens)} in, ${count(all.output_tokens)} out`;
  const costNote =
    all.cost_usd === null
      ? tokens(all) > 0 && "no prices set"
      : [tokens(all) > tokens(run.usage) && "with its delegates", unpriced(all)].filter(Boolean).join("; ");
  return stats([
    ["Steps", run.steps],
    [
      "Tokens",
      approximate(all, count(tokens(all))),
      all.cached_tokens ? `${split}, ${count(all.cached_tokens)} cached` : split,
    ],
    ["Cost", cost(all), costNote],
    run.started_at
      ? [isLive(run) ? "Elapsed" : "Took", elapsed(run.started_at, run.finished_at)]
      : ["Queued for", elapsed(run.created_at, run.finished_at)],
  ]);
}

/** @param {View} view @param {Run} first @param {Schemas["Beginning"]} beginning */
export function sideCards(view, first, beginning) {
  const [warnings, files, delegation, about, trials] = Array.from({ length: 5 }, () => h("div"));
  /** @param {string} title @param {Child} body */
  const padded = (title, body) => body && card(title, null, h("div", "pad stack", body));
  const metadata = Object.entries(first.metadata);
  const node = h(
    "aside",
    "stack",
    warnings,
    files,
    padded("Attachments", attachments(view, first.id, beginning.attachments)),
    delegation,
    about,
    trials,
    metadata.length > 0 &&
      card("Metadata", null, h("div", "metadata", facts(metadata.map(([key, value]) => [key, prose(value)])))),
  );
  return {
    node,
    /** @param {Run} run @param {Run[]} family */
    show(run, family) {
      refill(warnings, padded("Warnings", run.warnings.length > 0 && run.warnings.map(prose)));
      redraw(files, run.files, () => padded("Files", outputs(view, run)));
      refill(delegation, family.length > 1 && card("Delegation", null, tree(view, family, run)));
      redraw(about, [run.status, run.retried_by], () => card("Details", null, details(view, run)));
    },
    /** @param {Run[]} made */
    showTrials(made) {
      const links = made.map((trial) =>
        h(
          "a",
          { class: "entry-head", href: view.href(["runs", trial.id]) },
          h("span", "grow", time(trial.created_at)),
          verdictOf(trial),
        ),
      );
      refill(
        trials,
        made.length > 0 && card("Trials", null, h("nav", { class: "tree", "aria-label": "Trials" }, links)),
      );
    },
  };
}

/** @param {View} view @param {Run} run */
function details(view, run) {
  // The agent that has this name now may be another, so its versions cannot stand for the run's.
  const agent = `${run.agent}, ${run.is_trial && !run.agent_version ? "unsaved" : `version ${run.agent_version}`}`;
  const show = async () => {
    const definition = definitionOf(await view.api.get(["runs", run.id, "definition"]));
    dialog(agent, h("div", "pad", jsonBlock(definition)));
  };
  return facts([
    ["Agent", button(agent, show, { kind: "quiet inline" })],
    ["Started by", run.parent ? link(view.href(["runs", run.parent]), "its parent run") : run.started_by],
    run.started_at ? ["Started", exactTime(run.started_at)] : ["Queued", exactTime(run.created_at)],
    ["Cancelled by", run.cancelled_by],
    ["User", run.user && link(view.href(["runs"], { user: run.user }), run.user)],
    ["Trigger", run.trigger && link(view.href(["triggers", run.trigger]), run.trigger)],
    ["Thread", run.thread_id ? link(view.href(["chat", run.thread_id]), run.thread) : run.thread],
    ["Retry of", run.retry_of && link(view.href(["runs", run.retry_of]), "an earlier run")],
    ["Retried by", run.retried_by && link(view.href(["runs", run.retried_by]), "a later run")],
    ["Id", h("code", {}, run.id)],
  ]);
}
