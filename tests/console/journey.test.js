// A new team's way from nothing to an approved call, all in the console.

import assert from "node:assert/strict";
import { test } from "node:test";
import { mcpServer } from "./support/peers.js";
import { inBrowser, TEAM } from "./support/world.js";

/** Calls its first tool with its own settings, then repeats the result. */
const PLUGIN = `
globalThis.manifest = {
  modelProvider: { kindId: "acme", displayName: "Acme" },
  settings: [
    { key: "apiKey", title: "Acme key", type: "secret", required: true },
    { key: "region", title: "Region", type: "enum", options: ["eu", "us"], default: "eu" },
    { key: "label", title: "Label", type: "string", default: "bug" },
    { key: "priority", title: "Priority", type: "number" },
    { key: "urgent", title: "Urgent", type: "boolean", default: false },
  ],
};
modelProvider.complete = ({ messages, tools: offered }: CompletionRequest, tools: ModelProviderTools) => {
  if (host.settings.getSecret("apiKey") !== "right-key") return tools.fail("keyRejected", "Acme does not know this key");
  const settings = Object.fromEntries(["region", "label", "priority", "urgent"].map((key) => [key, host.settings.get(key)]));
  const result = messages.find(({ role }) => role === "tool");
  const toolCalls = result || !offered.length ? [] : [{ id: "1", name: offered[0].name, argumentsJson: JSON.stringify(settings) }];
  return {
    schemaVersion: 1,
    assistant: { text: result ? "The tracker said: " + result.content : "Filing it.", toolCalls },
    usage: { inputTokens: 1000, outputTokens: 100, cachedTokens: 0 },
    stopReason: toolCalls.length ? "tool_calls" : "stop",
  };
};`;

test(
  "a plugin's provider, an agent and an approved call are all made in the console",
  inBrowser(
    async (w, t) => {
      const { page, press, field, see, submit } = w;
      const go = (/** @type {string} */ name) =>
        page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click();
      const tracker = await mcpServer(t, {
        close_issue: { description: "Closes an issue", result: "" },
        create_issue: { description: "Files an issue", result: "filed as 17" },
      });
      await w.signIn();
      await field("New team").fill(TEAM);
      await press("Create team");
      await page.getByRole("link", { name: "Add a provider" }).click();

      await press("Publish plugin");
      await field("File").setInputFiles({ name: "acme.ts", mimeType: "text/plain", buffer: Buffer.from(PLUGIN) });
      await submit("Publish");
      await press("Add provider");
      const kinds = await field("Kind").locator("option").allTextContents();
      assert.deepEqual(kinds, [
        "Anthropic",
        "OpenAI",
        "OpenAI-compatible",
        "Amazon Bedrock",
        "Google Gemini",
        "Ollama",
        "Acme from plugin",
      ]);
      await field("Kind").selectOption("acme");
      await field("Acme key").fill("wrong-key");
      await field("Region").selectOption("us");
      await field("Priority").fill("2");
      await field("Urgent").check();
      await submit("Add");
      await press("Add model to acme");
      await field("Model id").fill("acme/large-1");
      await field("Input").fill("3");
      await field("Output").fill("15");
      await submit("Add");

      await press("Test acme/large-1");
      const banner = page.locator(".banners").getByText("acme is failing: key rejected.");
      await banner.waitFor();
      await press("Edit acme");
      assert.equal(await field("Acme key").inputValue(), "");
      await field("Acme key").fill("right-key");
      await submit("Save");
      await press("Test acme/large-1");
      await see("acme/large-1 answered.");
      await banner.waitFor({ state: "detached" });
      await press("Edit acme");
      await submit("Save");

      await go("MCP servers");
      await press("Add server");
      await field("Name").fill("tracker");
      await field("URL").fill(tracker.url);
      await submit("Add");
      await see("Files an issue");

      await go("Agents");
      await press("New agent");
      await field("Name").fill("triage");
      await field("Instructions").fill("File each report.");
      await field("Model").selectOption("acme/acme/large-1");
      await page.getByLabel("tracker 2 tools").check();
      await page.getByLabel("Allow every tool").uncheck();
      await field("Allow create_issue").check();
      await field("Ask first for create_issue").check();
      await press("Create agent");
      await see("Saved triage as version 1.");
      const { mcp_servers } = await w.api("GET", "agents/triage");
      assert.deepEqual(mcp_servers, [{ name: "tracker", allow: ["create_issue"], ask: ["create_issue"] }]);

      await press("Start run");
      await field("Task").fill("The export button does nothing.");
      await submit("Start");
      const approval = page.getByRole("group", { name: "Approval of tracker__create_issue" });
      const shown = JSON.parse(await approval.locator("pre").innerText());
      assert.deepEqual(shown, { region: "us", label: "bug", priority: 2, urgent: true });
      await page.locator(".title").getByText("waiting").waitFor();
      await page.getByRole("link", { name: "Inbox 1" }).waitFor();
      assert.deepEqual(tracker.calls, []);

      await press("Approve");
      await see("The tracker said: filed as 17");
      await page.locator(".title").getByText("succeeded").waitFor();
      assert.deepEqual(tracker.calls, [{ name: "create_issue", arguments: shown }]);
      assert.match(await page.locator(".stats").innerText(), /Steps\s+2\s+Tokens\s+2,200[^]*Cost\s+\$0\.009\s/);

      await go("Spend");
      await page.getByRole("row", { name: /triage 2,000 0 200 \$0\.009/ }).waitFor();
    },
    { hasTeam: false },
  ),
);
