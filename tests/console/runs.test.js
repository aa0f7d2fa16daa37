// Watching runs, and acting on them.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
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
  "text shows as it is written, a message steers the run, and its thread can be continued",
  inBrowser(async (w, t) => {
    const [first, second] = [gate(), gate()];
    const model = await scriptedModel(t, ({ step, messages }) => ({
      say: step
        ? [`You said: ${messages.at(-1)?.content}`]
        : ["Grüße 👋 ", first.opened, "aus Köln", second.opened, "."],
    }));
    await startWriter(w, model, "letters");
    await w.see(/^Grüße 👋 $/);
    first.open();
    await w.see(/^Grüße 👋 aus Köln$/);
    await w.field("Message").fill("In English, please");
    await w.page.keyboard.press("Control+Enter");
    await w.see("Message from operator");
    second.open();
    await hasStatus(w, "succeeded");
    await w.see("Answer");
    await w.see(/You said: [^]*In English, please/);
    assert.equal(await w.page.getByText("aus Köln").count(), 1);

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
  "a live run can be cancelled",
  inBrowser(async (w, t) => {
    const run = await startWriter(w, await scriptedModel(t, () => ({ say: ["Thinking", gate().opened] })));
    await w.see("Thinking");
    await w.press("Cancel run");
    await w.submit("Cancel run");
    await hasStatus(w, "cancelled");
    await w.page.getByText("Working…").waitFor({ state: "detached" });
    assert.equal((await w.api("GET", `runs/${run.id}`)).status, "cancelled");
  }),
);

test(
  "a failed run says why, raises the banner, and can be retried",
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
    await w.page.getByRole("link", { name: "a later run" }).click();
    await w.page.waitForURL(retry);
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
    await w.open("approvals");
    await w.see("Someone with the approver role must decide this.");
    assert.equal(await w.page.getByRole("button", { name: "Approve" }).count(), 0);
    await w.press("Sign out");

    await w.signIn((await w.api("POST", "members/on-call/rotate")).token);
    await w.open("approvals");
    await w.press("Approve");
    await w.see("by on-call");
    await w.open("runs");
    await w.page.getByRole("row", { name: /succeeded triage/ }).waitFor();
    await w.field("Filter by status").selectOption("waiting");
    await w.see("No runs match");
  }),
);

test(
  "a start whose answer was lost can be sent again without a second run, and carries its attachment",
  inBrowser(async (w, t) => {
    await w.addProvider(
      await scriptedModel(t, ({ messages }) => ({ say: [`Given ${/data:[^"]*/.exec(JSON.stringify(messages))}`] })),
    );
    await w.api("POST", "agents", { name: "viewer", model: "local/scripted" });
    await w.signIn();
    await w.open("runs");
    await w.press("Start run");
    await w.field("Task").fill("Look.");
    await w.page.getByText("Thread, user and attachments").click();
    await w
      .field("Attachments")
      .setInputFiles({ name: "a.png", mimeType: "image/png", buffer: Buffer.from("\x89PNG\r\n\x1a\n", "latin1") });
    w.expectError(/ERR_FAILED/);
    await w.page.route("**/runs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await w.press("Start", w.dialog);
    await w.dialog.getByText("The server did not answer").waitFor();
    await w.submit("Start");
    await w.see("Given data:image/png;base64,iVBORw0KGgo=");
    assert.equal((await w.api("GET", "runs")).items.length, 1);
  }),
);

test(
  "a large file is attached, and the file that the run makes of it is downloaded",
  inBrowser(async (w, t) => {
    const command = "cp inputs/big.bin outputs/copy.bin";
    await w.addProvider(await scriptedModel(t, ({ step }) => (step ? { say: ["Copied."] } : { calls: [["bash", { command }]] })));
    await w.api("POST", "agents", { name: "copier", model: "local/scripted", workspace: true });
    await w.signIn();
    await w.open("runs");
    await w.press("Start run");
    await w.field("Task").fill("Copy it.");
    await w.page.getByText("Thread, user and attachments").click();
    const buffer = Buffer.alloc(5 << 20, "\0\x01\x02");
    await w.field("Attachments").setInputFiles({ name: "big.bin", mimeType: "application/octet-stream", buffer });
    await w.submit("Start");
    await w.see("5.2 MB");
    const [download] = await Promise.all([w.page.waitForEvent("download"), w.press("copy.bin")]);
    assert.equal(download.suggestedFilename(), "copy.bin");
    assert.ok(buffer.equals(await readFile(await download.path())));
  }),
);
