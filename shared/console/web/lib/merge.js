// Two people's edits of one resource, field by field.

/** @typedef {Record<string, unknown>} Body */

/** Maps whose entries are edited apart from each other. */
const MAPS = ["files", "settings", "timeouts"];

/** @param {unknown} a @param {unknown} b */
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The fields of `after` that differ, with undefined for one that has gone. @param {Body} before @param {Body} after */
export const changes = (before, after) =>
  Object.fromEntries(
    Object.keys({ ...before, ...after })
      .filter((key) => !same(before[key], after[key]))
      .map((key) => [key, after[key]]),
  );

/**
 * Puts my changes on top of theirs.
 * @param {Body} base @param {Body} mine @param {Body} theirs
 * @returns {{merged: Body, changed: {field: string, value: unknown, isReplaced: boolean}[]}} `changed` is what they changed.
 */
export function merge(base, mine, theirs) {
  const edits = changes(base, mine);
  const merged = { ...theirs, ...edits };
  const changed = Object.entries(changes(base, theirs)).flatMap(([field, value]) => {
    if (!MAPS.includes(field)) return { field, value, isReplaced: !same(merged[field], value) };
    const inner = merge(Object(base[field]), Object(mine[field]), Object(value));
    merged[field] = inner.merged;
    return inner.changed;
  });
  return { merged, changed };
}
