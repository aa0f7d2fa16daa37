// The list of agents, and the frame around one agent's pages.

import { h } from "../lib/dom.js";
import { modelName, plural } from "../lib/format.js";
import {
  addButton,
  button,
  card,
  clipped,
  empty,
  filtered,
  muted,
  page,
  rowLink,
  table,
  tabs,
  tag,
  time,
} from "../ui/parts.js";
import { deleteAgent } from "./agents/delete.js";
import { startRun } from "./runs/start.js";

/** No agent can have this name. */
const NEW = "-";

/** @param {View} view */
export default async function agents(view) {
  const [name, tab] = view.path;
  if (!name) return list(view);
  /** @type {[string, string]} */
  const back = ["Agents", view.href(["agents"])];
  if (name === NEW) return page({ title: "New agent", back }, await (await import("./agents/editor.js")).default(view));

  /** @type {Agent} */
  let agent = await view.api.get(["agents", name]);
  const version = tag(`version ${agent.version}`);
  /** @param {Agent} saved */
  const changed = (saved) => {
    agent = saved;
    version.textContent = `version ${saved.version}`;
  };
  const body = tab
    ? await (await import("./agents/versions.js")).default(view, agent)
    : await (await import("./agents/editor.js")).default(view, agent, changed);
  const actions = [
    view.can("editor") && button("Delete", () => deleteAgent(view, agent)),
    view.can("runner") && button("Start run", () => startRun(view, { agent: agent.name }), { icon: "run" }),
  ];
  const parts = tabs("Agent", [
    ["Definition", view.href(["agents", name]), !tab],
    ["Versions", view.href(["agents", name, "versions"]), Boolean(tab)],
    ["Runs", view.href(["runs"], { agent: agent.name })],
  ]);
  return page({ title: agent.name, back, beside: version, actions }, parts, body);
}

/** @param {View} view */
async function list(view) {
  /** @type {Agent[]} */
  const all = await view.api.all(["agents"]);
  const add = view.can("editor") && addButton("New agent", () => view.go(["agents", NEW]));
  if (!all.length) {
    const next = "An editor defines one from a model, instructions, and the tools that it may use.";
    return page({ title: "Agents" }, empty("agent", "No agents yet", next, add));
  }
  /** @type {Column<Agent>[]} */
  const columns = [
    { title: "Name", cell: (agent) => rowLink(view.href(["agents", agent.name]), agent.name) },
    { title: "Description", class: "fill", cell: (agent) => muted(clipped(agent.description ?? "")) },
    { title: "Model", class: "minor", cell: (agent) => h("code", "clip", modelName(agent.model)) },
    {
      title: "Grants",
      class: "minor",
      cell: (agent) =>
        h(
          "div",
          "tags",
          grants(agent).map((grant) => grant && tag(grant)),
        ),
    },
    { title: "Changed", class: "minor number", cell: (agent) => time(agent.updated_at) },
  ];
  return page(
    { title: "Agents", actions: add },
    card(
      null,
      null,
      filtered("agents", all, (rows) => table(columns, rows)),
    ),
  );
}

/** @param {Agent} agent */
const grants = ({ mcp_servers = [], apis = [], skills = [], delegation, delegates = [], web }) => [
  mcp_servers.length > 0 && plural(mcp_servers.length, "server"),
  apis.length > 0 && plural(apis.length, "API"),
  skills.length > 0 && plural(skills.length, "skill"),
  delegation === "team" ? "whole team" : delegation === "listed" && plural(delegates.length, "delegate"),
  web && "web",
];
