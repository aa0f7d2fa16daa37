// A list that the API gives a page at a time. The page's cursor is in the address, so Back returns to it.

import { h, refill } from "../lib/dom.js";
import { poll } from "../lib/poll.js";

const PAGE = 50;

/**
 * @template T
 * @param {View} view @param {string[]} path
 * @param {{query?: Params, draw: (items: T[]) => Child, none: Child, every?: number}} list
 *   With `every`, it is read again after so many milliseconds.
 */
export async function paged(view, path, { query, draw, none, every }) {
  const { cursor, ...rest } = Object.fromEntries(view.query);
  const node = h("div", "paged");
  /** @param {string} label @param {string} [cursor] */
  const turn = (label, cursor) => h("a", { class: "button", href: view.here({ ...rest, cursor }) }, label);
  const read = async () => {
    const { items, next_cursor } = await view.api.page(path, { ...query, cursor }, PAGE);
    const turns = [cursor && turn("Newest"), next_cursor && turn("Older", next_cursor)];
    const body = items.length ? draw(items) : cursor ? h("p", "pad muted", "There is nothing older.") : none;
    refill(node, body, turns.some(Boolean) && h("nav", { class: "actions", "aria-label": "Pages" }, turns));
    return every ?? null;
  };
  await read();
  if (every) poll(view.signal, read, every);
  return node;
}
