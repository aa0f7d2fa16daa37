// Markdown as elements. It loads nothing, shows where each link leads, and leaves HTML as text.

import { webUrl } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { revealed } from "../lib/format.js";
import MarkdownIt from "../vendor/markdown-it.js";
import { code, prose } from "./parts.js";

/** @import { Token } from "../vendor/markdown-it.js" */

/** Past any of these a text is shown as written, so that none can freeze the page. */
const MOST = { characters: 200_000, tokens: 40_000, depth: 40 };

/** @type {(keyof HTMLElementTagNameMap)[]} */
const PLAIN = ["p", "blockquote", "ul", "li", "em", "strong", "s", "thead", "tbody", "tr"];

const tokenizer = new MarkdownIt({ linkify: true, breaks: true });

/** @param {string} text */
export function markdown(text) {
  const node = h("div", { class: "markdown", dir: "auto" });
  setMarkdown(node, text);
  return node;
}

/** Keeps the blocks that have not changed, and so a selection in them. @param {HTMLElement} node @param {string} text */
export function setMarkdown(node, text) {
  const tokens = text.length <= MOST.characters && tokenizer.parse(text, {}).flatMap(withChildren);
  const fresh = [...h("div", {}, tokens && fits(tokens) ? build(tokens) : prose(text)).childNodes];
  const kept = fresh.findIndex((block, index) => !block.isEqualNode(node.childNodes[index] ?? null));
  const from = kept < 0 ? fresh.length : kept;
  while (node.childNodes.length > from) node.lastChild?.remove();
  node.append(...fresh.slice(from));
}

/** @param {Token} token */
const withChildren = (token) => (token.type === "inline" ? (token.children ?? []) : token);

/** @param {Token[]} tokens */
function fits(tokens) {
  let depth = 0;
  return tokens.length <= MOST.tokens && tokens.every(({ nesting }) => (depth += nesting) <= MOST.depth);
}

/** @param {Token[]} tokens */
function build(tokens) {
  /** @type {Child[][]} */
  const levels = [[]];
  /** @type {Token[]} */
  const open = [];
  for (const token of tokens) {
    if (token.nesting > 0) {
      open.push(token);
      levels.push([]);
    } else {
      const node = token.nesting < 0 ? parent(open.pop() ?? token, levels.pop()) : leaf(token);
      levels.at(-1)?.push(node);
    }
  }
  return levels[0];
}

/** @param {Token} token @param {Child} children @returns {Child} */
function parent(token, children) {
  const plain = PLAIN.find((tag) => tag === token.tag);
  if (token.hidden) return children;
  if (plain) return h(plain, {}, children);
  switch (token.tag) {
    case "a":
      return target(token.attrGet("href"), children);
    case "ol":
      return h("ol", { start: token.attrGet("start") }, children);
    case "table":
      return h("div", { class: "table", tabindex: 0 }, h("table", {}, children));
    case "th":
    case "td":
      return h(token.tag, { "data-align": String(token.attrGet("style")).split(":")[1] }, children);
    default:
      // Below the page's own headings, which a model's text must not pass for.
      return h(token.tag === "h1" || token.tag === "h2" ? "h3" : "h4", {}, children);
  }
}

/** @param {Token} token @returns {Child} */
function leaf(token) {
  switch (token.type) {
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "hr":
      return h("hr");
    case "code_inline":
      return h("code", {}, revealed(token.content));
    case "fence":
    case "code_block":
      return code(revealed(token.content.replace(/\n$/, "")));
    case "image":
      return target(token.attrGet("src"), `Image not loaded${token.content && `: ${token.content}`}`);
    default:
      return token.content;
  }
}

/** The label stays text, and only the address itself is the link. @param {unknown} href @param {Child} label */
function target(href, label) {
  const url = webUrl(String(href));
  // What comes before an @ can pass for the host.
  if (url) url.username = url.password = "";
  const address = url
    ? h("a", { href: url.href, target: "_blank", rel: "noreferrer", dir: "ltr" }, url.href)
    : h("bdi", "muted", revealed(String(href)).slice(0, 200));
  const named = h("bdi", {}, label);
  const isItself = url && webUrl(named.textContent)?.href === url.href;
  return isItself ? address : [named, " (", address, ")"];
}
