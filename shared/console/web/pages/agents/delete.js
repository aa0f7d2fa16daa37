// Deleting an agent, after saying who depends on it.

import { h } from "../../lib/dom.js";
import { confirmDelete } from "../../ui/forms.js";
import { facts, link, linksTo, notice } from "../../ui/parts.js";

const COUNTED = 100;

/** @param {View} view @param {Agent} agent */
export async function deleteAgent(view, { name, memory }) {
  const isIt = (/** @type {string} */ other) => other.toLowerCase() === name.toLowerCase();
  const live = ["running", "waiting", "queued"].map((status) =>
    view.api.page(["runs"], { agent: name, status }, COUNTED),
  );
  /** @type {[Agent[], Trigger[], Settings, {items: Run[], next_cursor: string | null}[]]} */
  const [agents, triggers, settings, runs] = await Promise.all([
    view.api.all(["agents"]),
    view.api.all(["triggers"]),
    view.api.get(["settings"]),
    Promise.all(live),
  ]);
  /** @param {string} section @param {{name: string}[]} some */
  const named = (section, some) =>
    some.length > 0 &&
    linksTo(
      view,
      section,
      some.map((each) => each.name),
    );
  const others = agents.filter((other) => !isIt(other.name));
  const starters = named(
    "triggers",
    triggers.filter(({ agent }) => isIt(agent)),
  );
  const liveRuns = runs.flatMap(({ items }) => items).length;
  const counted = `${liveRuns}${runs.some(({ next_cursor }) => next_cursor) ? " or more" : ""}`;
  const affected = facts([
    [
      "Stop delegating to it",
      named(
        "agents",
        others.filter((it) => it.delegation === "team" || it.delegates.some(isIt)),
      ),
    ],
    ["Live runs cancelled", liveRuns > 0 && link(view.href(["runs"], { agent: name }), counted)],
    ["End users", settings.end_users?.agents?.some(isIt) && "can no longer talk to it"],
  ]);
  const consequence = [
    starters && notice("warn", "It cannot be deleted while these triggers start it: ", starters, "."),
    h("p", {}, `Its versions${memory === "agent" ? " and its own notes" : ""} go with it. Its past runs stay.`),
    affected.children.length
      ? h("div", "boxed", affected)
      : h("p", {}, "It has no live run, and no agent delegates to it."),
  ];
  confirmDelete(view, ["agents", name], consequence, () => {
    view.unsaved = false;
    view.go(["agents"]);
  });
}
