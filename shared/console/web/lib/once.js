// Writes that take effect once, however often they are sent after an answer was lost.

import { idempotent } from "./api.js";

/** Gives a function that posts. Once a request is answered, the same one again is a new one. @param {import("./api.js").Api} api */
export function once(api) {
  let keyFor = idempotent();
  /** @param {string[]} path @param {object} body */
  return async (path, body) => {
    const reply = await api.send("POST", path, body, keyFor([path, body]));
    keyFor = idempotent();
    return reply;
  };
}
