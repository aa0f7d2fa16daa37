// Calls to the public API.

import { sha256Of } from "./hash.js";
import { newest, rotationOver } from "./tabs.js";

/** The page's own folder, which holds a stage's name on some gateways. */
const ROOT = new URL(".", location.href);

/** A larger file goes to a link of its own. */
const DIRECT_BYTES = 4 << 20;

export class ApiError extends Error {
  /** @param {number} status 0 when there was no answer. @param {string} detail @param {string} [code] */
  constructor(status, detail, code) {
    super(detail);
    this.code = code;
    this.status = status;
  }

  /** With time, or with a new token. */
  get mayPass() {
    return [0, 401, 429].includes(this.status) || this.status >= 500;
  }
}

/** @param {Params} params */
export function queryString(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** Under these keys is what a tool is given, or a rule about it, where `12.50` must not become `12.5`. */
const VERBATIM = ["arguments", "approved_arguments", "answer", "schema", "when", "output_schema", "parameters"];

/**
 * Keeps numbers as written wherever a digit could be lost, so that an approver reads what the tool will get.
 * @param {string} text @param {boolean} [isVerbatim] Keeps every number as written.
 */
export function parseJson(text, isVerbatim = false) {
  /** @type {Map<unknown, number>} */
  const rounded = new Map();
  /** @param {string} _ @param {unknown} value @param {{source: string}} [context] */
  const asWritten = (_, value, context) => {
    if (typeof value !== "number" || !context || !JSON.rawJSON || String(value) === context.source) {
      return value;
    }
    const raw = JSON.rawJSON(context.source);
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) rounded.set(raw, value);
    return raw;
  };
  /** @param {unknown} value @returns {unknown} */
  const forSums = (value) => {
    if (rounded.has(value)) return rounded.get(value);
    if (typeof value !== "object" || !value || Object.isFrozen(value)) return value;
    for (const [key, part] of Object.entries(value)) {
      if (!VERBATIM.includes(key)) Reflect.set(value, key, forSums(part));
    }
    return value;
  };
  const parsed = JSON.parse(text, asWritten);
  return isVerbatim || !rounded.size ? parsed : forSums(parsed);
}

/** Gives the same `Idempotency-Key` for as long as it is given the same request, so that a resend takes effect once. */
export function idempotent() {
  let [sent, key] = ["", ""];
  return (/** @type {object} */ request) => {
    const text = JSON.stringify(request);
    if (text !== sent) [sent, key] = [text, crypto.getRandomValues(new Uint32Array(4)).join("-")];
    return { "idempotency-key": key };
  };
}

export class Api {
  #token;

  /**
   * @param {string} token
   * @param {string[]} [base] The segments before every path.
   * @param {AbortSignal} [signal] Stops reads. A write is never abandoned halfway.
   */
  constructor(token, base = [], signal) {
    this.#token = token;
    this.base = base;
    this.signal = signal;
  }

  get token() {
    return newest(this.#token);
  }

  /** The same routes, with reads that `signal` stops in place of the page's. @param {AbortSignal} [signal] */
  until(signal) {
    return new Api(this.token, this.base, signal);
  }

  /** @param {string[]} path */
  url(path) {
    const segments = [...this.base, ...path];
    // URLs resolve these even when escaped, which would aim the call at another resource.
    if (segments.some((segment) => /^\.{0,2}$/.test(segment))) throw new ApiError(404, "That is not a name.");
    return new URL(segments.map(encodeURIComponent).join("/"), ROOT).href;
  }

  /** @param {string} url @param {RequestInit} init @returns {Promise<Response>} */
  async #fetch(url, init) {
    const { token } = this;
    const headers = { authorization: `Bearer ${token}`, ...init.headers };
    const response = await fetch(url, { ...init, headers }).catch((error) => {
      throw init.signal?.aborted
        ? error
        : new ApiError(0, "The server did not answer. Check that it is running, then try again.");
    });
    if (response.ok) return response;
    if (response.status === 401) {
      // A rotation that is itself refused must not wait for its own end.
      if (!url.endsWith("/rotate")) await rotationOver();
      if (this.token !== token) return this.#fetch(url, init);
      dispatchEvent(new CustomEvent("unauthenticated", { detail: token }));
    }
    if (response.status === 403) dispatchEvent(new Event("roles-changed"));
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `The server answered with status ${response.status}.`;
    throw new ApiError(response.status, detail, problem.code);
  }

  /** @param {string[]} path @param {Params} [query] */
  async text(path, query = {}) {
    return (await this.#fetch(this.url(path) + queryString(query), { signal: this.signal })).text();
  }

  /** @param {string[]} path @param {Params} [query] */
  async get(path, query) {
    return parseJson(await this.text(path, query));
  }

  /**
   * The header that makes a write fail if someone else has saved since `old` was read. `old` may be from a list,
   * which has no tags.
   * @param {string[]} path @param {object} old
   */
  async basedOn(path, old) {
    const response = await this.#fetch(this.url(path), {});
    /** @param {object} it */
    const state = (it) => JSON.stringify(it, "updated_at" in it ? ["created_at", "updated_at", "version"] : undefined);
    const etag = state(parseJson(await response.text())) === state(old) && response.headers.get("etag");
    // No resource has the other, so the refusal comes in the server's own words.
    return { "if-match": etag || '"outdated"' };
  }

  /** A write that must not undo someone else's. @param {string} method @param {string[]} path @param {object} old @param {object} [body] */
  async change(method, path, old, body) {
    return this.send(method, path, body, await this.basedOn(path, old));
  }

  /** Every page of a list. @param {string[]} path @param {Params} [query] */
  async all(path, query) {
    const items = [];
    for (let cursor; cursor !== null; ) {
      const page = await this.get(path, { ...query, limit: 1000, cursor });
      items.push(...page.items);
      cursor = page.next_cursor ?? null;
    }
    return items;
  }

  /**
   * Up to `limit` items. The API may give a short or empty page with more to come, and this reads on.
   * @param {string[]} path @param {Params} query @param {number} limit
   */
  async page(path, query, limit) {
    const items = [];
    let { cursor } = query;
    do {
      const page = await this.get(path, { ...query, limit: limit - items.length, cursor });
      items.push(...page.items);
      cursor = page.next_cursor;
    } while (cursor && items.length < limit);
    return { items, next_cursor: cursor ? String(cursor) : null };
  }

  /**
   * @param {string} method @param {string[]} path @param {unknown} [body] @param {Record<string, string>} [headers]
   * @param {Params} [query]
   */
  async send(method, path, body, headers, query = {}) {
    const typed = body === undefined ? headers : { "content-type": "application/json", ...headers };
    const response = await this.#fetch(this.url(path) + queryString(query), {
      method,
      body: JSON.stringify(body),
      headers: typed,
    });
    return response.status === 204 ? null : parseJson(await response.text());
  }

  /** @param {Blob} file @returns {Promise<string>} The SHA-256 that names it. */
  async upload(file) {
    const sha256 = await sha256Of(file);
    if (file.size <= DIRECT_BYTES) {
      await this.#fetch(this.url(["files", sha256]), { method: "PUT", body: file });
    } else {
      const { url } = await this.send("POST", ["files"], { sha256, size: file.size });
      const response = await fetch(url, { method: "PUT", body: file });
      if (!response.ok) throw new ApiError(response.status, `The upload failed with status ${response.status}.`);
    }
    return sha256;
  }

  /** @param {string[]} path @param {Params} [query] */
  async blob(path, query = {}) {
    return (await this.#fetch(this.url(path) + queryString(query), { signal: this.signal })).blob();
  }
}
