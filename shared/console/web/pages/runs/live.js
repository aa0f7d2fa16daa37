// What a run is doing now: its reasoning, its text and its descendants' progress.

import { h, refill } from "../../lib/dom.js";
import { markdown, setMarkdown } from "../../ui/markdown.js";
import { badge, clipped, prose } from "../../ui/parts.js";

export function liveText() {
  const [thought, text] = [prose(""), markdown("")];
  const reasoning = h(
    "details",
    { class: "more reasoning", open: true, hidden: true },
    h("summary", {}, "Reasoning"),
    thought,
  );
  const progress = h("ul", { class: "progress", "aria-label": "Progress of delegates" });
  let written = "";
  return {
    node: h("div", "live-text", reasoning, text, progress),
    /** @param {import("./follow.js").Live} live */
    set(live) {
      reasoning.hidden = !live.reasoning;
      if (thought.textContent !== live.reasoning) thought.textContent = live.reasoning;
      if (written !== live.text) setMarkdown(text, (written = live.text));
      refill(
        progress,
        live.progress.map((line) => h("li", {}, h("strong", {}, line.agent), clipped(line.text))),
      );
    },
  };
}

/** Marks the steering messages that their run has not read yet. */
export class Steers {
  /** @type {{text: string, mark: HTMLElement}[]} */
  #all = [];
  /** @type {Run | undefined} */
  #run;

  /** @param {string} text @returns {HTMLElement} Its mark. */
  add(text) {
    const mark = h("span");
    this.#all.push({ text, mark });
    if (this.#run) this.update(this.#run);
    return mark;
  }

  /** @param {Run} run */
  update(run) {
    this.#run = run;
    const unread = [...run.unread_messages];
    for (const { text, mark } of this.#all.toReversed()) {
      const isUnread = text === unread.at(-1) && unread.pop() !== undefined;
      refill(mark, isUnread && (run.finished_at ? badge("not read", "warn") : badge("pending")));
    }
  }
}
