// Exactly what a run's model was sent, one request at a time.

import { parseJson } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { json, plural, revealed } from "../../lib/format.js";
import { linkSwitcher } from "../../ui/fields.js";
import {
  badge,
  button,
  card,
  clipped,
  code,
  empty,
  facts,
  fold,
  jsonBlock,
  notice,
  page,
  tabs,
} from "../../ui/parts.js";
import { save } from "./files.js";
import { unlessGone } from "./fork.js";

/** @typedef {Schemas["ModelRequest"]} ModelRequest */

/** @param {View} view @param {Run} run @param {"timeline" | "requests"} current */
export const runTabs = (view, run, current) =>
  tabs("Views of the run", [
    ["Timeline", view.href(["runs", run.id]), current === "timeline"],
    ["Requests", view.href(["runs", run.id, "requests"]), current === "requests"],
  ]);

/** @param {View} view @param {Run} run @param {[string, string]} back */
export async function requestsPage(view, run, back) {
  const here = ["runs", run.id, "requests"];
  const path = [...here, view.path[2] ?? "1"];
  const text = await view.api.text(path).catch((error) => {
    if (view.path[2]) throw error;
    return unlessGone(error);
  });
  const head = { title: run.agent, back, beside: badge(run.status) };
  const views = runTabs(view, run, "requests");
  if (!text) return page(head, views, empty("model", "No requests", "This run has sent its model nothing."));

  /** @type {ModelRequest} */
  const request = parseJson(text, true);
  const { number, of, messages, tools } = request;
  /** @type {[string, string][]} */
  const numbers = Array.from({ length: of }, (_, index) => [String(index + 1), `Request ${index + 1} of ${of}`]);
  /** @param {string} format */
  const download = (format) => async () =>
    save(await view.api.blob(path, { format }), `${run.id}-request-${number}-${format}.json`);
  const toolbar = h(
    "div",
    "toolbar",
    linkSwitcher("Request", numbers, String(number), (chosen) => view.href([...here, chosen])),
    h("span", "grow"),
    button("Download", download("oa"), { icon: "download" }),
    button("Download in the vendor's format", download("vendor"), { icon: "download" }),
  );
  const about = facts([
    ["Step", request.step],
    ["Purpose", request.purpose],
    ["Model", request.model],
    ["Options", h("code", {}, json(request.options, 0))],
  ]);
  const main = h(
    "div",
    "stack",
    request.missing_turns > 0 &&
      notice("warn", `It also held ${plural(request.missing_turns, "earlier turn")} that retention has since deleted.`),
    card("System prompt", null, h("div", "pad", code(revealed(request.system)))),
    card(plural(messages.length, "message"), null, h("div", "rows", messages.map(message))),
    tools.length > 0 && card(plural(tools.length, "tool"), null, h("div", "rows", tools.map(tool))),
    request.output_schema != null && card("Output schema", null, h("div", "pad", jsonBlock(request.output_schema))),
  );
  return page(head, views, toolbar, h("div", "split side-first", main, h("aside", {}, card("Request", null, about))));
}

/** The last is open, as it is what this request adds. @param {ModelRequest["messages"][number]} it @param {number} index @param {unknown[]} all */
function message({ role, text, thinking, tool_calls = [], tool, is_error, media = [] }, index, all) {
  const calls = /** @type {{name: string, arguments: string}[]} */ (tool_calls);
  const gist = text || calls.map(({ name }) => name).join(", ");
  /** @param {string} title @param {string} body */
  const part = (title, body) => [h("h3", {}, title), code(revealed(body))];
  const node = fold(
    "call",
    [
      h("strong", {}, role),
      tool && h("code", {}, tool),
      h("span", "grow muted", clipped(gist)),
      is_error && badge("error", "bad"),
    ],
    () => [
      thinking && part("Reasoning", thinking),
      text && code(revealed(text)),
      calls.map((call) => part(`Call to ${call.name}`, call.arguments)),
      media.length > 0 && part("Media", json(media)),
    ],
  );
  node.open = index === all.length - 1;
  return node;
}

/** @param {unknown} offered */
function tool(offered) {
  const { name, description = "" } = /** @type {{name: string, description?: string}} */ (offered);
  return fold("call", [h("code", {}, name), h("span", "grow muted", clipped(description))], () => jsonBlock(offered));
}
