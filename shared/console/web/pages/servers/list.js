// What the lists of MCP servers, APIs and sign-ins have in common.

import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { card, clipped, empty, filtered, page, rowLink, table, tabs, time } from "../../ui/parts.js";

const TITLES = { servers: "MCP servers", apis: "APIs", "sign-ins": "Sign-ins" };

/** @param {Server | HttpApi} source @returns {source is HttpApi} */
export const isApi = (source) => "lambda" in source;

/** @param {Server | HttpApi} source */
export const pathOf = (source) => [isApi(source) ? "apis" : "mcp-servers", source.name];

/** @param {View} view @param {Server | HttpApi} source */
export const hrefOf = (view, source) => view.href([isApi(source) ? "apis" : "servers", source.name]);

/** @param {Server | HttpApi} source */
export const endpoint = (source) => (isApi(source) ? source.lambda : source.command?.join(" ")) ?? source.url ?? "";

/** @param {View} view @param {keyof typeof TITLES} section @param {Child} actions @param {...Child} body */
export const tabbedPage = (view, section, actions, ...body) =>
  page(
    { title: TITLES[section], actions },
    tabs(
      "Sources of tools",
      Object.entries(TITLES).map(([path, title]) => [title, view.href([path]), path === section]),
    ),
    body,
  );

/**
 * @param {View} view @param {(Server | HttpApi)[]} all
 * @param {{section: "servers" | "apis", noun: string, add: Child, next: string}} kind
 */
export function sourceList(view, all, { section, noun, add, next }) {
  if (!all.length) return tabbedPage(view, section, null, empty("server", `No ${noun} yet`, next, add));
  /** @type {Column<Server | HttpApi>[]} */
  const columns = [
    { title: "Name", cell: (source) => rowLink(hrefOf(view, source), source.name) },
    { title: "Endpoint", class: "fill", cell: (source) => h("code", "muted", clipped(endpoint(source))) },
    { title: "Tools", class: "number", cell: (source) => count(source.tool_count) },
    { title: "Listed", class: "minor number", cell: (source) => time(source.discovered_at) },
  ];
  const list = filtered(noun, all, (rows) => table(columns, rows));
  return tabbedPage(view, section, add, card(null, null, list));
}
