// A support desk with something on every page.

import { createHash } from "node:crypto";
import { OPERATOR } from "./oa.js";
import { mcpServer, scriptedModel } from "./peers.js";

/** A blue picture of 160 by 100 pixels. */
export const PICTURE = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAKAAAABkAQMAAAA7eKnMAAAAA1BMVEVKVdZyC+s8AAAAGElEQVR42mNgGAWjYBSMglEwCkbBKCAMAAg0AAH5R812AAAAAElFTkSuQmCC",
  "base64",
);

const SUMMARY = `Order 4471 has **two** charges:

| Charge | Made | Amount |
|-|-|-:|
| \`ch_81\` | 3 March | $49.00 |
| \`ch_82\` | 3 March | $49.00 |

- The second is a duplicate.
- Our [refund policy](https://example.com/refunds) covers it.`;

const TASK = "Order 4471 was charged twice, and the customer cannot open the invoice. Sort out both.";

/** @param {import("./world.js").World} w @param {import("node:test").TestContext} t */
export async function supportDesk(w, t) {
  const payments = await mcpServer(t, {
    list_charges: {
      description: "Lists the charges of an order",
      result: '[{"id": "ch_81", "usd": 49}, {"id": "ch_82", "usd": 49}]',
    },
    refund: { description: "Refunds a charge to the customer's card", result: "refunded" },
    get_invoice: { description: "Gets an invoice as a PDF", result: "" },
  });
  const tracker = await mcpServer(t, {
    search_issues: { description: "Searches known bugs and outages", result: "BUG-212: invoice links expire early" },
    create_issue: { description: "Files a bug", result: "" },
  });
  /** @type {Record<string, import("./peers.js").Turn[]>} */
  const scripts = {
    Route: [
      {
        say: ["These are two problems, so I will hand them out together."],
        calls: [
          ["delegate", { agent: "billing", task: "Refund the duplicate charge on order 4471." }],
          ["delegate", { agent: "technical", task: "Find out why the invoice of order 4471 does not open." }],
        ],
      },
      { say: ["The second charge is refunded, and a new invoice link is on its way."] },
    ],
    Settle: [
      { calls: [["payments__list_charges", { order: 4471 }]] },
      {
        say: ["Two charges of $49 were made. I will refund the second."],
        calls: [["payments__refund", { charge: "ch_82", usd: 49 }]],
      },
      { say: ["Charge ch_82 is refunded."] },
    ],
    Advise: [
      { say: [SUMMARY] },
      { say: ["I will refund the second charge."], calls: [["payments__refund", { charge: "ch_82", usd: 49 }]] },
    ],
    Enquire: [{ calls: [["ask_user", { question: "Which address should it go to?", choices: ["Home", "Work"] }]] }],
    Diagnose: [
      { calls: [["tracker__search_issues", { query: "invoice link" }]] },
      { say: ["It is BUG-212: invoice links expire early."] },
    ],
  };
  await w.addProvider(
    await scriptedModel(
      t,
      ({ step, system }) => Object.entries(scripts).find(([verb]) => system.includes(verb))?.[1][step] ?? {},
    ),
  );
  await w.api("POST", "providers/local/models", {
    id: "small",
    prices: { input: 0.25, output: 1.25, cache_read: 0.03 },
  });
  await w.api("POST", "plugins", {
    source:
      'globalThis.manifest = {modelProvider: {kindId: "acme", displayName: "Acme"}, egress: ["api.example.com"]}; modelProvider.complete = (_, tools) => tools.fail("unavailable", "unused");',
  });
  await w.api("POST", "mcp-servers", { name: "payments", url: payments.url, token: "a-token" });
  await w.api("POST", "mcp-servers", { name: "tracker", url: tracker.url });
  await w.addSkill("refund-policy", "When a refund is due, and how much", "Refund a duplicate charge in full.");

  const model = "local/scripted";
  const billing = {
    name: "billing",
    description: "Handles charges, refunds and invoices",
    instructions: "Settle billing questions.\nBe brief.",
    model,
    mcp_servers: [{ name: "payments", allow: ["list_charges"] }],
  };
  await w.api("POST", "agents", billing);
  await w.api("PUT", "agents/billing", {
    ...billing,
    instructions: "Settle billing questions.\nCheck the charges before any refund.\nBe brief.",
    skills: ["refund-policy"],
    mcp_servers: [{ name: "payments", allow: ["list_charges", "refund"], ask: ["refund"] }],
  });
  await w.api("POST", "agents", {
    name: "technical",
    description: "Finds the cause of errors",
    instructions: "Diagnose faults.",
    model: "local/small",
    mcp_servers: [{ name: "tracker" }],
  });
  await w.api("POST", "agents", {
    name: "triage",
    description: "Sends each message to the right specialist",
    instructions: "Route messages.",
    model,
    delegation: "listed",
    delegates: ["billing", "technical"],
  });
  await w.api("POST", "triggers", {
    name: "new-ticket",
    agent: "technical",
    input: "{{event.body}}",
    cron: "0 9 29 2 *",
    webhook_secret: "a-secret-that-is-long-enough",
    when: { action: ["opened"] },
  });
  await w.api("POST", "triggers/new-ticket/fire", { event: { action: "closed" } });
  await w.api("POST", "members", { name: "ci", role: "runner" });
  await w.api("POST", "members", { name: "on-call", role: "approver" });

  const finished = await w.run("technical", "Invoice links give a 404.");
  const waiting = await w.run("triage", TASK);
  return { finished, waiting };
}

/** The same, with a chat, a trial, a question, a queue and the longest of names. @param {import("./world.js").World} w @param {import("node:test").TestContext} t */
export async function busyDesk(w, t) {
  const desk = await supportDesk(w, t);
  const ended = (/** @type {{id: string}} */ { id }) => w.api("GET", `runs/${id}?wait=25`);
  const [model, long] = ["local/scripted", "shipping-".padEnd(48, "and_returns_")];
  const mcp_servers = [{ name: "payments", ask: ["refund"] }];
  await w.api("POST", "agents", { name: "advisor", instructions: "Advise.", model, mcp_servers });
  await w.api("POST", "agents", { name: long, instructions: "Enquire.", model, ask_user: true });

  const sha256 = createHash("sha256").update(PICTURE).digest("hex");
  const headers = { authorization: `Bearer ${OPERATOR}` };
  await fetch(`${w.origin}/teams/support/files/${sha256}`, { method: "PUT", headers, body: PICTURE });
  const thread = { agent: "advisor", thread: "Order 4471", user: "ann" };
  const attachments = [{ sha256, name: "statement.png" }];
  await ended(await w.api("POST", "runs", { ...thread, input: "Was I charged twice?", attachments }));
  const chat = await ended(await w.api("POST", "runs", { ...thread, input: "Please refund it." }));

  const parcel = { agent: long, thread: "W".repeat(200), on_busy: "queue" };
  await ended(await w.api("POST", "runs", { ...parcel, input: "Send the parcel again." }));
  await w.api("POST", "runs", { ...parcel, input: "And add a gift card to it." });
  const definition = { name: "technical", instructions: "Advise.", model };
  const trial = await ended(await w.api("POST", `runs/${desk.finished.id}/fork`, { step: 1, definition }));
  return { ...desk, chat, trial };
}
