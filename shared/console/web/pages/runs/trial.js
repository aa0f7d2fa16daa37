// A trial beside the run that it replays.

import { h, refill } from "../../lib/dom.js";
import { money, plural, revealed } from "../../lib/format.js";
import { badge, card, code, link, muted, notice } from "../../ui/parts.js";
import { follow } from "./follow.js";
import { Timeline } from "./timeline.js";

/** @typedef {Schemas["Comparison"]} Comparison */

/** @type {Record<Comparison["verdict"], string>} */
const VERDICTS = {
  same: "It did and said the same as the original.",
  wording: "Only its words differ from the original's.",
  changed: "It behaved differently from the original.",
  inconclusive: "An outage, a cancellation or a limit cut one of them short before they differed.",
};

/** @type {Record<Schemas["How"], string>} */
const DIFFERENCES = {
  calls: "calls",
  status: "status",
  output_json: "structured output",
  files: "files",
  text: "text",
};

/** @param {Run} trial */
export function verdictOf({ comparison, status }) {
  return comparison ? badge(comparison.verdict) : badge(status);
}

/** @param {View} view @param {Run | undefined} original Undefined once it is no longer kept. @param {Timeline} timeline The trial's. */
export function sideBySide(view, original, timeline) {
  const [verdict, originalNote, trialNote] = [h("div"), h("span"), h("span")];
  /** @param {string} title @param {Child} note @param {Child} body @param {string} [href] */
  const column = (title, note, body, href) => {
    const node = card(href ? link(href, title) : title, note, body);
    node.ariaLabel = title;
    return node;
  };
  /** @type {Child} */
  let before = notice("plain", "The original is no longer kept.");
  if (original) {
    const replayed = new Timeline(view, original, { changed: () => {} });
    replayed.setRun(original);
    follow(view, original.id, replayed, { streams: () => false, pause: () => 5000 });
    before = replayed.node;
  }
  const href = original && view.href(["runs", original.id]);
  return {
    node: h(
      "div",
      "stack",
      verdict,
      h("div", "pair", column("Original", originalNote, before, href), column("Trial", trialNote, timeline.node)),
    ),
    /** @param {Run} trial */
    show(trial) {
      const { comparison } = trial;
      if (!comparison) return;
      refill(
        verdict,
        card(["Comparison", verdictOf(trial)], null, h("div", "pad stack", explain(view, trial, comparison))),
      );
      refill(originalNote, figures(comparison.original));
      refill(trialNote, figures(comparison.trial));
    },
  };
}

/** @param {Schemas["Side"]} side */
const figures = ({ status, steps, cost_usd }) =>
  muted([status, plural(steps, "step"), cost_usd !== null && money(cost_usd)].filter(Boolean).join(" · "));

/** @param {View} view @param {Run} trial @param {Comparison} comparison */
function explain(view, trial, { verdict, difference }) {
  /** @param {string} title @param {string} text */
  const side = (title, text) => h("div", "fold-body", h("h3", {}, title), code(revealed(text)));
  const whose = difference?.run !== trial.id &&
    difference && [" of ", link(view.href(["runs", difference.run]), difference.agent)];
  return [
    h(
      "p",
      {},
      VERDICTS[verdict],
      difference && [
        ` The first difference is in the ${DIFFERENCES[difference.how]} at step ${difference.step}`,
        whose,
        ".",
      ],
    ),
    difference && h("div", "pair", side("The original", difference.original), side("The trial", difference.trial)),
    h("small", {}, "Beside the original, a trial's cost counts each reused reply at what it first cost."),
  ];
}
