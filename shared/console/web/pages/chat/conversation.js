// One thread: its turns, and the box that adds to it.

import { ApiError } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { isLive } from "../../lib/format.js";
import { once } from "../../lib/once.js";
import { poll } from "../../lib/poll.js";
import { button } from "../../ui/parts.js";
import { keepingToEnd } from "../../ui/steady.js";
import { confirmCancel } from "../runs/actions.js";
import { asksOneQuestion, composer } from "../runs/composer.js";
import { attach } from "../runs/files.js";
import { unlessGone } from "../runs/fork.js";
import { liveTurn, pastTurn } from "./turn.js";

/** Each turn that is drawn takes a request for its run. */
const TURNS = 10;
const REFRESH_MILLISECONDS = 5000;

/** @param {View} view @param {Schemas["Thread"]} thread */
export async function conversation(view, thread) {
  const turns = h("div", { class: "turns", role: "group", "aria-label": "Conversation" });
  /** The runs that are drawn, as they were last read. @type {Map<string, Run>} */
  const runs = new Map();
  /** The one that has the thread's turn, or is next to have it. */
  const active = () => [...runs.values()].filter(isLive).sort((a, b) => a.created_at.localeCompare(b.created_at))[0];

  /** @type {import("./turn.js").Host} */
  const host = {
    wakes: new Map(),
    isNext: (run) => active()?.id === run.id,
    retried: (run) => add(run, []),
    updated(run) {
      runs.set(run.id, run);
      describe();
    },
  };

  /** @param {Run} run @param {Schemas["Attachment"][]} files */
  const add = (run, files) => {
    if (runs.has(run.id)) return;
    host.updated(run);
    keepingToEnd(() => turns.append(liveTurn(view, run, files, host)));
  };

  /** @param {[string, Schemas["ThreadMessage"][]][]} said @returns {Promise<HTMLElement[]>} */
  const draw = async (said) => {
    /** @type {(Run | undefined)[]} */
    const found = await Promise.all(said.map(([id]) => view.api.get(["runs", id]).catch(unlessGone)));
    return said.flatMap(([id, messages], index) => {
      const run = found[index];
      if (!run || runs.has(id)) return [];
      host.updated(run);
      return isLive(run) ? liveTurn(view, run, messages[0]?.files ?? [], host) : pastTurn(view, run, messages, host);
    });
  };

  /** @param {string} last A retry that has said nothing yet is a turn too. */
  const read = async (last) => {
    /** @type {Schemas["ThreadMessage"][]} */
    const messages = await view.api.all(["threads", thread.id, "messages"]);
    const said = Map.groupBy(messages, ({ run }) => run);
    return [...said.set(last, said.get(last) ?? [])];
  };

  /** The thread's messages leave out runs that have not begun. */
  const addQueued = async () => {
    const { agent, name, user } = thread;
    const since = runs.get(thread.last_run)?.created_at;
    /** @type {Run[]} */
    const queued = await view.api.all(["runs"], { agent, thread: name, user, status: "queued", since });
    for (const { id, thread_id } of queued.reverse()) {
      if (thread_id !== thread.id || runs.has(id)) continue;
      const [run, { attachments }] = await Promise.all([
        view.api.get(["runs", id]),
        view.api.get(["runs", id, "start"]),
      ]);
      add(run, attachments);
    }
  };

  /** @param {string} text @param {File[]} files */
  const plan = (text, files) => {
    const [steer, start] = [once(view.api), once(view.api)];
    // A message to a live run takes no files, so one with files is a turn of its own.
    let live = files.length ? undefined : active();
    return async () => {
      if (live) {
        try {
          await steer(["runs", live.id, "messages"], { text });
          return host.wakes.get(live.id)?.();
        } catch (error) {
          if (!(error instanceof ApiError && error.code === "run_finished")) throw error;
          live = undefined;
        }
      }
      const { agent, name, user } = thread;
      const attachments = await attach(view, files);
      const request = { agent, thread: name, user, input: text, attachments, stream: true, on_busy: "queue" };
      add(await start(["runs"], request), attachments);
      scrollTo(0, document.documentElement.scrollHeight);
    };
  };
  const stop = button("Stop", () => {
    const run = active();
    confirmCancel(view, run, () => host.wakes.get(run.id)?.());
  });
  const box = composer(view, { plan, attaches: true, beside: stop });
  const describe = () => {
    const live = active();
    if (!live && document.activeElement === stop) box.message.focus({ preventScroll: true });
    stop.disabled = !live;
    if (!live) box.describe("Send", `Message ${thread.agent}`);
    else box.describe("Send", asksOneQuestion(live) ? "Answer the question" : "Add to the task under way");
  };
  describe();

  const older = await read(thread.last_run);
  const known = new Set(older.map(([id]) => id));
  const earlier = button("Earlier messages", async () => {
    const top = turns.firstElementChild;
    const nodes = await draw(older.slice(-TURNS));
    const before = top?.getBoundingClientRect().top ?? 0;
    older.splice(-TURNS);
    turns.prepend(...nodes);
    earlier.hidden = !older.length;
    nodes.at(-1)?.focus({ preventScroll: true });
    scrollBy(0, (top?.getBoundingClientRect().top ?? 0) - before);
  });
  turns.append(...(await draw(older.splice(-TURNS))));
  earlier.hidden = !older.length;
  poll(view.signal, () => addQueued().then(() => null));

  // Someone else may be writing to it too.
  const refresh = async () => {
    /** @type {Schemas["Thread"]} */
    const { last_run } = await view.api.get(["threads", thread.id]);
    if (last_run !== thread.last_run) {
      const fresh = (await read(last_run)).filter(([id]) => !known.has(id) && !runs.has(id));
      const nodes = await draw(fresh);
      keepingToEnd(() => turns.append(...nodes));
      thread.last_run = last_run;
    }
    return REFRESH_MILLISECONDS;
  };
  poll(view.signal, refresh, REFRESH_MILLISECONDS);

  const node = h("div", "conversation", earlier, turns, view.can("runner") && box.node);
  // The page is put at its top as it arrives.
  const arrival = new ResizeObserver(() => {
    if (!node.isConnected) return;
    arrival.disconnect();
    scrollTo(0, document.documentElement.scrollHeight);
    if (!matchMedia("(pointer: coarse)").matches) box.message.focus({ preventScroll: true });
  });
  arrival.observe(node);
  return node;
}
