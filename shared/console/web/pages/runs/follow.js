// Feeds a run's events and live text to its timeline. It reads lists, which work alike on both hosts.

import { poll } from "../../lib/poll.js";

const HOLD_SECONDS = 20;
/** Gathers the text of a fast model into a few requests a second. */
const BREATH_MILLISECONDS = 80;
const utf8 = new TextEncoder();

/**
 * @param {View} view @param {string} run @param {import("./timeline.js").Timeline} timeline
 * @param {object} pace
 * @param {() => boolean} pace.holds Whether the server should hold the request until there is news.
 * @param {() => number} pace.pause The milliseconds between requests that are not held.
 * @param {() => void} [pace.onEvents]
 * @returns {() => void} Reads again now.
 */
export function follow(view, run, timeline, { holds, pause, onEvents }) {
  let [after, request, offset, text] = [0, 0, 0, ""];
  return poll(view.signal, async () => {
    const wait = holds() ? HOLD_SECONDS : 0;
    /** @type {EventPage} */
    const { items, deltas, finished } = await view.api.get(["runs", run, "events"], { after, request, offset, wait });
    const isAtEnd = after > 0 && scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 40;
    for (const event of items) {
      timeline.add(event);
      after = event.seq;
      if (event.type === "model_reply" || event.type === "retrying") text = "";
    }
    for (const delta of deltas) {
      text = (delta.request === request && delta.offset > 0 ? text : "") + delta.text;
      [request, offset] = [delta.request, delta.offset + utf8.encode(delta.text).length];
    }
    timeline.setLiveText(finished ? "" : text);
    if (isAtEnd && items.length + deltas.length > 0) scrollTo(scrollX, document.documentElement.scrollHeight);
    if (items.length) onEvents?.();
    if (finished) return null;
    return wait || items.length ? BREATH_MILLISECONDS : pause();
  });
}
