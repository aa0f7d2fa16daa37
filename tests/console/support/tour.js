// Every page of a busy team, and its main dialogs, one after another.

import { busyDesk } from "./desk.js";

export const SECTIONS =
  `runs chat inbox queue graph spend agents servers apis sign-ins skills memories triggers providers notifications
  members users audit settings`.split(/\s+/);

/**
 * Gives each page's name while that page is shown.
 * @param {import("./world.js").World} w @param {import("node:test").TestContext} t
 */
export async function* tour(w, t) {
  const { finished, waiting, chat, trial } = await busyDesk(w, t);
  w.expectError(/a request to blob:/);
  await w.api("POST", "notifications", {
    name: "on-call",
    url: `${w.origin}/hooks`,
    secret: "a-secret-that-is-long-enough",
  });
  await w.page.goto(w.origin);
  await w.settled();
  yield "sign-in";
  await w.signIn();
  yield "teams";
  /** @param {string} button */
  const opening = (button) => () => w.press(button).then(() => w.dialog.waitFor());
  /** @type {[string, string, (() => Promise<unknown>)?][]} */
  const pages = [
    ...SECTIONS.map((section) => /** @type {[string, string]} */ ([section, section])),
    ["run-waiting", `runs/${waiting.id}`, () => w.see("It is BUG-212").then(() => w.see("Delegation"))],
    ["run-finished", `runs/${finished.id}`, () => w.page.locator("summary").click()],
    ["requests", `runs/${finished.id}/requests/2`],
    ["trial", `runs/${trial.id}`, () => w.see("Comparison")],
    ["fork", `runs/${finished.id}`, opening("Fork")],
    [
      "conversation",
      `chat/${chat.thread_id}`,
      () => w.see("asks to call").then(() => w.page.locator(".frame img").waitFor()),
    ],
    ["user", "users/ann"],
    ["agent", "agents/billing", () => w.see("Refunds a charge")],
    ["versions", "agents/billing/versions"],
    ["server", "servers/payments"],
    ["skill", "skills/refund-policy"],
    ["trigger", "triggers/new-ticket"],
    [
      "search",
      "graph",
      () =>
        w
          .field("Search the graph")
          .fill("refund a charge")
          .then(() => w.page.locator(".node.agent.hit", { hasText: "billing" }).waitFor()),
    ],
    ["start-run", "runs", opening("Start run")],
    ["add-provider", "providers", opening("Add provider")],
    ["add-trigger", "triggers", opening("Add trigger")],
    ["add-server", "servers", opening("Add server")],
  ];
  for (const [name, path, prepare] of pages) {
    await w.open(path);
    await prepare?.();
    yield name;
  }
}
