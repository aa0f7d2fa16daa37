// Changing what a team has.

import assert from "node:assert/strict";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { test } from "node:test";
import { mcpServer } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

test(
  "what was not touched in an agent does not change, whatever its definition holds",
  inBrowser(async (w, t) => {
    const tool = { description: "", result: "" };
    const { url } = await mcpServer(t, { a: tool, b: tool, c: tool });
    for (const name of ["one", "two", "three", "four"]) await w.api("POST", "mcp-servers", { name, url });
    for (const name of ["x", "y"]) await w.addSkill(name, "A skill", "Text.");
    await w.api("POST", "agents", { name: "plain", model: "absent/model" });
    const full = {
      name: "full",
      description: " two\nlines ",
      instructions: "\nSaved on Windows.\r\n\r\n",
      model: { name: "absent/a/b", max_tokens: 10, temperature: 0, top_p: 0.5, stop: ["\n"], thinking: "default" },
      pattern: "reflection",
      max_steps: 7,
      token_budget: 5000,
      tree_token_budget: 9000,
      max_cost_usd: 0.35,
      retry_seconds: 0,
      output_schema: { properties: { id: { minimum: "ZERO", maximum: "BIG" } } },
      parser: true,
      parser_model: { name: "absent/small", max_tokens: 5 },
      steer_continuations: 0,
      delegation: "team",
      delegates: ["plain"],
      web: true,
      decide: true,
      ask_user: true,
      sleep: true,
      client_tools: true,
      ask: [{ tool: "web_fetch", when: { url: ["https://example.com/"] } }, "delegate"],
      wait_seconds: 90,
      mcp_servers: [
        { name: "two", allow: ["c", "a"], ask: [{ tool: "a", when: { repo: ["live"] } }, "c"] },
        { name: "one", ask: ["*"] },
        { name: "three", allow: ["a"], ask: ["b"] },
        { name: "four", allow: [] },
      ],
      skills: ["y", "x"],
      tool_selection: "graph",
    };
    await w.api("POST", "agents", JSON.stringify(full).replace('"BIG"', "9007199254740993").replace('"ZERO"', "0.0"));
    await w.signIn();
    for (const name of ["plain", "full"]) {
      await w.open(`agents/${name}`);
      await w.press("Save");
      await w.see("Nothing changed.");
      await w.press("Dismiss");
      assert.equal((await w.api("GET", `agents/${name}`)).version, 1);
    }

    const before = await w.api("GET", "agents/full");
    await w.field("Description").press("Control+End");
    await w.page.keyboard.type("more");
    await w.press("Save");
    await w.see("Saved full as version 2.");
    const after = await w.api("GET", "agents/full");
    assert.deepEqual(after, { ...before, description: " two\nlines more", version: 2, updated_at: after.updated_at });
    await w.open("agents/full/versions");
    await w.see("minimum: 0.0");
    assert.deepEqual(await w.page.locator(":is(del, ins) .grow").allTextContents(), ["  lines ", "  lines more"]);
  }),
);

test(
  "what an agent may wait for is set in its form",
  inBrowser(async (w) => {
    await w.api("POST", "agents", { name: "a", model: "p/m", web: true, ask: ["web_fetch"] });
    await w.signIn();
    await w.open("agents/a");
    for (const label of ["Ask a person questions", "Sleep for", "Take tools"]) await w.page.getByLabel(label).check();
    await w.field("Longest wait, in seconds").fill("3600");
    await w.press("Save");
    await w.see("Saved a as version 2.");
    const { ask_user, sleep, client_tools, ask, wait_seconds } = await w.api("GET", "agents/a");
    assert.deepEqual([ask_user, sleep, client_tools, ask, wait_seconds], [true, true, true, ["web_fetch"], 3600]);
  }),
);

test(
  "a server's sharing and a model's context window are kept by a save, and can be changed",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, {});
    await w.api("POST", "mcp-servers", { name: "s", url, shared: true });
    await w.addProvider(url);
    await w.api("POST", "providers/local/models", { id: "wide", context_window: 200_000 });
    await w.signIn();
    await w.open("servers/s");
    await w.press("Edit");
    await w.submit("Save");
    assert.equal((await w.api("GET", "mcp-servers/s")).shared, true);
    await w.press("Edit");
    await w.page.getByLabel("Share one session").uncheck();
    await w.submit("Save");
    assert.equal((await w.api("GET", "mcp-servers/s")).shared, false);

    await w.open("providers");
    for (const [typed, saved] of [
      [undefined, 200_000],
      ["32000", 32_000],
      ["", undefined],
    ]) {
      await w.press("Edit wide");
      if (typeof typed === "string") await w.field("Context window").fill(typed);
      await w.submit("Save");
      assert.equal((await w.api("GET", "providers/local/models/wide")).context_window, saved);
    }
  }),
);

test(
  "versions are compared line by line, and an earlier one can be brought back",
  inBrowser(async (w) => {
    await w.api("POST", "agents", { name: "a", model: "p/m", instructions: "One.\nTwo.\nThree." });
    await w.signIn();
    await w.open("agents/a");
    await w.field("Instructions").fill("Zero.\nOne.\nThree.");
    await w.field("Most steps").fill("9");
    await w.press("Save");
    await w.page.locator(".title").getByText("version 2").waitFor();
    await w.page.getByRole("link", { name: "Versions" }).click();
    await w.see("History");
    assert.deepEqual(await w.page.locator("del .grow").allTextContents(), ["  Two.", "max_steps: 25"]);
    assert.deepEqual(await w.page.locator("ins .grow").allTextContents(), ["  Zero.", "max_steps: 9"]);

    await w.page.getByRole("link", { name: "Version 1" }).click();
    await w.press("Roll back to version 1");
    await w.submit("Roll back");
    const { version, instructions } = await w.api("GET", "agents/a");
    assert.deepEqual([version, instructions], [3, "One.\nTwo.\nThree."]);
  }),
);

test(
  "an edit is never lost: not to bad JSON, a stray click, or someone else's save",
  inBrowser(async (w) => {
    await w.api("POST", "agents", { name: "a", model: "p/m" });
    await w.signIn();
    await w.open("agents/a");
    await w.field("Instructions").fill("Mine.");
    await w.field("Output schema").fill("{type: object}");
    await w.press("Save");
    await w.see("Output schema is not JSON");
    await w.field("Output schema").fill("");

    await w.answer(false, () => w.page.getByRole("link", { name: "Skills", exact: true }).click());
    await w.page.waitForURL(/agents\/a$/);

    await w.api("PUT", "agents/a", { name: "a", model: "p/m", instructions: "Theirs." });
    w.expectError(/status of 412/);
    await w.press("Save");
    await w.dialog.getByText("Theirs.").waitFor();
    await w.dialog.getByText("yours replaces it").waitFor();
    await w.press("Back to my edits");
    assert.equal(await w.field("Instructions").inputValue(), "Mine.");
    assert.equal((await w.api("GET", "agents/a")).instructions, "Theirs.");
  }),
);

test(
  "a skill is uploaded as a folder, and editing its text keeps its other files",
  inBrowser(async (w, t) => {
    const folder = await mkdtemp(join(tmpdir(), "oa-skill-"));
    t.after(() => rm(folder, { recursive: true }));
    await mkdir(join(folder, "notes"));
    await writeFile(join(folder, "SKILL.md"), "\ufeff---\r\nname: forms\r\ndescription: Fills in forms\r\n---\r\nOld.");
    await writeFile(join(folder, "notes", "größe.md"), "A note.");
    await writeFile(join(folder, ".env"), "KEY=1");
    await w.signIn();
    await w.open("skills");
    await w.press("Add skill");
    await w.field("From").selectOption("folder");
    await w.field("Folder").setInputFiles(folder);
    await w.submit("Add");
    await w.press("Edit");
    await w.field("SKILL.md").fill("---\nname: forms\ndescription: Fills in PDF forms\n---\nNew.");
    await w.submit("Save");
    await w.page.getByRole("link", { name: "notes/größe.md" }).click();
    await w.see("A note.");
    const { description, files } = await w.api("GET", "skills/forms");
    assert.deepEqual([description, Object.keys(files)], ["Fills in PDF forms", ["SKILL.md", "notes/größe.md"]]);
  }),
);

test(
  "a skill with no name takes its folder's, and a long description is warned of",
  inBrowser(async (w, t) => {
    const folder = await mkdtemp(join(tmpdir(), "oa-skill-"));
    t.after(() => rm(folder, { recursive: true }));
    await writeFile(join(folder, "SKILL.md"), `---\ndescription: ${"a".repeat(1100)}\n---\nText.`);
    await w.signIn();
    await w.open("skills");
    await w.press("Add skill");
    await w.field("From").selectOption("folder");
    await w.field("Folder").setInputFiles(folder);
    w.expectError(/status of 422/);
    await w.submit("Add");
    await w.see("has 1100 characters");
    await w.api("GET", `skills/${basename(folder)}`);
  }),
);

test(
  "a server's page shows its instructions and plain values, and a save keeps them",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, {}, "Search before you write.");
    const plain = { "headers.x-region": "eu" };
    await w.api("POST", "mcp-servers", { name: "s", url, plain });
    await w.signIn();
    await w.open("servers/s");
    await w.see("Search before you write.");
    await w.see("headers.x-region=eu");
    await w.press("Edit");
    await w.submit("Save");
    assert.deepEqual((await w.api("GET", "mcp-servers/s")).plain, plain);
  }),
);

test(
  "a server's secrets are kept until they are removed, and a granted server is not deleted",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, {});
    await w.api("POST", "mcp-servers", { name: "s", url, token: "a-token" });
    await w.api("POST", "agents", { name: "holder", model: "p/m", mcp_servers: [{ name: "s" }] });
    await w.signIn();
    await w.open("servers/s");
    await w.press("Edit");
    await w.press("Add a header");
    await w.field("Header").fill("x-tenant");
    await w.field("Value").fill("a-tenant");
    await w.submit("Save");
    assert.deepEqual((await w.api("GET", "mcp-servers/s")).secrets_set.sort(), ["headers.x-tenant", "token"]);
    await w.press("Edit");
    await w.field("Remove the stored value").first().check();
    await w.submit("Save");
    assert.deepEqual((await w.api("GET", "mcp-servers/s")).secrets_set, ["headers.x-tenant"]);

    w.expectError(/status of 409/);
    await w.press("Delete");
    await w.press("Delete", w.dialog);
    await w.dialog.getByRole("alert").getByText("holder").waitFor();
  }),
);

test(
  "triggers, notifications and settings are saved as they were entered",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, {});
    await w.api("POST", "agents", { name: "a", model: "p/m" });
    await w.signIn();
    await w.open("triggers");
    await w.press("Add trigger");
    await w.field("Name").fill("digest");
    await w.field("Task template").fill("Sum up {{event.date}}.");
    await w.field("Schedule").fill("0 9 29 2 *");
    await w.field("Time zone").fill("Europe/Berlin");
    await w.page.getByText("Filter, thread, user and overlap").click();
    await w.field("Only when").fill('{"date": ["never"]}');
    await w.submit("Add");
    await w.press("Fire");
    await w.submit("Fire");
    await w.page.getByRole("row", { name: /filtered manual/ }).waitFor();
    const { cron, time_zone, when } = await w.api("GET", "triggers/digest");
    assert.deepEqual([cron, time_zone, when], ["0 9 29 2 *", "Europe/Berlin", { date: ["never"] }]);

    await w.open("notifications");
    await w.press("Add notification");
    await w.field("Name").fill("on-call");
    await w.field("URL").fill(url);
    await w.field("Signing secret").fill("a-secret-that-is-long-enough");
    const events = await w.dialog.getByRole("checkbox").all();
    for (const event of events) await event.uncheck();
    await w.press("Add", w.dialog);
    await w.see("Choose at least one event.");
    for (const event of events.slice(1)) await event.check();
    await w.submit("Add");
    assert.deepEqual((await w.api("GET", "notifications/on-call")).events.sort(), [
      "oa.approval.requested",
      "oa.budget.reached",
      "oa.provider.alert",
      "oa.wait.started",
    ]);
    await w.press("Delete on-call");
    await w.submit("Delete");
    await w.see("No notifications yet");

    await w.open("settings");
    await w.field("Search engine").selectOption("brave");
    await w.field("Search API key").fill("a-key");
    await w.field("Monthly budget, USD").fill("12.5");
    await w.press("Save");
    await w.see("Saved the settings.");
    const { search, secrets_set, monthly_budget_usd, max_live_runs } = await w.api("GET", "settings");
    assert.deepEqual([search.kind, secrets_set.length, monthly_budget_usd, max_live_runs], ["brave", 1, 12.5, null]);
  }),
);
