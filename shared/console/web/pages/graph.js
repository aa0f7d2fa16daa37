// The team's graph as a picture, with the search that agents themselves use.

import { fill, h } from "../lib/dom.js";
import { messageOf, plural } from "../lib/format.js";
import { switcher } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { card, empty, link, muted, notice, page, prose } from "../ui/parts.js";
import { drawPicture } from "./graph/picture.js";

const MOST_NODES = 300;
/** A search may call the team's embedding model, so it waits for a pause in typing. */
const TYPING_MILLISECONDS = 300;
/** Each kind is searched for apart, or a server's many like tools would crowd the agents out. */
const KINDS = Object.entries({ agent: "Agents", skill: "Skills", tool: "Tools" });
const [HITS_OF_EACH, HITS_OF_ONE] = [4, 20];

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
  const input = h("input", {
    type: "search",
    "aria-label": "Search the graph",
    placeholder: "Describe a task",
    value: view.query.get("q"),
  });
  let only = KINDS.find(([kind]) => kind === view.query.get("kind"))?.[0] ?? "";
  const kinds = switcher("Filter by kind", [["", "Any kind"], ...KINDS], only, (kind) => {
    only = kind;
    search();
  });

  let searches = 0;
  const search = async () => {
    const [q, turn] = [input.value.trim(), ++searches];
    view.remember({ agent, q, kind: only });
    const wanted = q ? KINDS.filter(([kind]) => !only || kind === only) : [];
    /** @type {{items: Hit[], warning?: string}[]} */
    const found = await Promise.all(
      wanted.map(([kind]) =>
        view.api
          .get(["graph", "search"], { q, kind, limit: only ? HITS_OF_ONE : HITS_OF_EACH })
          .catch((error) => ({ items: [], warning: messageOf(error) })),
      ),
    );
    if (turn !== searches) return;
    const hits = found.flatMap(({ items }) => items);
    drawn.markHits(hits.map(({ kind, name }) => `${kind}:${name}`));
    const groups = found.map(
      ({ items }, index) => items.length > 0 && [h("h3", {}, wanted[index][1]), items.map((hit) => hitRow(view, hit))],
    );
    const nothing = q
      ? "Nothing fits. Try other words."
      : "See which agents, tools and skills fit, and why. The hub finds them the same way.";
    const warning = found.find((each) => each.warning)?.warning;
    fill(
      results,
      warning && notice("warn", warning),
      hits.length ? h("div", "tree", groups) : h("p", "pad muted", nothing),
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
      h("aside", "stack", card(null, null, h("div", "filter toolbar", input, kinds), results), detail),
    ),
  );
}

/** @param {View} view @param {Hit} hit */
function hitRow(view, { kind, name, server, why }) {
  const href = view.href(kind === "tool" ? ["servers", server ?? ""] : [`${kind}s`, name]);
  return h("a", { href }, h("span", "entry-head", icon(kind), h("strong", "grow clip", name)), h("small", {}, why));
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
