// Nothing is overwritten, destroyed, lost or done twice without the user's say.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

const SECRET = "a-secret-that-is-long-enough";
const TOOL = { description: "", result: "" };
const PLUGIN =
  'globalThis.manifest = {modelProvider: {kindId: "k", displayName: "K"}}; modelProvider.complete = () => {};';

test(
  "when two people edit one thing, the later one is told, and can keep both edits",
  inBrowser(async (w, t) => {
    w.expectError(/status of 412/);
    const { url } = await mcpServer(t, {});
    await w.addProvider(url);
    await w.addSkill("k", "A skill", "Text.");
    const note = createHash("sha256").update("A note.").digest("hex");
    await w.api("PUT", `files/${note}`, "A note.");
    const entry = (await w.api("GET", "skills/k")).files["SKILL.md"].sha256;
    const trigger = { name: "t", agent: "hub", input: "Go." };
    const notification = { name: "n", url, secret: SECRET };
    await w.api("POST", "triggers", trigger);
    await w.api("POST", "notifications", notification);
    await w.api("POST", "mcp-servers", { name: "s", url });
    await w.signIn();

    /** @param {[string, string?]} at The page, and its button. @param {[string, string]} typed @param {string} path @param {object} theirs @param {string} field */
    async function collide([page, edit], [label, text], path, theirs, field) {
      await w.open(page);
      if (edit) await w.press(edit);
      await w.field(label).fill(text);
      await w.api(edit ? "PUT" : "PATCH", path, theirs);
      const saved = await w.api("GET", path);
      await w.press("Save");
      await w.dialog.last().getByText(field, { exact: true }).waitFor();
      await w.press("Back to my edits");
      assert.equal(await w.field(label).inputValue(), text);
      assert.deepEqual(await w.api("GET", path), saved);
      await w.press("Save");
      await w.press("Save my edits on top");
      await w.page.locator(".toast").getByText("Saved").waitFor();
      await w.press("Dismiss");
      return w.api("GET", path);
    }

    const disabled = { ...trigger, enabled: false };
    const fired = await collide(["triggers/t", "Edit"], ["Task template", "Mine."], "triggers/t", disabled, "enabled");
    assert.deepEqual([fired.input, fired.enabled], ["Mine.", false]);

    const shared = { name: "s", url, shared: true };
    const server = await collide(["servers/s", "Edit"], ["Bearer token", "mine"], "mcp-servers/s", shared, "shared");
    assert.deepEqual([server.secrets_set, server.shared], [["token"], true]);

    const [path, wider] = [
      "providers/local/models/scripted",
      { id: "scripted", context_window: 9000, prices: { input: 3, output: 15 } },
    ];
    const model = await collide(["providers", "Edit scripted"], ["Input", "4"], path, wider, "context_window");
    assert.deepEqual([model.prices.input, model.context_window], [4, 9000]);

    const fewer = { ...notification, events: ["oa.run.finished"] };
    const told = await collide(
      ["notifications", "Edit n"],
      ["Signing secret", `${SECRET}2`],
      "notifications/n",
      fewer,
      "events",
    );
    assert.deepEqual(told.events, fewer.events);

    const [mine, more] = [
      "---\nname: k\ndescription: Mine\n---\nText.",
      { files: { "SKILL.md": entry, "note.md": note } },
    ];
    const skill = await collide(
      ["skills/k", "Edit"],
      ["SKILL.md", mine],
      "skills/k",
      { name: "k", ...more },
      "note.md",
    );
    assert.deepEqual([skill.description, Object.keys(skill.files)], ["Mine", ["SKILL.md", "note.md"]]);

    const settings = await collide(
      ["settings"],
      ["Most live runs", "7"],
      "settings",
      { retention_days: 200 },
      "retention_days",
    );
    assert.deepEqual([settings.max_live_runs, settings.retention_days], [7, 200]);
  }),
);

test(
  "another folder for a skill, a shorter retention and a plugin's taken kind each ask first",
  inBrowser(async (w, t) => {
    const folder = await mkdtemp(join(tmpdir(), "oa-skill-"));
    t.after(() => rm(folder, { recursive: true }));
    await writeFile(join(folder, "SKILL.md"), "---\nname: other\ndescription: Another\n---\nText.");
    await w.addSkill("k", "A skill", "Text.");
    await w.api("POST", "plugins", { source: PLUGIN });
    await w.signIn();

    /** @param {string} save @param {string | RegExp} warning @param {string} agree @param {() => Promise<unknown>} read */
    async function asks(save, warning, agree, read) {
      const before = await read();
      await w.press(save);
      await w.see(warning);
      await w.press("Go back");
      assert.deepEqual(await read(), before);
      await w.press(save);
      await w.press(agree);
      await w.press("Dismiss");
      return read();
    }
    const read = (/** @type {string} */ path, /** @type {string} */ key) => async () => (await w.api("GET", path))[key];

    await w.open("skills/k");
    await w.press("Edit");
    await w.field("From").selectOption("folder");
    await w.field("Folder").setInputFiles(folder);
    assert.equal(
      await asks("Save", /overwritten\s+SKILL.md/, "Replace its files", read("skills/k", "description")),
      "Another",
    );

    await w.open("settings");
    await w.field("Days that finished runs are kept").fill("7");
    assert.equal(
      await asks("Save", "deleted for good", "Save, and delete older runs", read("settings", "retention_days")),
      7,
    );

    w.expectError(/status of 409/);
    await w.open("providers");
    await w.press("Publish plugin");
    await w.field("Source").fill(`${PLUGIN} // Changed.`);
    assert.equal(
      await asks("Publish", "has a plugin of this kind", "Publish its next version", read("plugins/k", "version")),
      2,
    );
  }),
);

test(
  "Escape and Back ask before they lose what was typed, and Cancel leaves nothing behind",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, {});
    await w.signIn();
    await w.open("members");
    for (const [page, button, label] of [
      ["skills", "Add skill", "SKILL.md"],
      ["providers", "Publish plugin", "Source"],
      ["runs", "Start run", "Task"],
    ]) {
      await w.open(page);
      await w.press(button);
      await w.field(label).fill("An hour's work.");
      // A browser closes a dialog on the second Escape, whatever the page says to the first.
      for (let presses = 0; presses < 3; presses++) await w.answer(false, () => w.page.keyboard.press("Escape"));
      await w.answer(false, () => w.page.evaluate(() => history.back()));
      await w.page.waitForURL(new RegExp(`${page}$`));
      assert.equal(await w.field(label).inputValue(), "An hour's work.");
      await w.answer(true, () => w.page.keyboard.press("Escape"));
      await w.dialog.waitFor({ state: "detached" });
    }

    await w.open("servers");
    const [sent, slow] = [gate(), gate()];
    await w.page.route("**/mcp-servers", async (route) => {
      sent.open();
      await slow.opened;
      await route.continue();
    });
    await w.press("Add server");
    await w.field("Name").fill("slow");
    await w.field("URL").fill(url);
    await w.press("Add", w.dialog);
    await sent.opened;
    await w.press("Cancel");
    slow.open();
    await w.see("Cancelled: slow was not kept.");
    assert.deepEqual((await w.api("GET", "mcp-servers")).items, []);
    assert.match(w.page.url(), /servers$/);
  }),
);

test(
  "a filter never saves a form and outlasts Back, and a count is checked before it is sent",
  inBrowser(async (w, t) => {
    const tools = Object.fromEntries(Array.from({ length: 12 }, (_, n) => [`tool_${n}`, TOOL]));
    await w.api("POST", "mcp-servers", { name: "large", url: (await mcpServer(t, tools)).url });
    const upload = { operationId: "upload", requestBody: { content: { "image/png": {} } }, responses: {} };
    const paths = { "/a": { post: upload, get: { operationId: "list", responses: {} } } };
    const openapi = { openapi: "3.0.3", info: { title: "Shop", version: "1" }, servers: [{ url: w.origin }], paths };
    await w.api("POST", "apis", { name: "shop", openapi });
    await w.addProvider(w.origin);
    await w.signIn();

    await w.open("servers/large");
    await w.field("Filter tools").fill("tool_11");
    await w.open("agents");
    await w.page.goBack();
    await w.see("tool_11");
    assert.deepEqual(await w.page.locator("summary code").allTextContents(), ["tool_11"]);

    await w.open("agents/-");
    await w.field("Name").fill("a");
    await w.page.getByLabel("large 12 tools").check();
    await w.page.keyboard.press("Enter");
    await w.field("Filter tools").fill("tool_3");
    await w.page.keyboard.press("Enter");
    const large = w.page.getByRole("group", { name: "large" });
    await large.getByLabel("Allow every tool").uncheck();
    await w.field("Allow tool_3").check();
    assert.deepEqual(await large.locator(".tool-grant code").allTextContents(), ["tool_3"]);
    await w.page.getByLabel(/^shop/).first().getByRole("checkbox").check();
    await w.page.locator(".tool-grant", { hasText: "upload" }).getByText("set aside", { exact: true }).waitFor();
    await w.field("Allow list").check();

    await w.field("Most steps").fill("-1");
    await w.press("Create agent");
    assert.ok(await w.field("Most steps").evaluate((node) => node.matches(":invalid:focus")));
    await w.field("Most steps").fill("3");
    await w.press("Create agent");
    await w.see("Saved a as version 1.");
    assert.deepEqual((await w.api("GET", "agents/a")).mcp_servers[0].allow, ["tool_3"]);
  }),
);

test(
  "deliveries are live and paged, and a Fire whose reply was lost starts one run",
  inBrowser(async (w, t) => {
    await w.addProvider(await scriptedModel(t, () => ({ say: ["Done."] })));
    await w.api("POST", "agents", { name: "a", model: "local/scripted" });
    await w.api("POST", "triggers", { name: "t", agent: "a", input: "Go.", when: { wanted: [true] } });
    await w.page.clock.install();
    await w.signIn();
    await w.open("triggers/t");
    await w.see("Nothing has reached it yet.");
    for (let sent = 0; sent < 101; sent++) await w.api("POST", "triggers/t/fire", { event: { wanted: false } });
    await w.page.clock.fastForward(5000);
    for (const rows of [50, 50, 1]) {
      await w.page.waitForFunction((rows) => document.querySelectorAll("tbody tr").length === rows, rows);
      const turn = await w.page.getByRole("link", { name: rows > 1 ? "Older" : "Newest" }).elementHandle();
      await turn?.click();
      await turn?.waitForElementState("hidden");
    }

    w.expectError(/ERR_FAILED/);
    await w.page.route("**/fire", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await w.press("Fire");
    await w.field("Event").fill('{"wanted": true}');
    await w.press("Fire", w.dialog);
    await w.see("The server did not answer.");
    await w.submit("Fire");
    const { items } = await w.api("GET", "runs");
    assert.equal(items.length, 1);
    await w.page.waitForURL(new RegExp(items[0].id));
  }),
);

test(
  "a deletion and a lost tool name the agents that they affect, and a failing provider can be tested",
  inBrowser(async (w, t) => {
    let isKeyGood = false;
    const baseUrl = await scriptedModel(t, () => (isKeyGood ? { say: ["Hi."] } : { status: 401, error: "bad key" }));
    await w.api("POST", "providers", { name: "p", kind: "openai-compatible", settings: { baseUrl } });
    /** @type {Record<string, typeof TOOL>} */
    const tools = { kept: TOOL, lost: TOOL };
    await w.api("POST", "mcp-servers", { name: "s", url: (await mcpServer(t, tools)).url });
    await w.api("POST", "agents", {
      name: "helper",
      model: "p/unlisted",
      mcp_servers: [{ name: "s", allow: ["lost"] }],
    });
    await w.api("POST", "agents", { name: "lead", model: "q/m", delegation: "listed", delegates: ["helper"] });
    await w.api("POST", "triggers", { name: "nightly", agent: "helper", input: "Go." });
    await w.run("helper", "Go.");
    await w.signIn();

    await w.open("agents/helper");
    await w.press("Delete");
    for (const name of ["lead", "nightly"]) await w.dialog.getByRole("link", { name }).waitFor();
    await w.press("Cancel");

    await w.page.getByRole("link", { name: "Fix and test it" }).click();
    await w.press("Delete p");
    await w.dialog.getByRole("link", { name: "helper" }).waitFor();
    await w.press("Cancel");
    await w.see("then press Test");
    await w.press("Test p");
    assert.equal(await w.field("Model id").inputValue(), "unlisted");
    await w.press("Test", w.dialog);
    await w.dialog.getByText("unlisted failed: key rejected.").waitFor();
    isKeyGood = true;
    await w.submit("Test");
    await w.page.getByText("p is failing").waitFor({ state: "detached" });

    await w.open("servers/s");
    delete tools.lost;
    await w.press("List tools again");
    await w.see("It lists 1 tool. Gone: lost.");
    await w.page.reload();
    await w.page
      .locator(".notice", { hasText: "No longer listed: lost." })
      .getByRole("link", { name: "helper" })
      .waitFor();
  }),
);
