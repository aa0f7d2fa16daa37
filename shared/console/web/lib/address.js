// Pages live in the URL's fragment, as `#/TEAM/SECTION/...?QUERY`, so the server needs one route for them all.

import { queryString } from "./api.js";

/** @param {string[]} path @param {Params} [query] */
export const address = (path, query = {}) => `#/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;

/** @param {string} hash */
export function parseAddress(hash) {
  const [path, ...query] = hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query.join("?")) };
}

/** An address that someone else chose, if it is safe to send the browser to. @param {string | null | undefined} text */
export function webUrl(text) {
  const url = URL.parse(text ?? "");
  return url && ["http:", "https:"].includes(url.protocol) ? url : undefined;
}

/** A mangled link then names something that is not found. @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
