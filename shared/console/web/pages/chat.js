// Threads as conversations: the list of them, one of them, or the start of a new one.

import { h } from "../lib/dom.js";
import { once } from "../lib/once.js";
import { across, textField } from "../ui/fields.js";
import { card, empty, link, page, tag } from "../ui/parts.js";
import { conversation } from "./chat/conversation.js";
import { threadList } from "./chat/threads.js";
import { composer } from "./runs/composer.js";
import { attach } from "./runs/files.js";
import { agentField } from "./runs/start.js";

/** @param {View} view */
export default async function chat(view) {
  /** @type {[Schemas["Thread"] | undefined, HTMLElement]} */
  const [thread, threads] = await Promise.all([
    view.path.length ? view.api.get(["threads", view.path[0]]) : undefined,
    threadList(view),
  ]);
  if (!thread) return page({ title: "Chat" }, h("div", "chat", await newChat(view), threads));

  const { agent, name, user } = thread;
  const filter = Object.fromEntries(view.query);
  return page(
    {
      title: name,
      back: ["Chat", view.href(["chat"], filter)],
      beside: [tag(agent), user && tag(`for ${user}`)],
      actions: [
        h("a", { class: "button", href: view.href(["runs"], { agent, thread: name, user }) }, "Its runs"),
        view.can("runner") &&
          h("a", { class: "button", href: view.href(["chat"], { ...filter, with: agent }) }, "New chat"),
      ],
    },
    h("div", "chat open", await conversation(view, thread), threads),
  );
}

/** @param {View} view */
async function newChat(view) {
  if (!view.can("runner")) {
    const about = "Choose a thread to read it. Someone with the runner role can start one.";
    return empty("message", "Conversations with agents", about, link(view.href(["runs"]), "Open Runs"));
  }
  const agent = await agentField(view, view.query.get("with") ?? view.query.get("agent") ?? undefined);
  const name = textField("Thread", "", { placeholder: "Named after the message" });
  const user = textField("User", "", { placeholder: "None" });
  // A message that is sent again must name the same thread.
  const suffix = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  const send = once(view.api);
  /** @param {string} input @param {File[]} files */
  const plan = (input, files) => async () => {
    const opening = [...input.trim().replace(/[\s\p{C}]+/gu, " ")].slice(0, 40).join("").trim();
    /** @type {Run} */
    const run = await send(["runs"], {
      agent: agent.value(),
      thread: name.value() || `${opening} #${suffix}`,
      user: user.value() || undefined,
      input,
      attachments: await attach(view, files),
      stream: true,
      on_busy: "queue",
    });
    view.go(run.thread_id ? ["chat", run.thread_id] : ["runs", run.id]);
  };
  const box = composer(view, { plan, attaches: true });
  box.describe("Send", "Write the first message");
  return card("New chat", null, h("div", "pad stack", across(agent, name, user), box.node));
}
