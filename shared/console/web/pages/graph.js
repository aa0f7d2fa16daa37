// The team's graph as a picture, with the search that agents themselves use.

import { fill, h } from "../lib/dom.js";
import { messageOf, plural } from "../lib/format.js";
import { icon } from "../ui/icons.js";
import { card, empty, link, muted, notice, page, prose } from "../ui/parts.js";
import { drawPicture } from "./graph/picture.js";

const MOST_NODES = 300;
/** A search may call the team's embedding model, so it waits for a pause in typing. */
const TYPING_MILLISECONDS = 300;

/** @param {View} view */
export default async function graph(view) {
  const agent = view.query.get("agent");
  /** @type {Picture} */
  const picture = await view.api.get(["graph"], { agent, limit: MOST_NODES });
  if (!picture.nodes.length) {
    const next = "Agents, tools and skills appear here as soon as they are added.";
    return page(
      { title: "Graph" },
      empty("graph", "Nothing to draw yet", next, link(view.href(["agents"]), "Define an agent")),
    );
  }
  const [results, detail] = [h("div", { role: "status" }), h("div")];
  const drawn = drawPicture(picture, (node) => fill(detail, node && describe(view, picture, node)));
  const input = h("input", { type: "search", "aria-label": "Search the graph", placeholder: "Describe a task" });

  const search = async () => {
    const q = input.value.trim();
    /** @type {{items: Hit[], warning?: string}} */
    const found = q
      ? await view.api
          .get(["graph", "search"], { q, limit: 8 })
          .catch((error) => ({ items: [], warning: messageOf(error) }))
      : { items: [] };
    if (q !== input.value.trim()) return;
    drawn.markHits(found.items.map(({ kind, name }) => `${kind}:${name}`));
    const nothing = h(
      "p",
      "pad muted",
      q
        ? "Nothing fits. Try other words."
        : "See which agents, tools and skills fit, and why. The hub finds them the same way.",
    );
    fill(
      results,
      found.warning && notice("warn", found.warning),
      found.items.length
        ? h(
            "div",
            "tree",
            found.items.map((hit) => hitRow(view, hit)),
          )
        : nothing,
    );
  };
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_MILLISECONDS);
  });
  search();

  const legend = [
    ["delegation", "delegates to"],
    ["grant", "is granted"],
    ["use", "has used"],
  ].map(([kind, label]) => h("small", `key ${kind}`, label));
  const cut =
    picture.truncated &&
    h("p", "pad muted", "Part of the graph is left out. Select an agent to see its neighbours, or search.");
  return page(
    { title: agent ? `Around ${agent}` : "Graph", back: agent ? ["Graph", view.href(["graph"])] : undefined },
    h(
      "div",
      "split side-first",
      card("Who can use what", legend, drawn.node, cut),
      h("aside", "stack", card(null, null, h("div", "filter", input), results), detail),
    ),
  );
}

/** @param {View} view @param {Hit} hit */
function hitRow(view, { kind, name, server, score, why }) {
  const href = view.href(kind === "tool" ? ["servers", server ?? ""] : [`${kind}s`, name]);
  return h(
    "a",
    { href },
    h("span", "entry-head", icon(kind), h("strong", "grow clip", name), muted(score.toFixed(2))),
    h("small", {}, why),
  );
}

/** @param {View} view @param {Picture} picture @param {GraphNode} node */
function describe(view, { nodes, edges }, node) {
  const provider = edges.find(({ kind, to }) => kind === "provides" && to === node.id)?.from;
  const home = nodes.find(({ id }) => id === provider) ?? node;
  const links = [
    home.kind !== "tool" &&
      home.name !== "hub" &&
      link(view.href([`${home.kind}s`, home.name]), `Open the ${home.kind}`),
    node.kind === "agent" && link(view.href(["graph"], { agent: node.name }), "Show only its neighbours"),
  ];
  const notes = [
    node.delegates_to_team && "It may delegate to any agent.",
    node.handled > 0 && `Search remembers ${plural(node.handled, "task")} that it handled.`,
  ];
  return card(
    [icon(node.kind), node.name],
    null,
    h(
      "div",
      "pad stack",
      node.description && prose(node.description),
      notes.map((note) => note && muted(note)),
      h("div", "toolbar", links),
    ),
  );
}
