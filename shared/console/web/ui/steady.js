// Keeps buttons that act from moving under the pointer.
//
// When the page shifts, it is scrolled so that what the pointer is on stays put. Buttons that have just
// appeared, or have moved all the same, take no click until there has been time to see that.

import { toast } from "./parts.js";

const SETTLE_MILLISECONDS = 500;

/** @typedef {{top: number, pageTop: number, right: number}} Place */
/** @typedef {{owner: HTMLElement, place?: Place, readyAt: number, isAimedAt?: boolean, timer?: number}} Watch */

/** @type {Map<HTMLElement, Watch>} */
const watched = new Map();
let pressedAt = 0;

/**
 * @param {View} view @param {HTMLElement} area What holds the buttons.
 * @param {HTMLElement} [owner] What they act on. It is held still while the pointer is anywhere on it.
 * @returns {{changed(): void, release(): void}} `changed` is for when other buttons take their place.
 */
export function steady(view, area, owner = area) {
  /** @type {Watch} */
  const watch = { owner, readyAt: 0 };
  const release = () => void watched.delete(area);
  watched.set(area, watch);
  view.signal.addEventListener("abort", release);
  /** @param {MouseEvent} event */
  const guard = (event) => {
    // The keyboard, whose `detail` is 0, acts on what has the focus wherever that is.
    if (!event.detail || !(event.target instanceof Element && event.target.closest(".button"))) return;
    if (event.detail === 1 && pressedAt >= watch.readyAt) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.detail === 1) toast("That button had only just come there, so nothing was done.");
  };
  owner.addEventListener("pointermove", () => (watch.isAimedAt = true), { once: true });
  area.addEventListener("click", guard, { capture: true });
  return { changed: () => unsettle(area, watch), release };
}

/** @param {HTMLElement} area @param {Watch} watch */
function unsettle(area, watch) {
  const mark = (/** @type {string | null} */ value) => {
    for (const button of area.querySelectorAll(".button")) button.ariaDisabled = value;
  };
  watch.readyAt = performance.now() + SETTLE_MILLISECONDS;
  clearTimeout(watch.timer);
  watch.timer = setTimeout(mark, SETTLE_MILLISECONDS, null);
  mark("true");
}

/** @param {HTMLElement} area @returns {Place} */
function placeOf(area) {
  const { top, right } = area.getBoundingClientRect();
  return { top, pageTop: top + scrollY, right: right + scrollX };
}

/** Scrolling is not a move, and nor is a shift that scrolling has made up for. @param {Place} from @param {Place} to */
const hasMoved = (from, to) =>
  Math.abs(to.right - from.right) > 2 || Math.min(Math.abs(to.top - from.top), Math.abs(to.pageTop - from.pageTop)) > 2;

function check() {
  const shown = [...watched].filter(([area]) => area.isConnected);
  for (const [area, { owner, place, readyAt, isAimedAt }] of shown) {
    // A page that is still loading under a resting pointer is left to unfold.
    const isHeld = (isAimedAt || performance.now() >= readyAt) && owner.matches(":hover");
    if (place && isHeld && hasMoved(place, placeOf(area))) scrollOn(placeOf(area).top - place.top);
  }
  const places = shown.map(([area]) => placeOf(area));
  for (const [index, [area, watch]] of shown.entries()) {
    if (!watch.place || hasMoved(watch.place, places[index])) unsettle(area, watch);
    watch.place = places[index];
  }
}

/** A short page is lengthened, to have somewhere to scroll to. @param {number} distance */
function scrollOn(distance) {
  const needed = scrollY + distance + innerHeight;
  /** @type {HTMLElement | null} */
  const page = document.querySelector("main .page");
  if (page && needed > document.documentElement.scrollHeight) {
    page.style.minHeight = `${needed - page.getBoundingClientRect().top - scrollY}px`;
  }
  scrollBy(0, distance);
}

/**
 * Makes a change, and follows the end of the page if the reader was there and has nothing to decide.
 * @param {() => void} change
 */
export function keepingToEnd(change) {
  const root = document.documentElement;
  const follows =
    scrollY + innerHeight >= root.scrollHeight - 60 && !document.querySelector('.approval[data-status="pending"]');
  change();
  if (follows) scrollTo(scrollX, root.scrollHeight);
}

new MutationObserver(check).observe(document.body, {
  subtree: true,
  childList: true,
  characterData: true,
  attributeFilter: ["open", "hidden"],
});
new ResizeObserver(check).observe(document.body);
addEventListener("scroll", check, { passive: true });
addEventListener("pointerdown", () => (pressedAt = performance.now()), { capture: true });
