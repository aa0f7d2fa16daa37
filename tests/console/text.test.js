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
      [`runs/${run.id}/requests/2`, ["task", "model", "result"]],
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
  "an approver sees hidden characters and long numbers as the tool will get them, and an edit keeps both",
  inBrowser(async (w, t) => {
    const { url, bodies } = await mcpServer(t, { pay: { description: "", result: "" } });
    const to = "a\u202eb\u200b\u{e0100}\u3164\u034f\u00a0\u2800\ue000\u0378é";
    const given = `{"account": 9007199254740993, "usd": 12.50, "to": "${to}"}`;
    await w.addProvider(
      await scriptedModel(t, ({ step }) => (step ? { say: ["Paid."] } : { calls: [["s__pay", given]] })),
    );
    await w.api("POST", "mcp-servers", { name: "s", url });
    await w.api("POST", "agents", { name: "a", model: "local/scripted", mcp_servers: [{ name: "s", ask: ["*"] }] });
    const run = await w.run("a", "Pay.");
    await w.signIn();
    await w.open("inbox");
    const escaped = String.raw`a\u202eb\u200b\udb40\udd00\u3164\u034f\u00a0\u2800\ue000\u0378é`;
    const shown = `{\n  "account": 9007199254740993,\n  "usd": 12.50,\n  "to": "${escaped}"\n}`;
    assert.equal(await w.page.locator("pre").innerText(), shown);

    await w.press("Change");
    assert.equal(await w.field("Arguments").inputValue(), shown);
    await w.field("Arguments").fill(shown.replace("12.50", "0.10000000000000000010"));
    await w.submit("Approve with these");
    await w.see("with other arguments");
    await w.api("GET", `runs/${run.id}?wait=25`);
    assert.ok(bodies[0].includes(`{"account":9007199254740993,"usd":0.10000000000000000010,"to":"${to}"}`), bodies[0]);
  }),
);

test(
  "Markdown loads nothing, shows where its links lead, and cannot freeze the page",
  inBrowser(async (w, t) => {
    const answer = [
      "# Title",
      "[https://bank.example](https://bank.example@evil.example/a) ![chart](https://evil.example/b.png)",
      "[run](javascript:alert(1)) [out](#/support/settings) https://plain.example/c &amp; <img id=made src=x>",
      "| Item | Sum |\n|-|-:|\n| `tea` | 3 |",
      "3. ~~three~~\n4. *four*",
      "```\nrm\u200b -rf\n```",
    ].join("\n\n");
    const answers = [answer, "_a*".repeat(16_000), `${"*a ".repeat(5000)}${"a* ".repeat(5000)}`];
    await w.addProvider(
      await scriptedModel(t, ({ messages }) => ({ say: [answers[Number(messages.at(-1)?.content)]] })),
    );
    await w.api("POST", "agents", { name: "a", model: "local/scripted" });
    await w.signIn();
    await w.open(`runs/${(await w.run("a", "0")).id}`);
    const text = w.page.locator(".result .markdown");
    assert.deepEqual(
      await text
        .locator("a")
        .evaluateAll((links) => links.map((link) => [link.textContent, link.getAttribute("href")])),
      ["https://evil.example/a", "https://evil.example/b.png", "https://plain.example/c"].map((url) => [url, url]),
    );
    assert.deepEqual(await text.locator("p").allInnerTexts(), [
      "https://bank.example (https://evil.example/a) Image not loaded: chart (https://evil.example/b.png)",
      "[run](javascript:alert(1)) out (#/support/settings) https://plain.example/c & <img id=made src=x>",
    ]);
    const parts = text.locator('h3, td code, td[data-align="right"], ol[start="3"] :is(s, em), pre, img');
    assert.deepEqual(await parts.allInnerTexts(), ["Title", "tea", "3", "three", "four", "rm\\u200b -rf"]);

    await w.open(`runs/${(await w.run("a", "1")).id}`);
    await text.waitFor();
    await w.open(`runs/${(await w.run("a", "2")).id}`);
    await text.getByText("*a *a *a").waitFor();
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
