// The filters above the list of runs.

import { h } from "../../lib/dom.js";
import { optionsOf, switcher } from "../../ui/fields.js";

/** @typedef {Record<string, string | undefined>} Filter */

const STATUSES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"];
const NARROWING = ["agent", "status", "user", "thread", "trigger"];

/** Delegates' runs would crowd the plain list, but a filter must find them. @param {Filter} filter @returns {Params} */
export function queryOf({ kind, ...filter }) {
  const isNarrowed = NARROWING.some((key) => filter[key]);
  const root = kind ? { top: true, delegated: false }[kind] : isNarrowed ? undefined : true;
  return { root, trials: kind === "all" || undefined, ...filter };
}

/**
 * A name that is typed, since that of a deleted agent or of a user is in no list.
 * @param {string} key @param {string | undefined} initial @param {(value: string) => void} choose @param {string[]} [known]
 */
export function nameFilter(key, initial, choose, known) {
  const list = known && h("datalist", { id: `known-${key}s` }, optionsOf(known));
  const input = h("input", {
    type: "search",
    value: initial,
    list: list?.id,
    placeholder: `Any ${key}`,
    autocapitalize: "off",
    "aria-label": `Filter by ${key}`,
  });
  let chosen = initial ?? "";
  const apply = () => input.value.trim() !== chosen && choose((chosen = input.value.trim()));
  input.addEventListener("change", apply);
  input.addEventListener("input", () => (!input.value || known?.includes(input.value)) && apply());
  return [input, list];
}

/** @param {Filter} initial @param {Agent[]} agents @param {(filter: Filter) => void} changed */
export function filterBar(initial, agents, changed) {
  let filter = initial;
  const set = (/** @type {string} */ key) => (/** @type {string} */ value) =>
    changed((filter = { ...filter, [key]: value }));
  /** @type {[string, string][]} */
  const kinds = [
    ["", "Top-level or matching"],
    ["top", "Top-level only"],
    ["delegated", "Delegated only"],
    ["all", "All, with trials"],
  ];
  return h(
    "div",
    "toolbar filters",
    nameFilter("agent", filter.agent, set("agent"), [...agents.map(({ name }) => name), "hub"]),
    switcher("Filter by status", [["", "Any status"], ...STATUSES], filter.status, set("status")),
    ["user", "thread", "trigger"].map((key) => nameFilter(key, filter[key], set(key))),
    switcher("Filter by kind", kinds, filter.kind, set("kind")),
  );
}
