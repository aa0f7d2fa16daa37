// Watching runs, and acting on them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { supportDesk } from "./support/desk.js";
import { gate, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

/** @import { World } from "./support/world.js" */

/** @param {World} w @param {string} model The model's URL. @param {string} [thread] */
async function startWriter(w, model, thread) {
  await w.addProvider(model);
  await w.api("POST", "agents", { name: "writer", model: "local/scripted" });
  const run = await w.api("POST", "runs", { agent: "writer", input: "Write.", stream: true, thread });
  await w.signIn();
  await w.open(`runs/${run.id}`);
  return run;
}

/** @param {World} w @param {string} status */
const hasStatus = (w, status) => w.page.locator(".title").getByText(status).waitFor();

test(
  "text shows as it is written, a resent message steers the run once and shows as pending, and its thread can be continued",
  inBrowser(async (w, t) => {
    const [first, second] = [gate(), gate()];
    const model = await scriptedModel(t, ({ step, messages }) => ({
      say: step
        ? [`You said: ${messages.at(-1)?.content}`]
        : ["Grüße 👋 ", first.opened, "aus Köln", second.opened, "."],
    }));
    await startWriter(w, model, "letters");
    await w.see(/^Grüße 👋$/);
    first.open();
    await w.see(/^Grüße 👋 aus Köln$/);
    await w.field("Message").fill("In English, please");
    w.expectError(/ERR_FAILED/);
    await w.page.route("**/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await w.page.keyboard.press("Enter");
    await w.see("The server did not answer");
    await w.page.keyboard.press("Control+Enter");
    await w.page.waitForFunction(() => !document.querySelector("textarea")?.value);
    const steer = w.page.locator(".entry", { hasText: "Message from operator" });
    await steer.getByText("pending").waitFor();
    assert.equal(await w.page.getByText("The run ended").filter({ visible: true }).count(), 0);
    second.open();
    await hasStatus(w, "succeeded");
    await w.see("Answer");
    await w.see(/You said: [^]*In English, please/);
    await steer.getByText("pending").waitFor({ state: "detached" });
    assert.deepEqual([await w.page.getByText("aus Köln").count(), await steer.count()], [1, 1]);

    await w.field("Message").fill("And again");
    await w.press("Continue");
    await w.see("You said: And again");
    assert.equal((await w.api("GET", "runs?thread=letters&agent=writer")).items.length, 2);
  }),
);

test(
  "a run's warnings are in its timeline and beside it",
  inBrowser(async (w, t) => {
    const refusals = [{ status: 400, error: "Unrecognized request argument supplied: stream_options" }];
    await startWriter(w, await scriptedModel(t, () => refusals.pop() ?? { say: ["Done."] }));
    await hasStatus(w, "succeeded");
    for (const place of [w.page.getByLabel("Timeline"), w.page.locator("main aside")])
      await place.getByText("features.stream_usage: false").waitFor();
  }),
);

test(
  "a cancelled run says who cancelled it, and a slow start that is cancelled is withdrawn",
  inBrowser(async (w, t) => {
    const run = await startWriter(w, await scriptedModel(t, () => ({ say: ["Thinking", gate().opened] })));
    await w.see("Thinking");
    await w.press("Cancel run");
    await w.submit("Cancel run");
    await hasStatus(w, "cancelled");
    await w.page.getByRole("heading", { name: /^Cancelled by .*operator/ }).waitFor();
    await w.page.getByText("Working…").waitFor({ state: "detached" });
    assert.equal((await w.api("GET", `runs/${run.id}`)).status, "cancelled");

    const slow = gate();
    await w.page.route("**/runs", (route) => slow.opened.then(() => route.continue()), { times: 1 });
    await w.press("Run again");
    await Promise.all([w.page.waitForRequest("**/runs"), w.press("Start", w.dialog)]);
    await w.press("Cancel", w.dialog);
    slow.open();
    await w.see("The run had already started, and is now cancelled.");
    assert.equal((await w.api("GET", "runs?status=cancelled")).items.length, 2);
    assert.ok(w.page.url().endsWith(run.id));
  }),
);

test(
  "a failed run says why, raises the banner, and can be retried once, after which Retry is a link",
  inBrowser(async (w, t) => {
    let isFixed = false;
    await startWriter(
      w,
      await scriptedModel(t, () => (isFixed ? { say: ["Written."] } : { status: 401, error: "bad key" })),
    );
    await w.see("Failed: key rejected");
    await w.see("local is failing: key rejected.");
    isFixed = true;
    await w.press("Retry");
    await w.see("Written.");
    await w.see("an earlier run");
    await w.page.getByText("local is failing").waitFor({ state: "detached" });

    const retry = w.page.url();
    await w.page.getByRole("link", { name: "an earlier run" }).click();
    await w.see("Failed: key rejected");
    await w.see("Run again");
    assert.equal(await w.page.getByRole("button", { name: "Retry", exact: true }).count(), 0);
    await w.page.getByRole("link", { name: "Open its retry" }).click();
    await w.page.waitForURL(retry);

    isFixed = false;
    const failed = await w.run("writer", "Again.");
    await w.open(`runs/${failed.id}`);
    await w.see("Failed: key rejected");
    await w.page.locator(".entry.bad").waitFor();
    // Hides the colleague's retry from any read that the page still has to make.
    await w.page.route(`**/runs/${failed.id}`, (route) => route.fulfill({ json: failed }));
    await w.page.route("**/retry", (route) => w.page.unroute(`**/runs/${failed.id}`).then(() => route.continue()));
    const colleagues = await w.api("POST", `runs/${failed.id}/retry`);
    w.expectError(/status of 409/);
    await w.press("Retry");
    await w.page.getByRole("link", { name: "Open its retry" }).click();
    await w.page.waitForURL(`**/${colleagues.id}`);
  }),
);

test(
  "a delegate's work is in its parent's timeline, and its approval outlasts a restart of the server",
  inBrowser(async (w, t) => {
    const { waiting } = await supportDesk(w, t);
    await w.signIn();
    await w.open(`runs/${waiting.id}`);
    await w.see("It is BUG-212");
    await w.see("I will refund the second.");
    const tree = w.page.getByRole("navigation", { name: "Delegation tree" });
    await tree.getByRole("link", { name: /billing waiting/ }).waitFor();
    await tree.getByRole("link", { name: /technical succeeded/ }).waitFor();
    await w.press("Review call");
    await w.page.keyboard.press("Tab");
    await w.page.keyboard.press("Tab");
    await w.page.keyboard.type("Finance has already refunded it");

    w.expectError(/ERR_CONNECTION|ERR_EMPTY_RESPONSE/);
    await w.stop();
    await w.see("The server is not answering");
    await w.restart();
    await w.press("Deny");
    await hasStatus(w, "succeeded");
    await w.page.getByText("The server is not answering").waitFor({ state: "detached" });
    await w.page.locator("summary", { hasText: "payments__refund" }).click();
    await w.page.locator("pre", { hasText: "Finance has already refunded it" }).waitFor();
  }),
);

test(
  "only an approver is offered a decision, and the list of runs follows it",
  inBrowser(async (w, t) => {
    await supportDesk(w, t);
    await w.signIn((await w.api("POST", "members/ci/rotate")).token);
    await w.open("inbox");
    await w.see("Someone with the approver role must decide this.");
    assert.equal(await w.page.getByRole("button", { name: "Approve" }).count(), 0);
    await w.press("Sign out");

    await w.signIn((await w.api("POST", "members/on-call/rotate")).token);
    await w.open("inbox");
    await w.press("Approve");
    await w.see("by on-call");
    await w.open("runs");
    await w.page.getByRole("row", { name: /succeeded triage/ }).waitFor();
    await w.field("Filter by status").selectOption("waiting");
    await w.see("No runs match");
  }),
);

test(
  "a run that ends under the writer's hands loses no key, and has its answer at the top",
  inBrowser(async (w, t) => {
    const end = gate();
    /** @type {[string, object][]} */
    const calls = Array.from({ length: 30 }, (_, index) => [`tool_${index}`, {}]);
    const run = await startWriter(
      w,
      await scriptedModel(t, ({ step }) => (step ? { say: ["All ", end.opened, "**done**."] } : { calls })),
    );
    await w.see(/^All$/);
    await w.field("Message").pressSequentially("Half a ");
    end.open();
    await w.see("The run has ended, so it cannot read this.");
    await w.page.keyboard.type("thought");
    assert.equal(await w.field("Message").inputValue(), "Half a thought");

    const asked = w.page.waitForEvent("dialog").then((question) => question.dismiss());
    await w.page.getByRole("link", { name: "Inbox" }).click();
    await asked;
    await w.press("Start run…");
    assert.equal(await w.field("Task").inputValue(), "Half a thought");
    await w.submit("Start");
    await w.page.waitForURL((url) => !url.hash.includes(run.id));

    await w.open(`runs/${run.id}`);
    await w.see("tool_29");
    const answer = await w.page.locator(".result strong", { hasText: "done" }).boundingBox();
    assert.ok(answer && answer.y > 0 && answer.y < 400);
    await w.press("As written");
    await w.see("All **done**.");
  }),
);

test(
  "a stream is read at the address that the server names, and resumed from its last id",
  inBrowser(async (w, t) => {
    /** @param {string} event @param {string} id @param {object} data */
    const frame = (event, id, data) => `event: ${event}\n${id && `id: ${id}\n`}data: ${JSON.stringify(data)}\n\n`;
    const at = new Date().toISOString();
    const replies = [
      frame("started", "1", { seq: 1, at, type: "started", agent: "writer", agent_version: 1, model: "m" }) +
        frame("delta", "1.1.5", { request: 1, offset: 0, text: "Stale" }) +
        frame("delta", "1.2.3", { request: 2, offset: 0, text: "Gü" }) +
        frame("reasoning", "", { request: 2, offset: 0, text: "Hmm" }) +
        'event: delta\nid: 1.2.9\ndata: {"request":2,"off',
      frame("delta", "1.2.5", { request: 2, offset: 3, text: "te" }),
    ];
    /** @type {string[]} */
    const resumed = [];
    const over = gate();
    await w.page.route("**/whoami", async (route) => {
      const me = await (await route.fetch()).json();
      await route.fulfill({ json: { ...me, stream_url: `${w.origin}/elsewhere` } });
    });
    await w.page.route(`${w.origin}/elsewhere/teams/support/runs/*/events`, async (route) => {
      resumed.push(route.request().headers()["last-event-id"] ?? "");
      const body = replies.shift();
      await route.fulfill(body ? { contentType: "text/event-stream", body } : { status: 204 });
      if (!body) over.open();
    });
    await startWriter(w, await scriptedModel(t, () => ({ say: [gate().opened] })));
    await w.see(/^Güte$/);
    await w.see("Hmm");
    await over.opened;
    assert.deepEqual(resumed, ["", "1.2.3", "1.2.5"]);
  }),
);
