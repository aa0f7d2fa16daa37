// Runs a model's script with a clock that stands still, so that every replay takes the same path.

/** @type {Driver<{tools: string[], now: number}>} */
(async (bridge, input, load) => {
  const now = () => input.now;
  const FixedDate = new Proxy(Date, {
    construct: (real, parts, target) => Reflect.construct(real, parts.length ? parts : [now()], target),
    apply: (real) => new real(now()).toString(),
  });
  Date.now = now;
  Date.prototype.constructor = FixedDate;
  Reflect.deleteProperty(globalThis, "performance");

  /** @param {unknown} value */
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);

  /** An id past 2^53 must reach the next tool as it came.
   * @type {(key: string, value: unknown, context: {source: string}) => unknown} */
  const fromDigits = (_, value, { source }) => (isRounded(value) && /^-?\d+$/.test(source) ? BigInt(source) : value);

  /** @param {unknown} value */
  const toDigits = (value) => {
    if (isRounded(value)) {
      throw new RangeError(`${value} is past 2^53, so it may have lost digits; pass a BigInt, as in 123n`);
    }
    return value;
  };

  // So that what a tool gave can be written as JSON again, with its digits.
  Object.defineProperty(BigInt.prototype, "toJSON", {
    /** @this {bigint} */
    value() {
      return JSON.rawJSON(String(this));
    },
  });

  /** @param {string} text */
  const parsed = (text) => {
    try {
      if (!/^\s*[[{]/.test(text)) return text;
      return /\d{16}/.test(text) ? JSON.parse(text, fromDigits) : JSON.parse(text);
    } catch {
      return text;
    }
  };

  /** @param {string} tool */
  const caller = (tool) => async (/** @type {unknown} */ given) => {
    const args = given ?? {};
    if (typeof args !== "object" || Array.isArray(args)) {
      throw new TypeError(`tools.${tool} takes one object of arguments`);
    }
    return parsed(String(await bridge.ask({ tool, arguments: args }, toDigits)));
  };

  const tools = new Proxy(Object.fromEntries(input.tools.map((name) => [name, caller(name)])), {
    get(granted, name) {
      // The language itself asks any object for `then` and `toJSON`.
      if (name in granted || typeof name === "symbol" || name === "then" || name === "toJSON") {
        return Reflect.get(granted, name);
      }
      throw new ReferenceError(`there is no tool ${name}; Object.keys(tools) lists those there are`);
    },
  });
  Object.assign(globalThis, { Date: FixedDate, tools });

  const value = await /** @type {() => Promise<unknown>} */ (load())();
  return value === undefined ? "" : bridge.show(value);
});
