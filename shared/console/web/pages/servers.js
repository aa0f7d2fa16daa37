// MCP servers and their tools.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { across, checkField, nameField, secretField, selectField, shownWhen, textField } from "../ui/fields.js";
import { confirmDelete, formDialog } from "../ui/forms.js";
import {
  addButton,
  badge,
  button,
  card,
  clipped,
  empty,
  facts,
  filtered,
  fold,
  jsonBlock,
  notice,
} from "../ui/parts.js";
import { page, prose, rowLink, table, tag, time, toastSaved } from "../ui/parts.js";
import { authFacts, authFields, loginButtons } from "./servers/auth.js";

const endpoint = (/** @type {Server | HttpApi} */ server) =>
  ("lambda" in server ? server.lambda : server.command?.join(" ")) ?? server.url ?? "";

/** @param {View} view */
export default async function servers(view) {
  if (view.path.length) return serverPage(view, view.path[0]);
  /** @type {Server[]} */
  const all = await view.api.all(["mcp-servers"]);
  const add = view.can("editor") && addButton("Add server", () => edit(view));
  const next = "An editor adds a server by its URL, then grants its tools to agents.";
  if (!all.length) return page({ title: "MCP servers" }, empty("server", "No servers yet", next, add));
  /** @type {Column<Server>[]} */
  const columns = [
    { title: "Name", cell: (server) => rowLink(view.href(["servers", server.name]), server.name) },
    { title: "Endpoint", class: "fill", cell: (server) => h("code", "muted", clipped(endpoint(server))) },
    { title: "Tools", class: "number", cell: (server) => count(server.tool_count) },
    { title: "Listed", class: "minor number", cell: (server) => time(server.discovered_at) },
  ];
  return page(
    { title: "MCP servers", actions: add },
    card(
      null,
      null,
      filtered("servers", all, (rows) => table(columns, rows)),
    ),
  );
}

/**
 * APIs share their names with MCP servers, and the graph calls both servers.
 * @param {View} view @param {string} name @returns {Promise<[string[], Server | HttpApi]>}
 */
async function find(view, name) {
  try {
    return [["mcp-servers", name], await view.api.get(["mcp-servers", name])];
  } catch (error) {
    const apis = error instanceof ApiError && error.status === 404 ? await view.api.all(["apis"]) : [];
    const api = apis.find((each) => each.name.toLowerCase() === name.toLowerCase());
    if (!api) throw error;
    return [["apis", name], api];
  }
}

/** @param {View} view @param {string} name */
async function serverPage(view, name) {
  const [path, server] = await find(view, name);
  const mcp = "lambda" in server ? undefined : server;
  /** @type {Tool[]} */
  const tools = await view.api.all([...path, "tools"]);
  const discover = async () => {
    toastSaved("The list of tools is up to date.", await view.api.send("POST", [...path, "discover"]));
    await view.reload();
  };
  const actions = view.can("editor") && [
    button("Delete", () => confirmDelete(view, path, "Its secrets go with it.", () => view.go(["servers"]))),
    mcp && button("Edit", () => edit(view, mcp)),
    loginButtons(view, path, server),
    button("List tools again", discover, { icon: "retry" }),
  ];
  /** @param {Tool} tool */
  const row = (tool) =>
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
  const list = tools.length
    ? filtered("tools", tools, (rows) => h("div", "rows", rows.map(row)))
    : h("p", "pad muted", "The server lists no tools.");
  const plain = Object.entries(server.plain).map(([key, value]) => h("div", {}, h("code", {}, `${key}=${value}`)));
  const instructions = mcp?.instructions && card("Instructions", null, h("div", "pad", prose(mcp.instructions)));
  const details = facts([
    ["Endpoint", h("code", {}, endpoint(server))],
    ["Protocol", mcp?.protocol],
    ["Session", mcp && (mcp.shared ? "one for the team" : "one for each thread or run")],
    ...authFacts(server),
    ["Secrets", server.secrets_set.join(", ") || "none"],
    ["Plain values", plain.length > 0 && plain],
    ["Listed", time(server.discovered_at)],
  ]);
  return page(
    { title: server.name, beside: !mcp && tag("API"), back: ["MCP servers", view.href(["servers"])], actions },
    h("div", "split", h("div", "stack", card("Tools", null, list), instructions), card("Details", null, details)),
  );
}

/** @param {View} view @param {Server} [old] */
function edit(view, old) {
  const name = nameField(old, "github");
  const transport = selectField(
    "Reached by",
    [
      ["url", "A URL"],
      ["command", "A command on this machine"],
    ],
    old?.command ? "command" : "url",
  );
  const url = textField("URL", old?.url, {
    required: true,
    mono: true,
    placeholder: "https://mcp.example.com/mcp",
    hint: old && "A new URL needs its secrets again.",
  });
  const auth = authFields(old);
  const command = textField("Command", old?.command?.join("\n"), {
    required: true,
    mono: true,
    rows: 3,
    hint: "The program, then one argument a line.",
  });
  const [headers, env] = [namedSecrets("Header", "headers.", old), namedSecrets("Variable", "env.", old)];
  const shared = checkField(
    "Share one session across the team",
    old?.shared,
    "Otherwise each thread, or run without one, has its own.",
  );
  const action = async () => {
    const reach =
      transport.value() === "url"
        ? { url: url.value(), ...auth.value(), headers: headers.value() }
        : { command: command.value().trim().split("\n"), env: env.value() };
    const prefix = transport.value() === "url" ? "headers." : "env.";
    const plain = Object.fromEntries(Object.entries(old?.plain ?? {}).filter(([key]) => key.startsWith(prefix)));
    const body = { name: name.value(), shared: shared.value(), plain, ...reach };
    const saved = await view.api.save("mcp-servers", old, body);
    toastSaved(`Saved ${saved.name}.`, saved);
    return old ? view.reload() : view.go(["servers", saved.name]);
  };
  formDialog(
    { title: old ? `Edit ${old.name}` : "Add an MCP server", submit: old ? "Save" : "Add", action },
    name.node,
    view.me.operator && view.me.host === "local" && transport.node,
    shownWhen(transport, (by) => by === "url", h("div", "stack", url.node, auth.node, headers.node)),
    shownWhen(transport, (by) => by === "command", h("div", "stack", command.node, env.node)),
    shared.node,
  );
}

/** Secrets under names that the user picks. @param {string} what @param {string} prefix @param {Server} [old] @returns {Field<object>} */
function namedSecrets(what, prefix, old) {
  const stored = (old?.secrets_set ?? [])
    .filter((key) => key.startsWith(prefix))
    .map((key) => key.slice(prefix.length));
  const rows = stored.map((key) => ({ key: () => key, ...secretField(`${what} ${key}`, true) }));
  const list = h(
    "div",
    "stack",
    rows.map(({ node }) => node),
  );
  const add = () => {
    const [key, secret] = [textField(what, "", { mono: true }), secretField("Value", false)];
    rows.push({ key: key.value, ...secret });
    list.appendChild(across(key, secret)).querySelector("input")?.focus();
  };
  return {
    node: h("div", "stack", list, h("div", {}, button(`Add a ${what.toLowerCase()}`, add, { icon: "plus" }))),
    value: () => Object.fromEntries(rows.map((row) => [row.key(), row.value()])),
  };
}
