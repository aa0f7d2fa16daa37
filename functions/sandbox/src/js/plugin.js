// Gives a plugin its `host`, loads it, and then calls one handler or says what the file declares.

/** @type {Driver<PluginInput>} */
(async (bridge, input, load) => {
  /** @type {(values: Record<string, unknown>, key: string) => unknown} */
  const own = (values, key) => (Object.hasOwn(values, key) ? values[key] : undefined);

  /** @param {unknown} body */
  const sent = (body) => {
    if (typeof body === "string") return { text: body };
    if (body instanceof ArrayBuffer) return { base64: new Uint8Array(body).toBase64() };
    if (ArrayBuffer.isView(body)) return { base64: new Uint8Array(body.buffer, body.byteOffset, body.byteLength).toBase64() };
    throw new TypeError("host.fetch takes its body as a string or as bytes: use JSON.stringify");
  };
  /** Only the form in which the body came is made at once.
   * @param {Fetched} fetched */
  const received = ({ text, base64, ...head }) => {
    const bytes = () => (base64 === undefined ? new TextEncoder().encode(text) : Uint8Array.fromBase64(base64));
    const body = text === undefined ? { get: () => new TextDecoder().decode(bytes()) } : { value: text, writable: true };
    return Object.defineProperties(head, { body: { ...body, enumerable: true }, bytes: { get: bytes } });
  };
  const host = {
    settings: {
      get: (/** @type {string} */ key) => own(input.settings, key),
      getSecret: (/** @type {string} */ key) => own(input.secrets, key) ?? own(input.settings, key),
    },
    models: { list: () => input.models.map((model) => ({ ...model })) },
    /** @param {{method?: unknown, url?: unknown, headers?: object, body?: unknown}} request */
    async fetch(request) {
      const { method, url, headers, body } = request ?? {};
      if (!url) throw new TypeError("host.fetch takes one object: {method, url, headers, body}");
      /** @type {unknown[][]} */
      const pairs = Array.isArray(headers) || headers instanceof Map ? [...headers] : Object.entries(headers ?? {});
      const set = pairs.filter(([, value]) => value !== undefined && value !== null);
      const asked = bridge.ask({
        fetch: {
          method: String(method ?? "GET"),
          url: String(url),
          headers: set.map(([name, value]) => [name, String(value)]),
          ...sent(body ?? ""),
        },
      });
      return received(/** @type {Fetched} */ (await asked));
    },
  };

  /** @type {Set<number>} */
  const timers = new Set();
  let lastTimer = 0;
  /** @type {(callback: (...args: unknown[]) => void, delay?: number, ...args: unknown[]) => number} */
  const setTimeout = (callback, delay, ...args) => {
    const timer = ++lastTimer;
    timers.add(timer);
    bridge
      .ask({ sleep: Math.min(Math.max(Math.ceil(Number(delay)) || 0, 0), 2 ** 31) })
      .then(() => timers.delete(timer) && callback(...args))
      .catch(uncaught.reject);
    return timer;
  };
  const clearTimeout = (/** @type {number} */ timer) => void timers.delete(timer);
  /** Rejects when a timer's callback throws, since nothing of the plugin's can catch that.
   * @type {PromiseWithResolvers<never>} */
  const uncaught = Promise.withResolvers();

  const plugin = Object.assign(globalThis, { host, setTimeout, clearTimeout, modelProvider: {} });
  await Promise.race([load(), uncaught.promise]);
  /** @type {Record<string, unknown>} */
  const provider = plugin.modelProvider ?? {};

  if (!input.call) {
    const names = [...new Set([...input.handlers, ...Object.keys(provider)])];
    const members = names.filter((name) => (provider[name] ?? null) !== null);
    return bridge.json({
      manifest: Reflect.get(plugin, "manifest") ?? null,
      members: members.map((name) => [name, typeof provider[name] === "function"]),
    });
  }

  const tools = {
    /** @type {(kind: string, message: unknown, details?: object) => object} */
    fail: (kind, message, details) => ({ ...details, failure: true, kind, message: bridge.show(message ?? kind) }),
  };
  const handler = provider[input.call.handler];
  if (typeof handler !== "function") throw new TypeError(`modelProvider.${input.call.handler} is not set`);
  return bridge.json(await Promise.race([handler.call(provider, input.call.request, tools), uncaught.promise]));
});
