// The list of MCP servers.

import { ApiError } from "../lib/api.js";
import { addButton } from "../ui/parts.js";
import { editServer } from "./servers/editor.js";
import { sourceList } from "./servers/list.js";
import { sourcePage } from "./servers/source.js";

/** @param {View} view */
export default async function servers(view) {
  const [name] = view.path;
  if (name) return sourcePage(view, await find(view, name));
  return sourceList(view, await view.api.all(["mcp-servers"]), {
    section: "servers",
    noun: "servers",
    add: view.can("editor") && addButton("Add server", () => editServer(view)),
    next: "An editor adds a server by its URL, then grants its tools to agents.",
  });
}

/**
 * APIs share their names with MCP servers, and the graph calls both servers.
 * @param {View} view @param {string} name @returns {Promise<Server | HttpApi>}
 */
async function find(view, name) {
  try {
    return await view.api.get(["mcp-servers", name]);
  } catch (error) {
    const apis = error instanceof ApiError && error.status === 404 ? await view.api.all(["apis"]) : [];
    const api = apis.find((each) => each.name.toLowerCase() === name.toLowerCase());
    if (!api) throw error;
    return api;
  }
}
