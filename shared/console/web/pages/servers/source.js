// One MCP server or API: its tools, and the agents that are granted them.

import { h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { confirmDelete } from "../../ui/forms.js";
import { badge, button, card, clipped, facts, filtered, fold, jsonBlock, linksTo, notice } from "../../ui/parts.js";
import { page, prose, tag, time, toastSaved } from "../../ui/parts.js";
import { authFacts, loginButtons } from "./auth.js";
import { editApi, editServer } from "./editor.js";
import { endpoint, isApi, pathOf } from "./list.js";

/** @param {View} view @param {Server | HttpApi} source */
export async function sourcePage(view, source) {
  const path = pathOf(source);
  const [api, mcp] = isApi(source) ? [source] : [undefined, source];
  /** @type {[Tool[], Agent[]]} */
  const [tools, agents] = await Promise.all([view.api.all([...path, "tools"]), view.api.all(["agents"])]);
  const holders = agents.flatMap((agent) => {
    const grants = [...agent.mcp_servers, ...agent.apis];
    const grant = grants.find(({ name }) => name.toLowerCase() === source.name.toLowerCase());
    return grant ? { name: agent.name, grant } : [];
  });
  const names = holders.map(({ name }) => name);

  const discover = async () => {
    const saved = await view.api.send("POST", [...path, "discover"]);
    toastSaved(differences(tools, await view.api.all([...path, "tools"])), saved);
    await view.reload();
  };
  const section = api ? "apis" : "servers";
  const remove = () =>
    confirmDelete(
      view,
      path,
      names.length
        ? notice("warn", "It cannot be deleted while it is granted to ", linksTo(view, "agents", names), ".")
        : "No agent is granted it. Its secrets and sign-ins go with it.",
      () => view.go([section]),
    );
  const mayEdit = !api?.lambda || view.me.operator;
  const actions = view.can("editor") && [
    button("Delete", remove),
    mayEdit && button("Edit", () => (mcp ? editServer(view, mcp) : editApi(view, api))),
    loginButtons(view, path, source),
    button("List tools again", discover, { icon: "retry" }),
  ];
  const list = tools.length
    ? filtered("tools", tools, (rows) => h("div", "rows", rows.map(toolRow)))
    : h("p", "pad muted", `The ${api ? "API" : "server"} lists no tools.`);
  const plain = Object.entries(source.plain).map(([key, value]) => h("div", {}, h("code", {}, `${key}=${value}`)));
  const instructions = mcp?.instructions && card("Instructions", null, h("div", "pad", prose(mcp.instructions)));
  const details = facts([
    ["Endpoint", h("code", {}, endpoint(source))],
    ["Document", api?.openapi && (typeof api.openapi === "string" ? h("code", {}, api.openapi) : "uploaded")],
    ["Protocol", mcp?.protocol],
    ["Session", mcp && (mcp.shared ? "one for the team" : "one for each thread or run")],
    ...authFacts(source),
    ["Secrets", source.secrets_set.join(", ") || "none"],
    ["Plain values", plain.length > 0 && plain],
    ["Granted to", names.length ? linksTo(view, "agents", names) : "no agent"],
    ["Listed", time(source.discovered_at)],
  ]);
  /** @type {[string, string]} */
  const back = [api ? "APIs" : "MCP servers", view.href([section])];
  return page(
    { title: source.name, about: api?.description.slice(0, 300), back, actions },
    lostGrants(view, tools, holders),
    h("div", "split", h("div", "stack", card("Tools", null, list), instructions), card("Details", null, details)),
  );
}

/** @param {Tool} tool */
const toolRow = (tool) =>
  fold(
    "call",
    [
      h("code", {}, tool.name),
      h("span", "grow muted", clipped(tool.description)),
      tool.repeatable && tag("repeatable"),
      tool.set_aside && badge("set aside", "warn"),
    ],
    () => [
      tool.set_aside && notice("warn", tool.set_aside),
      prose(tool.description),
      h("h3", {}, "Input schema"),
      jsonBlock(tool.input_schema),
    ],
  );

/** @param {Tool[]} before @param {Tool[]} after */
function differences(before, after) {
  /** @param {string} label @param {Tool[]} some @param {Tool[]} others */
  const only = (label, some, others) => {
    const known = new Set(others.map(({ name }) => name));
    const names = some.map(({ name }) => name).filter((name) => !known.has(name));
    const more = names.length > 5 ? ` and ${names.length - 5} more` : "";
    return names.length ? ` ${label}: ${names.slice(0, 5).join(", ")}${more}.` : "";
  };
  const news = only("Gone", before, after) + only("New", after, before);
  return `It lists ${plural(after.length, "tool")}.${news || " None is new, and none has gone."}`;
}

/** @param {View} view @param {Tool[]} tools @param {{name: string, grant: ServerGrant}[]} holders */
function lostGrants(view, tools, holders) {
  const listed = new Set(["*", ...tools.map(({ name }) => name)]);
  /** @param {(grant: ServerGrant) => string[]} named @param {string} effect */
  const report = (named, effect) => {
    const lost = holders.flatMap(({ name, grant }) =>
      named(grant).flatMap((tool) => (listed.has(tool) ? [] : { name, tool })),
    );
    const [agents, gone] = [new Set(lost.map(({ name }) => name)), new Set(lost.map(({ tool }) => tool))];
    const text = `No longer listed: ${[...gone].join(", ")}. ${effect} until you change the grants of `;
    return lost.length > 0 && notice("warn", text, linksTo(view, "agents", [...agents]), ".");
  };
  return [
    report((grant) => grant.allow ?? [], "Runs fail as they start"),
    report(
      (grant) => (grant.ask ?? []).map((ask) => (typeof ask === "string" ? ask : ask.tool)),
      "Every call asks first",
    ),
  ];
}
