// APIs, memories, users, the audit log, the graph's search and the backtest.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

/** @import { World } from "./support/world.js" */

/** @param {string} url @param {string} operationId */
const openApi = (url, operationId) => ({
  openapi: "3.0.3",
  info: { title: "Shop", version: "1" },
  servers: [{ url }],
  paths: { "/orders": { get: { operationId, responses: { 200: { description: "OK" } } } } },
});

/** Reaches a control by the keyboard alone, and types there. @param {World} w @param {"button" | "link" | "searchbox" | "textbox"} role @param {string} name */
async function key(w, role, name, text = "\n") {
  const within = (await w.dialog.count()) ? w.dialog : w.page.getByRole("main");
  await w.tabTo(within.getByRole(role, { name, exact: true }));
  await w.page.keyboard.type(text);
}

/** In light, in dark and on a phone: nothing is out of sight, and axe finds no fault. @param {World} w @param {string} name */
async function assertFits({ page }, name) {
  if (await page.evaluate("!window.axe")) await page.evaluate(axe.source);
  for (const [look, width] of Object.entries({ phone: 375, dark: 1280, light: 1280 })) {
    await page.emulateMedia({ colorScheme: look === "dark" ? "dark" : "light" });
    await page.setViewportSize({ width, height: 800 });
    const folder = process.env.OA_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.${look}.png`), caret: "initial" });
    const tooWide = await page
      .locator("html, .table, dialog")
      .evaluateAll((nodes) => nodes.filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.tagName));
    assert.deepEqual(tooWide, [], `${name}, ${look}`);
  }
  /** @type {axe.AxeResults} */
  const { violations } = await page.evaluate("axe.run({runOnly: ['wcag2a', 'wcag2aa'], preload: false})");
  assert.deepEqual(
    violations.map(({ help, nodes }) => `${name}: ${help}: ${nodes[0].html}`),
    [],
  );
}

test(
  "an API is added from a file, keeps its document and secrets when edited, and is deleted",
  inBrowser(async (w) => {
    const file = (/** @type {string} */ operation) => ({
      name: "shop.json",
      mimeType: "application/json",
      buffer: Buffer.from(JSON.stringify(openApi(w.origin, operation))),
    });
    await w.signIn();
    await w.open("servers");
    await key(w, "link", "APIs");
    await key(w, "button", "Add API");
    await w.field("Name").fill("shop");
    await w.field("From").selectOption("file");
    await w.field("Document").setInputFiles(file("listOrders"));
    await w.field("Bearer token").fill("a-token");
    await assertFits(w, "add-api");
    await w.submit("Add");
    await w.see("listOrders");
    const before = await w.api("GET", "apis/shop");

    await w.press("Edit");
    await w.field("User header").fill("X-Customer");
    await w.submit("Save");
    const { openapi, secrets_set, user_header } = await w.api("GET", "apis/shop");
    assert.deepEqual([openapi, secrets_set, user_header], [before.openapi, ["token"], "X-Customer"]);
    await w.press("Edit");
    await w.field("Document").setInputFiles(file("findOrders"));
    await w.submit("Save");
    await w.see("findOrders");
    await w.press("Delete");
    await w.submit("Delete");
    await w.see("No APIs yet");
  }),
);

test(
  "by keyboard, notes are added, searched and deleted, a user is erased, and the audit log finds that",
  inBrowser(async (w, t) => {
    const user = "ann/<b>&#";
    await w.addProvider(await scriptedModel(t, () => ({ say: ["Done."] })));
    await w.api("POST", "agents", { name: "a", model: "local/scripted", memory: "user" });
    const run = await w.api("POST", "runs", { agent: "a", input: "Her task.", user, thread: "help" });
    await w.api("GET", `runs/${run.id}?wait=25`);
    await w.api("POST", "memories", { user, text: "Lives in Oslo." });
    await w.api("POST", "memories", { user: "bob", text: "Wants refunds in cash." });
    const notes = async () =>
      (await w.api("GET", "memories")).items.map((/** @type {{text: string}} */ it) => it.text).sort();
    await w.signIn((await w.api("POST", "members", { name: "lead", role: "admin" })).token);

    await w.open("memories");
    await key(w, "button", "Add note");
    await w.dialog.waitFor();
    await key(w, "textbox", "User", user);
    await key(w, "textbox", "Note", "Wants refunds as <b>credit</b>.");
    await key(w, "button", "Add");
    await w.page.getByText("in cash").waitFor({ state: "detached" });
    await key(w, "searchbox", "Search the notes", "refunds\n");
    await w.page.getByText("Lives in Oslo.").waitFor({ state: "detached" });
    await key(w, "button", "Delete the note Wants refunds as <b>credit</b>.");
    await key(w, "button", "Delete");
    await w.see("No notes match");
    assert.deepEqual(await notes(), ["Lives in Oslo.", "Wants refunds in cash."]);

    await w.open("users");
    await key(w, "link", user);
    for (const text of ["Her task.", "help", "Lives in Oslo."]) await w.see(text);
    await key(w, "button", "Erase");
    await w.see("1 thread, 1 note and 0 sign-ins");
    await w.page.keyboard.type("bob\n");
    await w.see(`The user's id is ${user}.`);
    await w.page.keyboard.press("Control+a");
    await w.page.keyboard.type(`${user}\n`);
    await w.see("No recent run has a user");
    assert.deepEqual([await notes(), (await w.api("GET", "runs")).items], [["Wants refunds in cash."], []]);

    w.expectError(/status of 404.*users/);
    await key(w, "searchbox", "Open a user by id", `${user}\n`);
    await key(w, "link", "Erasures in the audit log");
    await w.page.getByRole("row", { name: /^erase User \w{64} lead/ }).waitFor();
    const rows = (/** @type {number} */ count) =>
      w.page.waitForFunction((count) => document.querySelectorAll("tbody tr").length === count, count);
    await rows(1);

    await w.api("PUT", "agents/a", { name: "a", model: "local/scripted", memory: "user", max_steps: 3 });
    await w.open("audit");
    await w.field("Filter by kind").selectOption("agent");
    await rows(2);
    await w.see("Changed max_steps");
    await w.field("Period").selectOption("1");
    await w.page.waitForURL(/days=1/);
    await w.settled();
    await rows(2);
    await key(w, "searchbox", "By member", "lead\n");
    await w.see("No entries match");
    await w.page.goBack();
    await rows(2);
  }),
);

test(
  "the graph's search finds agents among a dozen like tools, and a tool lights those granted its server",
  inBrowser(async (w, t) => {
    const tool = { description: "Refund a charge", result: "" };
    const tools = Object.fromEntries(Array.from({ length: 12 }, (_, n) => [`refund_charge_${n}`, tool]));
    await w.api("POST", "mcp-servers", { name: "pay", url: (await mcpServer(t, tools)).url });
    const description = "Handles invoices, disputes, taxes and the odd refund";
    await w.api("POST", "agents", { name: "billing", description, model: "p/m", mcp_servers: [{ name: "pay" }] });
    await w.api("POST", "agents", {
      name: "narrow",
      model: "p/m",
      mcp_servers: [{ name: "pay", allow: ["refund_charge_1"] }],
    });
    await w.signIn();
    await w.open("graph");
    await w.press("tool pay__refund_charge_0");
    assert.deepEqual(await w.page.locator(".node.agent:not(.dim)").allTextContents(), ["billing"]);

    const hits = w.page.locator("aside .tree a");
    await w.field("Search the graph").fill("refund a charge");
    await hits.getByText("billing", { exact: true }).waitFor();
    await assertFits(w, "graph-search");
    await w.field("Filter by kind").selectOption("tool");
    await hits.nth(11).waitFor();
    await hits.first().click();
    await w.see("Granted to");
    await w.page.goBack();
    await hits.nth(11).waitFor();
    assert.equal(await hits.count(), 12);
  }),
);

test(
  "a backtest replays recent runs on unsaved edits, calls no tool, and can be stopped",
  inBrowser(async (w, t) => {
    const [asked, never] = [gate(), gate()];
    const bank = await mcpServer(t, { pay: { description: "", result: "paid" } });
    await w.addProvider(
      await scriptedModel(t, ({ step, system, messages }) => {
        const [task, isNew] = [messages.find(({ role }) => role === "user")?.content, system.includes("New.")];
        if (system.includes("Slow.")) return (asked.open(), { say: [never.opened] });
        if (task === "Pay." && !step) return { calls: [["bank__pay", { usd: isNew ? 20 : 10 }]] };
        if (task === "Fail." && isNew) return { status: 503, error: "down" };
        return { say: [task === "Greet." && isNew ? "Good day." : "Hello."] };
      }),
    );
    await w.api("POST", "mcp-servers", { name: "bank", url: bank.url });
    await w.api("POST", "agents", {
      name: "a",
      model: "local/scripted",
      retry_seconds: 0,
      mcp_servers: [{ name: "bank" }],
    });
    for (const task of ["Count.", "Greet.", "Pay.", "Fail."]) await w.run("a", task);
    const trials = async () =>
      (await w.api("GET", "runs?trials=true")).items.filter((/** @type {{is_trial?: boolean}} */ it) => it.is_trial);
    await w.signIn();
    await w.open("agents/a");
    await w.field("Instructions").fill("New.");
    await key(w, "button", "Backtest");
    await w.see(/This may cost money.*These runs cost \$0\.0252/);
    await assertFits(w, "backtest-question");
    assert.deepEqual(await trials(), []);
    await key(w, "button", "Start backtest");
    await w.see("Replayed 4 of 4: 1 same, 1 wording, 1 changed, 1 inconclusive.");
    const changed = w.dialog.getByRole("listitem").filter({ hasText: "At step 1 of a, its calls differ." });
    assert.deepEqual(
      (await changed.locator("pre").allInnerTexts()).map((text) => /\d+/.exec(text)?.[0]),
      ["10", "20"],
    );
    await assertFits(w, "backtest");
    const [tab] = await Promise.all([w.page.waitForEvent("popup"), changed.getByRole("link").click()]);
    await tab.getByText("Pay.").first().waitFor();
    await tab.close();
    await key(w, "button", "Back to my edits");
    assert.equal(await w.field("Instructions").inputValue(), "New.");
    assert.deepEqual([bank.calls.length, (await w.api("GET", "agents/a")).version], [1, 1]);

    await w.field("Instructions").fill("Slow.");
    await w.press("Backtest");
    await w.press("Start backtest");
    await asked.opened;
    await w.press("Stop");
    await w.see("Stopped after 0 of 4");
    const [last, ...earlier] = await trials();
    assert.deepEqual([last.status, earlier.length], ["cancelled", 4]);
    never.open();
  }),
);

test(
  "the longest names push nothing out of sight, and a phone shows a failed notification",
  inBrowser(async (w, t) => {
    const long = (/** @type {string} */ word, length = 64) => word.padEnd(length, "_with_a_long_name");
    const [agent, user, server] = [long("agent"), long("user", 200), long("server", 32)];
    const { url } = await mcpServer(t, { [long("tool", 30)]: { description: "Does a thing", result: "" } });
    await w.addProvider(await scriptedModel(t, () => ({ say: ["Done."] })));
    await w.api("POST", "providers/local/models", {
      id: long("model", 120),
      prices: { input: 1.875, output: 0.01875 },
    });
    await w.api("POST", "mcp-servers", { name: server, url, auth: "oauth_user", token: "for-listing" });
    await w.api("POST", "apis", { name: long("api", 32), openapi: openApi(w.origin, "list") });
    await w.api("POST", "agents", { name: agent, description: "Helps", model: `local/${long("model", 120)}` });
    await w.api("POST", "triggers", { name: long("trigger"), agent, input: "Go.", cron: "0 9 29 2 *" });
    await w.api("POST", "members", { name: long("member"), role: "approver" });
    await w.api("POST", "memories", { user, text: "Prefers refunds as store credit." });
    await w.api("POST", "notifications", { name: long("hook"), url: `${w.origin}/nowhere`, secret: long("secret") });
    await w.api("PATCH", "settings", { monthly_budget_usd: 1 });
    await w.addSkill("skill".padEnd(64, "x"), "A skill", "Text.");
    const { id } = await w.api("POST", "runs", { agent, input: "Her task.", user, thread: long("thread") });
    await w.api("GET", `runs/${id}?wait=25`);
    while (!(await w.api("GET", `notifications/${long("hook")}`)).last_attempt);
    await w.signIn();
    const lists =
      "agents servers apis sign-ins skills triggers providers members memories users audit spend notifications";
    const pages = [`users/${user}`, `servers/${server}`, `triggers/${long("trigger")}`, ...lists.split(" ")];
    for (const path of pages) {
      await w.open(path);
      await assertFits(w, `long-${path.replace(/s\/.*/, "")}`);
    }
    await w.page.setViewportSize({ width: 375, height: 800 });
    await w.see("failed");
  }),
);
