// Which tools of which MCP servers and APIs an agent may call, and which calls wait for a person.

import { fill, h } from "../../lib/dom.js";
import { messageOf, plural } from "../../lib/format.js";
import { checkField, jsonField, shownWhen } from "../../ui/fields.js";
import { badge, filtered, link, muted, notice } from "../../ui/parts.js";

const EVERY_TOOL = "*";

/** @typedef {{name: string, tool_count: number}} Source */
/** @typedef {{list: string, title: string, none: Child, everyTool?: string[]}} Kind `everyTool` is the `allow` that means all. */

/** @param {View} view @param {Server[]} servers @param {ServerGrant[]} initial */
export function serverGrants(view, servers, initial) {
  const none = ["The team has none yet. ", link(view.href(["servers"]), "Add a server")];
  return grants(view, { list: "mcp-servers", title: "MCP servers", none }, servers, initial);
}

/** @param {View} view @param {HttpApi[]} apis @param {ApiGrant[]} initial */
export function apiGrants(view, apis, initial) {
  const none = ["The team has none yet. ", link(view.href(["apis"]), "Add an API")];
  return grants(view, { list: "apis", title: "APIs", none, everyTool: [EVERY_TOOL] }, apis, initial);
}

/** @param {View} view @param {Kind} kind @param {Source[]} servers @param {ServerGrant[]} initial @returns {Field<ServerGrant[]>} */
function grants(view, kind, servers, initial) {
  const place = (/** @type {Source} */ server) =>
    initial.findIndex(({ name }) => name.toLowerCase() === server.name.toLowerCase());
  const granted = servers.filter((server) => place(server) >= 0).sort((a, b) => place(a) - place(b));
  const rows = [...new Set([...granted, ...servers])].map((server) =>
    grant(view, kind, server, initial[place(server)]),
  );
  return {
    node: h(
      "fieldset",
      "field",
      h("legend", {}, kind.title),
      rows.length
        ? h(
            "div",
            "boxed",
            rows.map(({ node }) => node),
          )
        : h("small", {}, kind.none),
    ),
    value: () => rows.flatMap((row) => row.value() ?? []),
  };
}

/** @param {View} view @param {Kind} kind @param {Source} server @param {ServerGrant | undefined} old @returns {Field<ServerGrant | undefined>} */
function grant(view, kind, server, old) {
  const allowedAll = kind.everyTool ? Boolean(old?.allow?.includes(EVERY_TOOL)) : !old?.allow;
  const allowed = new Set(allowedAll ? [] : old?.allow);
  const asked = new Set(old?.ask?.filter((ask) => typeof ask === "string"));
  const oldRules = old?.ask?.filter((ask) => typeof ask !== "string") ?? [];
  const isGranted = checkField([server.name, " ", muted(plural(server.tool_count, "tool"))], Boolean(old));
  const allowsAll = checkField("Allow every tool, also those added later", allowedAll);
  const asksAll = checkField("Ask before every call", asked.has(EVERY_TOOL));
  const rules = jsonField("Ask when arguments match", oldRules.length ? oldRules : undefined, {
    rows: 3,
    placeholder: '[{"tool": "create_issue", "when": {"repo": ["production"]}}]',
  });

  /** @param {Set<string>} set @param {string} name @param {boolean} isIn */
  const put = (set, name, isIn) => (isIn ? set.add(name) : set.delete(name));
  /** @param {Pick<Tool, "name" | "description" | "set_aside"> & {isGone?: boolean}} tool */
  const row = ({ name, description, set_aside, isGone }) => {
    const allow = h("input", {
      type: "checkbox",
      "aria-label": `Allow ${name}`,
      checked: allowsAll.value() || allowed.has(name),
      disabled: allowsAll.value(),
    });
    const ask = h("input", {
      type: "checkbox",
      "aria-label": `Ask first for ${name}`,
      checked: asksAll.value() || asked.has(name),
    });
    const sync = () => (ask.disabled = asksAll.value() || !(allow.checked || asked.has(name)));
    allow.addEventListener("change", () => {
      put(allowed, name, allow.checked);
      if (!allow.checked && !asksAll.value()) put(asked, name, (ask.checked = false));
      sync();
    });
    ask.addEventListener("change", () => put(asked, name, ask.checked));
    sync();
    const about = h(
      "span",
      "grow",
      h("code", {}, name),
      (set_aside || isGone) && [" ", badge(isGone ? "gone" : "set aside", "warn")],
      set_aside
        ? h("small", {}, `No model is offered it: ${set_aside}`)
        : h("small", "clip", description.slice(0, 200)),
    );
    return h("div", "tool-grant", h("label", "check grow", allow, about), h("label", "check", ask, "Ask first"));
  };

  const list = h("div", "boxed");
  /** @type {Promise<Tool[]> | undefined} */
  let tools;
  const draw = async () => {
    if (!isGranted.value()) return;
    try {
      const known = await (tools ??= view.api.all([kind.list, server.name, "tools"]));
      // A grant can outlive its tool, and must stay in view so that it can be taken away.
      const gone = [...new Set([...allowed, ...asked])].filter(
        (name) => name !== EVERY_TOOL && !known.some((tool) => tool.name === name),
      );
      const rows = [
        ...gone.map((name) => ({ name, description: "This tool is no longer listed.", isGone: true })),
        ...known,
      ];
      const text = [...list.querySelectorAll("input")].find(({ type }) => type === "search")?.value;
      fill(
        list,
        filtered("tools", rows, (shown) => h("div", "checklist", shown.map(row)), { isKept: false, text }),
      );
    } catch (error) {
      tools = undefined;
      fill(list, notice("bad", messageOf(error)));
    }
  };
  for (const { node } of [isGranted, allowsAll, asksAll]) node.addEventListener("change", draw);
  draw();

  const conditional = h(
    "details",
    { class: "more", open: oldRules.length > 0 },
    h("summary", {}, "Conditional approvals"),
    rules.node,
  );
  const body = h("div", "stack", h("div", "toolbar", allowsAll.node, asksAll.node), list, conditional);
  const value = () => {
    if (!isGranted.value()) return undefined;
    put(asked, EVERY_TOOL, asksAll.value());
    const ask = [...asked].concat(rules.value() ?? []);
    const sorted = (/** @type {unknown[]} */ asks) =>
      asks
        .map((entry) => JSON.stringify(entry))
        .sort()
        .join();
    return {
      name: old?.name ?? server.name,
      allow: allowsAll.value() ? (allowedAll ? old?.allow : kind.everyTool) : [...allowed],
      ask: sorted(ask) === sorted(old?.ask ?? []) ? old?.ask : ask,
    };
  };
  return {
    node: h(
      "div",
      { class: "server-grant", role: "group", "aria-label": server.name },
      isGranted.node,
      shownWhen(isGranted, Boolean, body),
    ),
    value,
  };
}
