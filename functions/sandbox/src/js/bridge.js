// Runs first in every runtime: the globals that all code gets, and the guest's end of the bridge.

/** @type {(native: Native) => Bridge} */
((native) => {
  const { stringify } = JSON;

  /** Half of a surrogate pair, as `slice` leaves behind, is not text outside JavaScript.
   * @type {(key: string, value: unknown) => unknown} */
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

  /** @type {(key: string, value: unknown) => unknown} */
  const readable = (key, value) => {
    if (typeof value === "bigint" || value instanceof Error) return String(value);
    // A script's BigInt has been through its `toJSON` by now.
    if (JSON.isRawJSON(value)) return value.rawJSON;
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return wellFormed(key, value);
  };

  /** @type {Bridge["show"]} */
  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value).toWellFormed();
    try {
      return stringify(value, readable);
    } catch (error) {
      return `[an object that cannot be shown: ${error}]`;
    }
  };

  /** @param {unknown[]} values */
  const log = (...values) => native.print(values.map(show).join(" "));
  const shown = ["log", "info", "warn", "error", "debug", "trace", "dir", "table", "group", "groupCollapsed"];
  const ignored = ["groupEnd", "time", "timeLog", "timeEnd", "count", "countReset", "clear"];
  const console = Object.fromEntries([...shown.map((name) => [name, log]), ...ignored.map((name) => [name, () => {}])]);
  /** @type {(holds: unknown, ...values: unknown[]) => void} */
  console.assert = (holds, ...values) => void (holds || log("Assertion failed", ...values));
  Object.assign(globalThis, { console });
  Math.random = native.random;

  /** @type {Record<string, unknown> | undefined} */
  let web;
  for (const name of ["URL", "URLSearchParams", "TextEncoder", "TextDecoder", "crypto", "structuredClone"]) {
    Object.defineProperty(globalThis, name, {
      configurable: true,
      get: () => (web ??= native.web())[name],
      set(value) {
        Object.defineProperty(globalThis, name, { value, writable: true });
      },
    });
  }

  /** @type {Map<number, {resolve(value: unknown): void, reject(error: Error): void, error: Error}>} */
  const waiting = new Map();
  /** @type {string[]} */
  const untaken = [];
  let asked = 0;

  return {
    show,
    json: (value) => stringify(value, wellFormed) ?? "null",
    ask: (question, replacer = (value) => value) =>
      new Promise((resolve, reject) => {
        untaken.push(stringify([asked, question], (key, value) => replacer(wellFormed(key, value))));
        // Made now, so that its stack has the line that asked.
        waiting.set(asked++, { resolve, reject, error: new Error() });
      }),
    take: () => `[${untaken.splice(0)}]`,
    settle(number, succeeded, value) {
      const question = waiting.get(number);
      waiting.delete(number);
      if (succeeded) question?.resolve(value);
      else question?.reject(Object.assign(question.error, { message: value }));
    },
  };
});
