// The difference between two texts, line by line.

/** @typedef {{change: "same" | "removed" | "added", text: string}} Line */

/** Past this many pairs of changed lines, the changed stretch is shown as replaced whole. */
const MOST_CELLS = 4_000_000;

/** @param {string[]} before @param {string[]} after @returns {Line[]} */
export function diff(before, after) {
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  let tail = 0;
  while (head < shortest && before[head] === after[head]) head++;
  while (tail < shortest - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return [
    ...marked("same", before.slice(0, head)),
    ...align(before.slice(head, before.length - tail), after.slice(head, after.length - tail)),
    ...marked("same", before.slice(before.length - tail)),
  ];
}

/** @param {Line["change"]} change @param {string[]} lines @returns {Line[]} */
const marked = (change, lines) => lines.map((text) => ({ change, text }));

/** By longest common subsequence. @param {string[]} before @param {string[]} after @returns {Line[]} */
function align(before, after) {
  if (before.length * after.length > MOST_CELLS) return [...marked("removed", before), ...marked("added", after)];
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let old = before.length - 1; old >= 0; old--) {
    for (let now = after.length - 1; now >= 0; now--) {
      common[old][now] =
        before[old] === after[now]
          ? common[old + 1][now + 1] + 1
          : Math.max(common[old + 1][now], common[old][now + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [old, now] = [0, 0];
  while (old < before.length && now < after.length) {
    if (before[old] === after[now]) {
      lines.push({ change: "same", text: before[old++] });
      now++;
    } else if (common[old + 1][now] >= common[old][now + 1]) lines.push({ change: "removed", text: before[old++] });
    else lines.push({ change: "added", text: after[now++] });
  }
  return [...lines, ...marked("removed", before.slice(old)), ...marked("added", after.slice(now))];
}
