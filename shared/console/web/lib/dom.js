// The only way that the console makes elements. A string is always a text node.

import { keepingFocus } from "./focus.js";

/** @typedef {Record<string, Scalar | null | undefined | ((event: never) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} [attributes] A string is the class. A function under `onX` listens for `X`.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @template {Element} E @param {E} element @param {string | Attributes} attributes @param {Child[]} children */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === "") return [];
  return [typeof child === "number" ? String(child) : child];
}

/** @param {Element} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * For parts that are drawn again on a timer: leaves them alone when nothing changed, and otherwise
 * keeps the keyboard on the control that it was on.
 * @param {Element} parent @param {...Child} children
 */
export function refill(parent, ...children) {
  const fresh = h("div", {}, children).childNodes;
  const old = parent.childNodes;
  if (fresh.length === old.length && [...fresh].every((node, index) => node.isEqualNode(old[index]))) return;
  keepingFocus(parent, () => parent.replaceChildren(...fresh));
}

/**
 * The content security policy forbids the `style` attribute, but not this.
 * @template {HTMLElement} E @param {E} element @param {Record<string, string>} properties
 */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}
