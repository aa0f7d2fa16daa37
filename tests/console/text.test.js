// Text from users, models, tools and plugins stays text.

import assert from "node:assert/strict";
import { test } from "node:test";
import { mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

const MARKUP = `"'></pre><img id=made src=x onerror=alert(1)>`;

test(
  "markup in any text is shown as it was written",
  inBrowser(async (w, t) => {
    /** @param {string} source */
    const from = (source) => `${source}${MARKUP}`;
    const { url } = await mcpServer(t, { echo: { description: from("tool"), result: from("result") } });
    const model = await scriptedModel(t, ({ step }) =>
      step
        ? { status: 401, error: from("vendor") }
        : { say: [from("model")], calls: [["s__echo", { text: "<img id=made>" }]] },
    );
    const manifest = {
      modelProvider: { kindId: "k", displayName: from("kind") },
      settings: [{ key: "a", title: from("title"), type: "string" }],
    };
    await w.addProvider(model);
    await w.api("POST", "plugins", {
      source: `globalThis.manifest = ${JSON.stringify(manifest)}; modelProvider.complete = () => {};`,
    });
    await w.api("POST", "mcp-servers", { name: "s", url });
    await w.addSkill("k", from("skill"), from("file"));
    await w.api("POST", "agents", {
      name: "a",
      model: "local/scripted",
      description: from("about"),
      mcp_servers: [{ name: "s" }],
      skills: ["k"],
    });
    await w.api("POST", "triggers", { name: "t", agent: "a", input: from("template") });
    const run = await w.run("a", from("task"));

    await w.signIn();
    /** @type {[string, string[], (() => Promise<unknown>)?][]} */
    const pages = [
      ["runs", ["task", "vendor"]],
      [`runs/${run.id}`, ["task", "model", "result"], () => w.page.locator("summary", { hasText: "s__echo" }).click()],
      ["agents", ["about"]],
      ["agents/a", ["tool", "skill"]],
      ["agents/a/versions", ["about"]],
      ["servers/s", ["tool"]],
      ["skills/k", ["skill", "file"]],
      ["triggers/t", ["template"]],
      ["graph", ["about"], () => w.press("agent a")],
      ["providers", ["kind", "title"], () => w.press("Add provider").then(() => w.field("Kind").selectOption("k"))],
    ];
    for (const [path, sources, reveal] of pages) {
      await w.open(path);
      await reveal?.();
      for (const source of sources) await w.see(from(source));
      assert.equal(await w.page.locator("#made").count(), 0, path);
    }
  }),
);

test(
  "an approver sees hidden characters and long numbers as the tool will get them",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, { pay: { description: "", result: "" } });
    await w.addProvider(
      await scriptedModel(t, () => ({ calls: [["s__pay", '{"account": 9007199254740993, "to": "a\u202eb\u200b"}']] })),
    );
    await w.api("POST", "mcp-servers", { name: "s", url });
    await w.api("POST", "agents", { name: "a", model: "local/scripted", mcp_servers: [{ name: "s", ask: ["*"] }] });
    await w.run("a", "Pay.");
    await w.signIn();
    await w.open("approvals");
    assert.equal(
      await w.page.locator("pre").innerText(),
      '{\n  "account": 9007199254740993,\n  "to": "a\\u202eb\\u200b"\n}',
    );
  }),
);

test(
  "the browser itself refuses to turn a string into markup",
  inBrowser(async (w) => {
    w.expectError(/TrustedHTML/);
    await w.page.goto(w.origin);
    await assert.rejects(
      w.page.evaluate(() => (document.body.innerHTML = "<b>")),
      /TrustedHTML/,
    );
  }),
);
