// Draws the graph: nodes are buttons, delegation is arcs beside the agents, and grants and use cross the middle.

import { h, styled, svg } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { icon } from "../../ui/icons.js";
import { layOut } from "./layout.js";

const ROW = 36;
const WIDEST_ROW = 72;
const ARCS_WIDTH = 56;

/** @param {Picture} picture @param {(node: GraphNode | undefined) => void} onSelect */
export function drawPicture(picture, onSelect) {
  const { agents, resources } = layOut(picture);
  const height = Math.max(agents.length, resources.length) * ROW;
  /** @type {Map<string, {y: number, node: GraphNode, element: HTMLElement}>} */
  const placed = new Map();
  /** @type {GraphNode | undefined} */
  let selected;

  /** @param {(GraphNode | number)[]} members @param {number} pitch */
  const column = (members, pitch) =>
    members.map((node, row) => {
      const y = (height - members.length * pitch) / 2 + (row + 0.5) * pitch;
      if (typeof node === "number")
        return styled(
          h("small", "node tool rest", `and ${picture.truncated ? "more tools" : plural(node, "more tool")}`),
          { top: `${y}px` },
        );
      const onclick = () => {
        onSelect((selected = selected === node ? undefined : node));
        light(selected);
      };
      const [enter, leave] = [() => light(node), () => light(selected)];
      const onfocus = () => {
        enter();
        makeTabStop(element);
      };
      const listeners = { onclick, onpointerenter: enter, onfocus, onpointerleave: leave, onblur: leave };
      const label = h("span", "clip", node.kind === "tool" ? node.name.replace(/^.*?__/, "") : node.name);
      const element = h(
        "button",
        {
          type: "button",
          tabindex: -1,
          class: `node ${node.kind}`,
          "aria-label": `${node.kind} ${node.name}`,
          ...listeners,
        },
        icon(node.kind),
        label,
      );
      placed.set(node.id, { y, node, element });
      return styled(element, { top: `${y}px` });
    });
  const [left, right] = [column(agents, Math.min(WIDEST_ROW, height / agents.length)), column(resources, ROW)];

  const lines = picture.edges.flatMap((edge) => {
    const [from, to] = [placed.get(edge.from), placed.get(edge.to)];
    if (!from || !to || edge.kind === "provides") return [];
    const isArc = to.node.kind === "agent";
    return {
      edge,
      isArc,
      element: svg("path", {
        class: edge.kind,
        d: isArc ? arc(from.y + 4, to.y - 4) : `M0 ${from.y}C50 ${from.y} 50 ${to.y} 100 ${to.y}`,
      }),
    };
  });

  /** Dims all but `node` and its neighbours. @param {GraphNode | undefined} node */
  function light(node) {
    const lit = new Set(node ? edgesAround(picture, node) : []);
    const near = new Set([node?.id, ...[...lit].flatMap(({ from, to }) => [from, to])]);
    for (const { edge, element } of lines) element.classList.toggle("dim", Boolean(node) && !lit.has(edge));
    for (const [id, { element }] of placed) {
      element.classList.toggle("dim", Boolean(node) && !near.has(id));
      element.ariaPressed = String(id === selected?.id);
    }
  }
  light(undefined);

  /** Tab stops at one node, or hundreds would lie between the picture and what it shows of the selected one. @param {HTMLElement} [stop] */
  function makeTabStop(stop) {
    for (const { element } of placed.values()) element.tabIndex = element === stop ? 0 : -1;
  }
  makeTabStop([...placed.values()][0]?.element);

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const next = neighbour([...placed.values()], event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
  const toolbar = {
    class: "picture",
    role: "toolbar",
    "aria-label": "Graph",
    "aria-orientation": "vertical",
    onkeydown,
  };

  /** @param {boolean} arcs @param {number} width */
  const layer = (arcs, width) =>
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      lines.map(({ isArc, element }) => isArc === arcs && element),
    );
  return {
    node: styled(
      h("div", toolbar, layer(true, ARCS_WIDTH), h("div", {}, left), layer(false, 100), h("div", {}, right)),
      { "grid-template-rows": `${height}px` },
    ),
    /** @param {string[]} ids */
    markHits(ids) {
      for (const [id, { element }] of placed) element.classList.toggle("hit", ids.includes(id));
    },
  };
}

/**
 * Up and down go through every node in order, and left and right to the nearest one of the other column.
 * @param {{y: number, node: GraphNode, element: HTMLElement}[]} places @param {EventTarget | null} from @param {string} key
 * @returns {HTMLElement | undefined}
 */
function neighbour(places, from, key) {
  const at = places.findIndex(({ element }) => element === from);
  if (at < 0) return undefined;
  /** @param {boolean} isAgent */
  const nearest = (isAgent) =>
    places
      .filter(({ node }) => (node.kind === "agent") === isAgent)
      .sort((a, b) => Math.abs(a.y - places[at].y) - Math.abs(b.y - places[at].y))[0];
  const moves = {
    ArrowUp: places[at - 1],
    ArrowDown: places[at + 1],
    ArrowLeft: nearest(true),
    ArrowRight: nearest(false),
    Home: places[0],
    End: places.at(-1),
  };
  return Reflect.get(moves, key)?.element;
}

/** A grant of a whole server is a grant of each of its tools, so it leads one edge further. @param {Picture} picture @param {GraphNode} node */
function edgesAround({ edges }, { id, kind }) {
  const own = edges.filter(({ from, to }) => from === id || to === id);
  const ends = (/** @type {GraphEdge["kind"]} */ of) =>
    new Set(own.flatMap((edge) => (edge.kind === of ? [edge.from, edge.to] : [])));
  const [granted, provided] = [ends("grant"), ends("provides")];
  const further = edges.filter((edge) =>
    kind === "agent"
      ? edge.kind === "provides" && granted.has(edge.from)
      : edge.kind === "grant" && provided.has(edge.to),
  );
  return [...own, ...further];
}

/** A bow to the left, wider for a longer way, that ends in an arrowhead. @param {number} from @param {number} to */
function arc(from, to) {
  const bow = ARCS_WIDTH - Math.min(70, 22 + Math.abs(to - from) / 4);
  return `M${ARCS_WIDTH} ${from}C${bow} ${from} ${bow} ${to} ${ARCS_WIDTH - 1} ${to}m-5 -4l5 4l-5 4`;
}
