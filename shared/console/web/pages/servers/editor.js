// The forms that define an MCP server and an API.

import { h } from "../../lib/dom.js";
import { editDialog } from "../../ui/editing.js";
import { across, checkField, fileField, jsonField, nameField, secretField, selectField } from "../../ui/fields.js";
import { shownWhen, textField } from "../../ui/fields.js";
import { button } from "../../ui/parts.js";
import { authFields } from "./auth.js";

/** @param {View} view @param {Server} [old] */
export function editServer(view, old) {
  const fieldsOf = (/** @type {Server | undefined} */ server) => serverFields(view, server);
  editDialog(view, ["mcp-servers"], { adding: "Add an MCP server", section: "servers", old, fieldsOf });
}

/** @param {View} view @param {HttpApi} [old] */
export function editApi(view, old) {
  const fieldsOf = (/** @type {HttpApi | undefined} */ api) => apiFields(view, api);
  editDialog(view, ["apis"], { adding: "Add an API", section: "apis", old, fieldsOf });
}

/** @param {View} view @param {Server} [old] */
function serverFields(view, old) {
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
  const lines = old?.command?.join("\n");
  const command = textField("Command", lines, {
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
  const value = () => {
    const words = command.value() === lines ? old?.command : command.value().trim().split(/\r?\n/);
    const isUrl = transport.value() === "url";
    const reach = isUrl
      ? { url: url.value(), ...auth.value(), headers: headers.value() }
      : { command: words, env: env.value() };
    const plain = Object.entries(old?.plain ?? {}).filter(([key]) => key.startsWith(isUrl ? "headers." : "env."));
    return { name: name.value(), shared: shared.value(), plain: Object.fromEntries(plain), ...reach };
  };
  const node = h(
    "div",
    "stack",
    name.node,
    view.me.operator && view.me.host === "local" && transport.node,
    shownWhen(transport, (by) => by === "url", h("div", "stack", url.node, auth.node, headers.node)),
    shownWhen(transport, (by) => by === "command", h("div", "stack", command.node, env.node)),
    shared.node,
  );
  return { node, value };
}

/** @param {View} view @param {HttpApi} [old] */
function apiFields(view, old) {
  const name = nameField(old, "shop");
  const uploaded = typeof old?.openapi === "object" ? old.openapi : null;
  /** @type {[string, string][]} */
  const ways = [
    ["url", "An OpenAPI document's URL"],
    ["file", "An OpenAPI document on this computer"],
  ];
  if (old?.lambda || (view.me.operator && view.me.host !== "local")) ways.push(["lambda", "A Lambda function"]);
  const way = selectField("From", ways, old?.lambda ? "lambda" : uploaded ? "file" : "url");
  const address = textField("Document URL", typeof old?.openapi === "string" ? old.openapi : "", {
    required: true,
    mono: true,
    placeholder: "https://api.example.com/openapi.json",
  });
  const file = fileField(
    "Document",
    { accept: ".json,.yaml,.yml,.gz", required: !uploaded },
    `OpenAPI 3.0 or 3.1, as JSON or YAML.${uploaded ? " Choose none to keep the present one." : ""}`,
  );
  const base = textField("Base URL", old?.base_url, {
    mono: true,
    placeholder: "The document's first server",
    hint: old && "A new URL needs its secrets again.",
  });
  const [auth, headers] = [authFields(old), namedSecrets("Header", "headers.", old)];
  const lambda = textField("Function's ARN", old?.lambda, { required: true, mono: true });
  const tools = jsonField("Tools", old?.lambda ? old.tools : undefined, {
    required: true,
    rows: 8,
    placeholder: '[{"name": "count", "description": "…", "parameters": {"type": "object"}}]',
  });
  const value = async () => {
    if (way.value() === "lambda") return { name: name.value(), lambda: lambda.value(), tools: tools.value() };
    const [chosen] = file.value();
    const upload = async () => (chosen ? { sha256: await view.api.upload(await gzipped(chosen)) } : uploaded);
    return {
      name: name.value(),
      openapi: way.value() === "url" ? address.value() : await upload(),
      base_url: base.value() || undefined,
      ...auth.value(),
      headers: headers.value(),
      plain: old?.plain,
    };
  };
  const node = h(
    "div",
    "stack",
    name.node,
    way.node,
    shownWhen(way, (from) => from === "url", address.node),
    shownWhen(way, (from) => from === "file", file.node),
    shownWhen(way, (from) => from !== "lambda", h("div", "stack", base.node, auth.node, headers.node)),
    shownWhen(way, (from) => from === "lambda", h("div", "stack", lambda.node, tools.node)),
  );
  return { node, value };
}

/** A large document fits in an upload only when it is compressed. @param {File} file */
const gzipped = (file) =>
  file.name.endsWith(".gz") ? file : new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob();

/** Secrets under names that the user picks. @param {string} what @param {string} prefix @param {Server | HttpApi} [old] @returns {Field<object>} */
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
