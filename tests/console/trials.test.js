// A run's exact requests, and its forks.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

test(
  "a run's requests are what its model got, and a fork at a step stands beside it and calls no tool",
  inBrowser(async (w, t) => {
    const { page } = w;
    const shop = await mcpServer(t, { stock: { description: "Counts the stock", result: "12 left" } });
    /** @type {unknown[]} */
    const sent = [];
    const model = await scriptedModel(t, ({ step, system, messages }) => {
      sent.push(messages);
      if (!step) return { calls: [["shop__stock", { item: "tea" }]] };
      return { say: [system.includes("German") ? "Noch zwölf." : "Twelve are left."] };
    });
    await w.addProvider(model);
    await w.api("POST", "mcp-servers", { name: "shop", url: shop.url });
    const clerk = {
      name: "clerk",
      model: "local/scripted",
      instructions: "Be brief.",
      mcp_servers: [{ name: "shop" }],
    };
    await w.api("POST", "agents", clerk);
    const run = await w.run("clerk", "Any tea?");
    await w.signIn();
    await w.open(`runs/${run.id}`);

    await page.getByRole("link", { name: "Requests" }).press("Enter");
    await w.see("Be brief.");
    await w.see("Counts the stock");
    await w.field("Request").selectOption("Request 2 of 2");
    await page.locator("pre", { hasText: "12 left" }).waitFor();
    const [download] = await Promise.all([page.waitForEvent("download"), w.press("Download in the vendor's format")]);
    assert.deepEqual(JSON.parse(await readFile(await download.path(), "utf8")).messages, sent[1]);

    await page.getByRole("link", { name: "Timeline" }).press("Enter");
    await page.getByRole("button", { name: "Fork from step 2" }).press("Enter");
    assert.equal(await w.field("From step").inputValue(), "2");
    await w.field("Agent").selectOption("With other instructions");
    await w.field("Instructions").fill("Answer in German.");
    await w.submit("Start trial");
    await w.see("Only its words differ from the original's. The first difference is in the text at step 2.");
    await page.getByRole("region", { name: "Original" }).getByText("Twelve are left.").waitFor();
    await page.getByRole("region", { name: "Trial" }).getByText("Noch zwölf.").waitFor();
    assert.deepEqual([shop.calls.length, sent.length], [1, 3]);
    assert.equal((await w.api("GET", "agents/clerk")).instructions, "Be brief.");
    assert.equal(await page.getByRole("button", { name: /Fork|Run again/ }).count(), 0);

    await page.getByRole("link", { name: "Original" }).click();
    await page.getByRole("navigation", { name: "Trials" }).getByText("wording").waitFor();
  }),
);
