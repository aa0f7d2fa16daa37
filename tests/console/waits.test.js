// Runs that wait: for an answer, a client's tool, a timer, or their turn.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { scriptedModel, suspendingServer } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

/** @import { TestContext } from "node:test" */
/** @import { World } from "./support/world.js" */

const MARKUP = '<img src="x" onerror="alert(1)"> **bold**';

/**
 * Adds `helper`, which makes one of `calls` a step and then ends, and `lead`, which delegates to it.
 * @param {World} w @param {TestContext} t @param {object} definition @param {[string, object][]} calls
 * @returns {Promise<(string | null)[]>} The results that the helper's model has been given.
 */
async function addHelper(w, t, definition, calls) {
  /** @type {(string | null)[]} */
  const results = [];
  const model = await scriptedModel(t, ({ step, system, messages }) => {
    if (system.includes("Lead."))
      return step ? { say: ["Led."] } : { calls: [["delegate", { agent: "helper", task: "Help." }]] };
    results.splice(0, Infinity, ...messages.filter(({ role }) => role === "tool").map(({ content }) => content));
    return step < calls.length ? { calls: [calls[step]] } : { say: ["Done."] };
  });
  await w.addProvider(model);
  await w.api("POST", "agents", { name: "helper", model: "local/scripted", ...definition });
  const lead = { name: "lead", model: "local/scripted", instructions: "Lead." };
  await w.api("POST", "agents", { ...lead, delegation: "listed", delegates: ["helper"] });
  return results;
}

/** @param {World} w @param {object} [request] @param {string} [role] */
async function watch(w, request, role = "runner") {
  const run = await w.api("POST", "runs", { agent: "helper", input: "Go.", ...request });
  await w.signIn((await w.api("POST", "members", { name: "sam", role })).token);
  await w.open(`runs/${run.id}`);
  return run;
}

/** @param {World} w @param {string} status */
const hasStatus = (w, status) => w.page.locator(".title").getByText(status).waitFor();

/** @param {World} w @param {string} text */
const cardWith = (w, text) => w.page.locator(".approval", { hasText: text });

test(
  "a question is answered by a choice, in words or by a message, or is declined, and stays text",
  inBrowser(async (w, t) => {
    const results = await addHelper(w, t, { ask_user: true }, [
      ["ask_user", { question: "Which charge should I refund?", choices: ["The first", "The second", MARKUP] }],
      ["ask_user", { question: `Why? ${MARKUP}` }],
      ["ask_user", { question: "When?" }],
      ["ask_user", { question: "Anything else?" }],
    ]);
    await watch(w);
    await hasStatus(w, "waiting");
    await w.page.getByRole("button", { name: MARKUP }).waitFor();
    await w.press("Go to question");
    if (process.env.OA_SCREENSHOTS) await w.page.screenshot({ path: join(process.env.OA_SCREENSHOTS, "question.png") });
    await w.press("The second", w.page.locator(".approval:focus"));

    await cardWith(w, `Why? ${MARKUP}`).getByLabel("Your answer").fill(MARKUP);
    await w.press("Answer");
    await cardWith(w, "Why?").getByText(MARKUP, { exact: true }).waitFor();

    await cardWith(w, "When?").waitFor();
    await w.page.getByPlaceholder("A message now answers the question").fill("Today");
    await w.press("Send");
    await cardWith(w, "When?").getByText("answered by sam").waitFor();

    await w.press("Decline", cardWith(w, "Anything else?"));
    await hasStatus(w, "succeeded");
    assert.deepEqual(results, ["The second", MARKUP, "Today", results[3]]);
    assert.match(results[3] ?? "", /declined/);
    assert.equal(await w.page.locator(".timeline img").count(), 0);
  }),
);

test(
  "a server's question takes JSON that fits its schema, and a refusal keeps what was typed",
  inBrowser(async (w, t) => {
    const requestedSchema = { type: "object", properties: { seats: { type: "integer" } }, required: ["seats"] };
    const form = { method: "elicitation/create", params: { mode: "form", message: "How many?", requestedSchema } };
    let received;
    const url = await suspendingServer(t, (_, { inputResponses }) => {
      received = inputResponses;
      return received
        ? { resultType: "complete", content: [] }
        : { resultType: "input_required", inputRequests: { form } };
    });
    await w.api("POST", "mcp-servers", { name: "s", url });
    await addHelper(w, t, { mcp_servers: [{ name: "s" }] }, [["s__book", {}]]);
    await watch(w);
    await cardWith(w, "How many?").getByText('"seats"').waitFor();
    w.expectError(/status of 422/);
    for (const [typed, refusal] of [
      ["two", "is not JSON"],
      ['{"seats": "two"}', "does not fit"],
    ]) {
      await w.field("Your answer").fill(typed);
      await w.press("Answer");
      await w.see(refusal);
      assert.equal(await w.field("Your answer").inputValue(), typed);
    }
    await w.field("Your answer").fill('{"seats": 2}');
    await w.press("Answer");
    await hasStatus(w, "succeeded");
    assert.deepEqual(received, { form: { action: "accept", content: { seats: 2 } } });
  }),
);

test(
  "a client's tool is given its result, or its failure",
  inBrowser(async (w, t) => {
    const results = await addHelper(w, t, { client_tools: true }, [
      ["locate", { what: "keys" }],
      ["locate", { what: "wallet" }],
    ]);
    const run = await watch(w, { tools: [{ name: "locate", parameters: { type: "object" } }] });
    await cardWith(w, "keys").getByLabel("Result").fill('{"room": 12.50}');
    await w.press("Send result");
    await cardWith(w, "wallet").getByLabel("Result").fill("No signal");
    await w.page.getByLabel("The call failed").check();
    await w.press("Send result");
    await hasStatus(w, "succeeded");
    assert.equal(results[0], '{"room": 12.50}');
    assert.match(results[1] ?? "", /No signal/);
    /** @type {{items: {type: string, is_error: boolean}[]}} */
    const { items } = await w.api("GET", `runs/${run.id}/events`);
    const failed = items.filter(({ type }) => type === "tool_result").map(({ is_error }) => is_error);
    assert.deepEqual(failed, [false, true]);
  }),
);

test(
  "a sleeping run shows its end and can be woken, and the run behind it shows as queued",
  inBrowser(async (w, t) => {
    const results = await addHelper(w, t, { sleep: true }, [["sleep", { seconds: 86_400 }]]);
    const first = await watch(w, { thread: "t" });
    await hasStatus(w, "waiting");
    const [{ expires_at }] = (await w.api("GET", `runs/${first.id}`)).pending_waits;
    await w.page.getByRole("group", { name: "Timer of helper" }).locator(`time[datetime="${expires_at}"]`).waitFor();
    assert.equal(await w.page.getByText("Working…").isVisible(), false);

    const second = await w.api("POST", "runs", { agent: "helper", input: "Next.", thread: "t", on_busy: "queue" });
    await w.open(`runs/${second.id}`);
    await hasStatus(w, "queued");
    await w.see("It begins when its thread");
    await w.see("Queued for");
    assert.equal(await w.page.getByText("Working…").isVisible(), false);

    await w.open(`runs/${first.id}`);
    await w.press("End now");
    await w.see("woken by sam");
    await hasStatus(w, "succeeded");
    assert.match(results[0] ?? "", /ended the sleep early/);
    await w.open(`runs/${second.id}`);
    await hasStatus(w, "succeeded");
    assert.equal(await w.page.getByText("It begins when its thread").isVisible(), false);
  }),
);

test(
  "a server's task shows one timer, however often it is looked at",
  inBrowser(async (w, t) => {
    let looks = 0;
    const at = "2026-01-01T00:00:00Z";
    const task = { taskId: "t", status: "working", createdAt: at, lastUpdatedAt: at, ttlMs: null, pollIntervalMs: 1 };
    const url = await suspendingServer(t, (method) => {
      if (method === "tools/call") return { ...task, resultType: "task" };
      return { ...task, resultType: "complete", ...(++looks > 2 && { status: "completed", result: { content: [] } }) };
    });
    await w.api("POST", "mcp-servers", { name: "s", url });
    await addHelper(w, t, { mcp_servers: [{ name: "s" }] }, [["s__book", {}]]);
    await watch(w);
    await w.see("Done.");
    assert.deepEqual([looks, await w.page.getByRole("group", { name: "Timer of helper" }).count()], [3, 1]);
  }),
);

test(
  "a delegate's approval and question each show once, and are settled on the root's page",
  inBrowser(async (w, t) => {
    const results = await addHelper(w, t, { ask_user: true, ask: ["ask_user"] }, [["ask_user", { question: "Who?" }]]);
    await watch(w, { agent: "lead" }, "approver");
    await w.page.getByRole("group", { name: "Approval of ask_user" }).waitFor();
    await w.press("Review call");
    await w.press("Approve", w.page.locator(".approval:focus"));
    await w.field("Your answer").fill("Me");
    await w.press("Answer");
    await w.see("Done.");
    await w.see("Led.");
    assert.deepEqual(results, ["Me"]);
    assert.equal(await w.page.locator(".approval").count(), 2);
  }),
);

test(
  "a viewer is offered no answer, and a question ends with its run",
  inBrowser(async (w, t) => {
    await addHelper(w, t, { ask_user: true }, [["ask_user", { question: "Who?", choices: ["Me", "You"] }]]);
    const run = await watch(w, {}, "viewer");
    await w.see("Someone with the runner role must answer this.");
    assert.equal(await cardWith(w, "Who?").getByRole("button").count(), 0);
    await w.api("POST", `runs/${run.id}/cancel`);
    await cardWith(w, "Who?").getByText("cancelled").waitFor();
  }),
);
