// The runs of one tree, each with a bar for when it worked.

import { h, styled } from "../../lib/dom.js";
import { approximate, cost, count, tokens } from "../../lib/format.js";
import { muted, toneOf } from "../../ui/parts.js";

/** @param {View} view @param {Run[]} family @param {Run} current */
export function tree(view, family, current) {
  const span = (/** @type {Run} */ run) => [
    Date.parse(run.created_at),
    run.finished_at ? Date.parse(run.finished_at) : Date.now(),
  ];
  const times = family.flatMap(span);
  const first = Math.min(...times);
  const share = (/** @type {number} */ milliseconds) => `${(100 * milliseconds) / (Math.max(...times) - first || 1)}%`;
  const inOrder = family.toSorted((a, b) => a.created_at.localeCompare(b.created_at) || a.id.localeCompare(b.id));

  /** @param {Run} run @param {number} depth @returns {Child} */
  const branch = (run, depth) => {
    const [from, to] = span(run);
    const spent =
      run.usage.cost_usd === null ? `${approximate(run.usage, count(tokens(run.usage)))} tokens` : cost(run.usage);
    const name = styled(h("span", "clip grow", run.agent), { "padding-left": `${depth * 14}px` });
    const bar = styled(h("span", toneOf(run.status)), { "margin-left": share(from - first), width: share(to - from) });
    const attributes = { href: view.href(["runs", run.id]), "aria-current": run.id === current.id && "true" };
    return [
      h(
        "a",
        attributes,
        h("span", "entry-head", name, h("small", toneOf(run.status), run.status), muted(spent)),
        h("span", "bar", bar),
      ),
      inOrder.filter(({ parent }) => parent === run.id).map((child) => branch(child, depth + 1)),
    ];
  };
  const tops = inOrder.filter(({ parent }) => !family.some(({ id }) => id === parent));
  return h(
    "nav",
    { class: "tree", "aria-label": "Delegation tree" },
    tops.map((run) => branch(run, 0)),
  );
}
