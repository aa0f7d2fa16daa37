// Puts agents in one column and what they use in another, so that no edge crosses a node.

/** Of a server's tools that no agent names or has used. */
const IDLE_TOOLS_SHOWN = 4;

/**
 * Agents come in the order of delegation, and each server or skill comes near the agents that hold it.
 * @param {Picture} picture
 * @returns {{agents: GraphNode[], resources: (GraphNode | number)[]}} A number counts the tools left out above it.
 */
export function layOut({ nodes, edges }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const [leaving, arriving] = [Map.groupBy(edges, (edge) => edge.from), Map.groupBy(edges, (edge) => edge.to)];
  /** @param {GraphNode} node @param {GraphEdge["kind"]} kind */
  const targets = (node, kind) =>
    (leaving.get(node.id) ?? []).flatMap((edge) => (edge.kind === kind && byId.get(edge.to)) || []);
  /** @param {GraphNode} node @param {GraphEdge["kind"]} kind */
  const isReachedBy = (node, kind) => arriving.get(node.id)?.some((edge) => edge.kind === kind) ?? false;

  /** @type {Map<string, number>} */
  const rows = new Map();
  /** @param {GraphNode} agent */
  const visit = (agent) => {
    if (rows.has(agent.id)) return;
    rows.set(agent.id, rows.size);
    targets(agent, "delegation").forEach(visit);
  };
  const agents = nodes.filter(({ kind }) => kind === "agent");
  [...agents.filter((agent) => !isReachedBy(agent, "delegation")), ...agents].forEach(visit);

  /** @param {GraphNode} node */
  const holders = (node) => (arriving.get(node.id) ?? []).flatMap((edge) => rows.get(edge.from) ?? []);
  const groups = nodes
    .filter((node) => node.kind !== "agent" && !isReachedBy(node, "provides"))
    .map((head) => {
      const tools = targets(head, "provides");
      const [named, idle] = [
        tools.filter((tool) => holders(tool).length),
        tools.filter((tool) => !holders(tool).length),
      ];
      const near = [head, ...named].flatMap(holders);
      const left = idle.length - IDLE_TOOLS_SHOWN;
      return {
        members: [head, ...named, ...idle.slice(0, IDLE_TOOLS_SHOWN), ...(left > 0 ? [left] : [])],
        centre: near.length ? near.reduce((sum, row) => sum + row) / near.length : agents.length,
      };
    });
  return {
    agents: [...rows.keys()].flatMap((id) => byId.get(id) ?? []),
    resources: groups.sort((a, b) => a.centre - b.centre).flatMap(({ members }) => members),
  };
}
