// The parts of the web platform that plugin authors reach for. QuickJS has `atob` and `btoa` itself.

/** @type {(native: WebNative) => Record<string, unknown>} */
((native) => {
  /** @param {unknown} value */
  const text = (value) => String(value).toWellFormed();

  /** Where each `URLSearchParams` keeps its query: in itself, or in its URL.
   * @type {WeakMap<URLSearchParams, {search: string}>} */
  const homes = new WeakMap();
  /** @param {URLSearchParams} params */
  const read = (params) => native.parseQuery(homes.get(params)?.search.replace(/^\?/, "") ?? "");
  /** @param {unknown[][]} pairs */
  const query = (pairs) => pairs.map((pair) => pair.map(text).map(native.encodeQueryPart).join("=")).join("&");
  /** @type {(params: URLSearchParams, pairs: unknown[][]) => void} */
  const write = (params, pairs) => void Object.assign(homes.get(params) ?? {}, { search: query(pairs) });

  class URLSearchParams {
    /** @param {string | Iterable<unknown[]> | Record<string, unknown>} [init] */
    constructor(init = "") {
      if (typeof init !== "object") homes.set(this, { search: text(init) });
      else homes.set(this, { search: query(Symbol.iterator in init ? [...init] : Object.entries(init)) });
    }
    get size() {
      return read(this).length;
    }
    /** @param {string} name */
    getAll(name) {
      return read(this).flatMap(([key, value]) => (key === text(name) ? [value] : []));
    }
    /** @param {string} name */
    get(name) {
      return this.getAll(name)[0] ?? null;
    }
    /** @param {string} name */
    has(name) {
      return this.get(name) !== null;
    }
    /** @param {string} name @param {unknown} value */
    append(name, value) {
      write(this, [...read(this), [name, value]]);
    }
    /** @param {string} name @param {unknown} value */
    set(name, value) {
      const pairs = read(this);
      const first = pairs.findIndex(([key]) => key === text(name));
      const others = pairs.filter(([key]) => key !== text(name));
      write(this, others.toSpliced(first < 0 ? others.length : first, 0, [name, text(value)]));
    }
    /** @param {string} name */
    delete(name) {
      write(this, read(this).filter(([key]) => key !== text(name)));
    }
    sort() {
      write(this, read(this).sort(([a], [b]) => Number(a > b) - Number(a < b)));
    }
    /** @param {(value: string, name: string, params: URLSearchParams) => void} visit */
    forEach(visit) {
      for (const [name, value] of this) visit(value, name, this);
    }
    keys() {
      return read(this).map(([name]) => name).values();
    }
    values() {
      return read(this).map(([, value]) => value).values();
    }
    entries() {
      return read(this).values();
    }
    [Symbol.iterator]() {
      return this.entries();
    }
    toString() {
      return query(read(this));
    }
  }

  /** @type {(input: unknown, base: unknown) => string | undefined} */
  const resolve = (input, base) => native.parseUrl(text(input), base === undefined ? base : text(base));

  class URL {
    #href;
    #params = new URLSearchParams();

    /** @param {unknown} input @param {unknown} [base] */
    constructor(input, base) {
      const href = resolve(input, base);
      if (!href) throw new TypeError("Invalid URL");
      this.#href = href;
      homes.set(this.#params, /** @type {URL & {search: string}} */ (/** @type {URL} */ (this)));
    }
    /** @param {unknown} input @param {unknown} [base] */
    static canParse(input, base) {
      return Boolean(resolve(input, base));
    }
    get searchParams() {
      return this.#params;
    }
    toString() {
      return this.#href;
    }
    toJSON() {
      return this.#href;
    }
    static {
      for (const part of "href origin protocol username password host hostname port pathname search hash".split(" ")) {
        Object.defineProperty(URL.prototype, part, {
          get() {
            return native.urlPart(this.#href, part);
          },
          set(value) {
            this.#href = native.withUrlPart(this.#href, part, text(value));
          },
        });
      }
    }
  }

  /** @param {ArrayBuffer | ArrayBufferView} data */
  const bytesOf = (data) =>
    ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);

  class TextEncoder {
    encoding = "utf-8";
    encode(input = "") {
      const bytes = unescape(encodeURIComponent(text(input)));
      return new Uint8Array(bytes.length).map((_, index) => bytes.charCodeAt(index));
    }
  }

  class TextDecoder {
    encoding = "utf-8";
    constructor(label = "utf-8") {
      if (!/^utf-?8$/i.test(label)) throw new RangeError("TextDecoder reads only UTF-8 here");
    }
    /** @param {ArrayBuffer | ArrayBufferView} [input] */
    decode(input = new ArrayBuffer(0)) {
      const bytes = bytesOf(input);
      let characters = "";
      for (let at = 0; at < bytes.length; at += 8192) {
        characters += String.fromCharCode(...bytes.subarray(at, at + 8192));
      }
      return native.decodeUtf8(characters).replace(/^\uFEFF/, "");
    }
  }

  /** @param {number} bound */
  const below = (bound) => Math.floor(Math.random() * bound);
  const crypto = {
    /** @param {ArrayBufferView} view */
    getRandomValues(view) {
      bytesOf(view).forEach((_, index, bytes) => (bytes[index] = below(256)));
      return view;
    },
    randomUUID: () =>
      "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (digit) =>
        (digit === "x" ? below(16) : 8 + below(4)).toString(16),
      ),
  };

  /** @type {(value: unknown, copies: Map<unknown, unknown>) => unknown} */
  const clone = (value, copies) => {
    if (typeof value === "function") throw new TypeError("a function cannot be cloned");
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date) return new Date(value);
    if (value instanceof RegExp) return new RegExp(value);
    if (value instanceof ArrayBuffer || value instanceof Uint8Array) return value.slice();
    const copy = value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {};
    copies.set(value, copy);
    if (value instanceof Map && copy instanceof Map) {
      value.forEach((item, key) => copy.set(clone(key, copies), clone(item, copies)));
    } else if (value instanceof Set && copy instanceof Set) {
      value.forEach((item) => copy.add(clone(item, copies)));
    } else {
      for (const [key, item] of Object.entries(value)) Reflect.set(copy, key, clone(item, copies));
    }
    return copy;
  };
  const structuredClone = (/** @type {unknown} */ value) => clone(value, new Map());

  return { URL, URLSearchParams, TextEncoder, TextDecoder, crypto, structuredClone };
});
