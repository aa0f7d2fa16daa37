// An agent's definition, apart from what the API says about it.

const NOT_DEFINITION = ["version", "changed_by", "created_at", "updated_at", "warnings"];

/** Fields that the console does not know stay, since a replace resets whatever it omits. @param {Agent} agent */
export const definitionOf = (agent) =>
  Object.fromEntries(Object.entries(agent).filter(([key]) => !NOT_DEFINITION.includes(key)));

/**
 * A value laid out like YAML, one fact a line, for comparing.
 * @param {string} key @param {unknown} value @returns {string[]}
 */
export function outline(key, value) {
  const indented = (/** @type {string[]} */ lines) => lines.map((line) => `  ${line}`);
  if (typeof value === "string" && value.includes("\n")) return [`${key} |`, ...indented(value.split("\n"))];
  if (typeof value !== "object" || !value || JSON.isRawJSON?.(value) || !Object.keys(value).length) {
    return [`${key} ${typeof value === "string" && value ? value : JSON.stringify(value)}`];
  }
  const lines = Object.entries(value).flatMap(([name, part]) => outline(Array.isArray(value) ? "-" : `${name}:`, part));
  return key === "-" ? [`- ${lines[0]}`, ...indented(lines.slice(1))] : [key, ...indented(lines)];
}
