// The box that a message is written in. It outlasts its run's changes, and so does what is typed in it.

import { ApiError } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { revealed, size } from "../../lib/format.js";
import { form } from "../../ui/forms.js";
import { button, clipped, muted } from "../../ui/parts.js";
import { noteTyping } from "./typing.js";

/**
 * @param {View} view
 * @param {object} options
 * @param {(text: string, files: File[]) => () => Promise<unknown>} options.plan Decides where a message goes, and
 *   gives what sends it. After a lost answer that is called again, though the run may have ended since.
 * @param {boolean} [options.attaches] @param {Child} [options.beside]
 */
export function composer(view, { plan, attaches, beside }) {
  const message = h("textarea", { rows: 1, required: true, dir: "auto", "aria-label": "Message" });
  const chosen = h("ul", { class: "chosen", "aria-label": "Attachments" });
  /** @type {File[]} */
  let files = [];
  /** @type {{text: string, files: File[], send: () => Promise<unknown>} | undefined} */
  let attempt;

  /** @param {File[]} next */
  const choose = (next) => {
    files = next;
    const items = files.map((file) => {
      const name = revealed(file.name);
      const remove = () => [choose(files.filter((other) => other !== file)), message.focus()];
      const look = /** @type {const} */ ({ kind: "quiet", icon: "close", name: `Remove ${name}` });
      return h("li", {}, clipped(name), muted(size(file.size)), button("", remove, look));
    });
    fill(chosen, items);
    noteTyping(view);
  };

  const action = async () => {
    const text = message.value;
    if (attempt?.text !== text || attempt.files !== files) attempt = { text, files, send: plan(text, files) };
    const sent = attempt;
    // Sending may lead to another page, which is no loss.
    view.unsaved = false;
    try {
      if ((await sent.send()) === false) return;
      // More may have been typed meanwhile.
      if (message.value.startsWith(text)) message.value = message.value.slice(text.length).trimStart();
      choose(files.filter((file) => !sent.files.includes(file)));
      attempt = undefined;
    } catch (error) {
      if (!(error instanceof ApiError && error.mayPass)) attempt = undefined;
      throw error;
    } finally {
      noteTyping(view);
    }
  };

  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    choose([...files, ...(picker.files ?? [])]);
    picker.value = "";
  });
  const attach = attaches && [picker, button("", () => picker.click(), { icon: "attach", name: "Attach files" })];
  const box = form({ submit: "Send", beside: [attach, beside], action }, chosen, message);
  const node = h("div", "composer", box);

  message.addEventListener("input", () => noteTyping(view));
  message.addEventListener("keydown", (event) => {
    // A phone's keyboard has no Shift+Enter, so there Enter stays a new line.
    const isPlain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing);
    if (event.key !== "Enter" || !isPlain || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    box.requestSubmit();
  });
  /** @param {Event} event @param {DataTransfer | null} carried */
  const receive = (event, carried) => {
    if (!attaches || !carried?.files.length) return;
    event.preventDefault();
    choose([...files, ...carried.files]);
  };
  // A spreadsheet's cells are copied both as text and as a picture.
  node.addEventListener(
    "paste",
    (event) => event.clipboardData?.getData("text") || receive(event, event.clipboardData),
  );
  node.addEventListener("drop", (event) => receive(event, event.dataTransfer));
  node.addEventListener("dragover", (event) => attaches && event.preventDefault());

  return {
    node,
    message,
    /** @param {string} label The button's. @param {string} purpose */
    describe(label, purpose) {
      const send = box.querySelector("[type=submit]");
      if (send && send.textContent !== label) send.textContent = label;
      message.placeholder = purpose;
    },
  };
}

/** Whether the API would take a message as the answer to the run's one question. @param {Run} run */
export function asksOneQuestion(run) {
  const [first, ...others] = run.pending_waits.filter(({ kind }) => kind !== "timer" && kind !== "budget");
  return first?.kind === "question" && !first.schema && !others.length;
}
