// Keeps a run on screen up to date: its events, what it is writing, and the run itself.

import { parseJson } from "../../lib/api.js";
import { isWorking } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { framesOf } from "../../lib/stream.js";

/** @typedef {{text: string, reasoning: string, progress: {agent: string, text: string}[]}} Live */
/**
 * @typedef {object} Sink
 * @property {(events: RunEvent[], live: Live) => void} take
 */

/** Where a stream ends with each piece of news, this gathers a fast model's text into a few requests a second. */
const BREATH_MILLISECONDS = 80;
const PROGRESS_LINES = 4;
const utf8 = new TextEncoder();

/** One text that a model is writing. */
class Draft {
  text = "";
  request = 0;
  bytes = 0;

  /** @param {Schemas["Delta"]} delta */
  add({ request, offset, text }) {
    if (request !== this.request) this.text = "";
    else if (offset < this.bytes) this.text = new TextDecoder().decode(utf8.encode(this.text).slice(0, offset));
    this.text += text;
    [this.request, this.bytes] = [request, offset + utf8.encode(text).length];
  }
}

/**
 * A browser has six connections to an origin, and on AWS each holds a function. So a run is streamed only
 * while it works and its tab is in view, and is otherwise read as a list.
 * @param {View} view @param {string} run @param {Sink} sink
 * @param {object} pace
 * @param {() => boolean} pace.streams
 * @param {() => number} pace.pause The milliseconds between lists.
 * @returns {() => void} Reads again now, or stops a stream that is no longer wanted.
 */
export function follow(view, run, sink, { streams, pause }) {
  const path = ["runs", run, "events"];
  const [text, reasoning] = [new Draft(), new Draft()];
  /** @type {Live["progress"]} */
  let progress = [];
  let [after, lastId, isOver] = [0, "", false];
  let stream = new AbortController();

  /** @param {{event: string, id?: string, value: unknown}[]} frames */
  const take = (frames) => {
    const events = [];
    for (const { event, id, value } of frames) {
      lastId = id ?? lastId;
      if (event === "delta") text.add(/** @type {Schemas["Delta"]} */ (value));
      else if (event === "reasoning") reasoning.add(/** @type {Schemas["Delta"]} */ (value));
      else if (event === "progress") {
        const line = /** @type {Live["progress"][number]} */ (value);
        const others = progress.filter(({ agent, text }) => agent !== line.agent || text !== line.text);
        progress = [...others, line].slice(-PROGRESS_LINES);
      } else if (/** @type {RunEvent} */ (value).seq > after) {
        const numbered = /** @type {RunEvent} */ (value);
        events.push(numbered);
        after = numbered.seq;
        isOver = numbered.type === "finished";
        if (["model_reply", "retrying", "finished"].includes(numbered.type)) {
          [text.text, reasoning.text, progress] = ["", "", []];
        }
      }
    }
    sink.take(events, { text: text.text, reasoning: reasoning.text, progress });
  };

  const list = async () => {
    /** @type {EventPage} */
    const page = await view.api.get(path, { after, request: text.request, offset: text.bytes });
    take([
      ...page.items.map((value) => ({ event: value.type, value })),
      ...page.deltas.map((value) => ({ event: "delta", value })),
    ]);
    lastId = String(after);
    isOver ||= page.finished;
    return page.items.length > 0;
  };

  /** @returns {Promise<boolean>} Whether it could be opened. */
  const listen = async () => {
    const signal = AbortSignal.any([view.signal, (stream = new AbortController()).signal]);
    const base = view.me.stream_url?.replace(/\/?$/, "/");
    const url = base ? `${base}teams/${encodeURIComponent(view.team)}/${path.join("/")}` : view.api.url(path);
    const headers = { accept: "text/event-stream", authorization: `Bearer ${view.api.token}`, "last-event-id": lastId };
    const response = await fetch(url, { headers, signal, cache: "no-store" }).catch(() => undefined);
    if (response?.status === 204) return (isOver = true);
    if (!response?.ok || !response.body) return false;
    const chunks = framesOf(response.body);
    for (;;) {
      // A stream may break off at any time.
      const frames = (await chunks.next().catch(() => undefined))?.value;
      if (!frames) break;
      take(frames.map((frame) => ({ ...frame, value: parseJson(frame.data) })));
    }
    return true;
  };

  const wake = poll(view.signal, async () => {
    const wanted = streams();
    const hasStreamed = wanted && (await listen());
    // A list says why a stream was refused, and still follows the run if only the stream's origin is down.
    const hasNews = hasStreamed || (await list());
    if (isOver) return null;
    if (wanted) return hasStreamed ? BREATH_MILLISECONDS : 1000;
    return hasNews ? BREATH_MILLISECONDS : pause();
  });
  document.addEventListener("visibilitychange", () => document.hidden && stream.abort(), { signal: view.signal });
  return () => {
    if (!streams()) stream.abort();
    wake();
  };
}

/**
 * Follows a run's events, and reads the run again after each and at the pace that `show` gives.
 * @param {View} view @param {Run} first @param {Sink} sink
 * @param {(run: Run) => Promise<number | null>} show Gives the milliseconds until the next read, or null to stop.
 * @param {(run: Run) => boolean} [streams]
 * @returns {() => void} For after a person has acted on it.
 */
export function watch(view, first, sink, show, streams = isWorking) {
  let run = first;
  const wakeRun = poll(view.signal, async () => {
    const before = run;
    run = await view.api.get(["runs", run.id]);
    if (run.status !== before.status || !streams(run)) wakeEvents();
    if (run.pending_waits.length !== before.pending_waits.length || run.status !== before.status) view.refreshShell();
    return show(run);
  });
  /** @type {Sink["take"]} */
  const take = (events, live) => {
    sink.take(events, live);
    if (events.length) wakeRun();
  };
  const wakeEvents = follow(view, run.id, { take }, { streams: () => streams(run), pause: () => 30_000 });
  return () => [wakeEvents, wakeRun].forEach((wake) => wake());
}
