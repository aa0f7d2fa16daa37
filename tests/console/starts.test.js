// Starting runs, with files, and starting them again.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

test(
  "a start whose answer was lost makes one run, and Run again repeats its whole request",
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
    w.expectError(/ERR_FAILED|a request to blob:/);
    await w.page.route("**/runs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await w.press("Start", w.dialog);
    await w.dialog.getByText("The server did not answer").waitFor();
    await w.submit("Start");
    await w.see("Given data:image/png;base64,iVBORw0KGgo=");
    const { items } = await w.api("GET", "runs");
    assert.equal(items.length, 1);

    const { attachments } = await w.api("GET", `runs/${items[0].id}/start`);
    const tools = [{ name: "locate", description: "Finds", parameters: { type: "object" } }];
    await w.api("POST", "agents", { name: "zebra", model: "local/scripted", client_tools: true });
    const request = {
      agent: "zebra",
      input: "Look\nagain.",
      thread: "t",
      metadata: { plan: "gold" },
      tools,
      attachments,
    };
    const history = [
      { role: "user", text: "Where am I?" },
      { role: "assistant", text: "", calls: [{ tool: "locate", arguments: { exact: true }, result: "Oslo" }] },
    ];
    for (const sent of [request, { agent: "zebra", input: "And now?", tools, history }]) {
      const first = await w.api("GET", `runs/${(await w.api("POST", "runs", sent)).id}?wait=25`);
      await w.open(`runs/${first.id}`);
      await w.press("Run again");
      await w.submit("Start");
      const [again] = (await w.api("GET", "runs")).items;
      const repeated = { ...again, ...(await w.api("GET", `runs/${again.id}/start`)) };
      assert.notEqual(again.id, first.id);
      assert.deepEqual(repeated, { ...repeated, ...sent });
    }

    await w.api("DELETE", "agents/viewer");
    await w.open(`runs/${items[0].id}`);
    await w.press("Run again");
    assert.equal(await w.field("Agent").locator(":checked").innerText(), "viewer (no longer exists)");
  }),
);

test(
  "Run again keeps a front door's system messages and options, for the same user, and tells a thread nothing twice",
  inBrowser(async (w, t) => {
    /** @type {unknown[]} */
    const sent = [];
    await w.addProvider(await scriptedModel(t, (turn) => ({ say: [`{"turn": ${sent.push(turn)}}`] })));
    await w.api("POST", "agents", { name: "adder", model: "local/scripted" });
    await w.api("POST", "openai/v1/chat/completions", {
      model: "adder",
      temperature: 0.5,
      response_format: { type: "json_object" },
      messages: [
        { role: "system", content: "In euros." },
        { role: "user", content: "Add." },
      ],
    });
    await w.signIn();
    await w.open(`runs/${(await w.api("GET", "runs")).items[0].id}`);
    await w.press("Run again");
    await w.see("With the same 1 system message, temperature, and json_object");
    await w.submit("Start");
    await w.see(/"turn": ?2/);
    assert.deepEqual(sent[1], sent[0]);
    assert.match(JSON.stringify(sent[1]), /In euros.*"temperature":0.5/);

    await w.press("Run again");
    await w.page.getByText("Thread, user and attachments").click();
    await w.field("User").fill("someone-else");
    await w.press("Start", w.dialog);
    await w.see("The earlier run was for another user.");
    await w.dialog.getByLabel("With the same").uncheck();
    await w.submit("Start");
    await w.see(/"turn": ?3/);
    assert.doesNotMatch(JSON.stringify(sent[2]), /In euros|temperature/);

    const history = [
      { role: "user", text: "Early." },
      { role: "assistant", text: "Yes." },
    ];
    const { id } = await w.api("POST", "runs", { agent: "adder", input: "Now.", thread: "t", history });
    await w.open(`runs/${id}`);
    await w.see(/"turn": ?4/);
    await w.press("Run again");
    await w.submit("Start");
    await w.see(/"turn": ?5/);
    assert.deepEqual(JSON.stringify(sent[4]).match(/Early|Now/g), ["Early", "Now", "Now"]);
  }),
);

test(
  "a large file is attached, and the file that the run makes of it is downloaded",
  inBrowser(async (w, t) => {
    const command = "cp inputs/big.bin outputs/copy.bin";
    await w.addProvider(
      await scriptedModel(t, ({ step }) => (step ? { say: ["Copied."] } : { calls: [["bash", { command }]] })),
    );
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
    const [download] = await Promise.all([w.page.waitForEvent("download"), w.press("Download copy.bin")]);
    assert.equal(download.suggestedFilename(), "copy.bin");
    assert.ok(buffer.equals(await readFile(await download.path())));
  }),
);
