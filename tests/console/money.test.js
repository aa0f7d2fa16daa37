// Prices, limits in dollars, and what a cancelled run still hears.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

/** @import { World } from "./support/world.js" */

const MARKUP = '<img src="x" onerror="alert(1)"> **bold**';

/** @param {World} w @param {string} name */
async function picture(w, name) {
  if (process.env.OA_SCREENSHOTS) await w.page.screenshot({ path: join(process.env.OA_SCREENSHOTS, `${name}.png`) });
}

test(
  "a run that has reached the budget takes no answer, and goes on once the budget is raised",
  inBrowser(async (w, t) => {
    await w.addProvider(
      await scriptedModel(t, ({ step }) => (step ? { say: ["Done."] } : { calls: [["no_such_tool", {}]] })),
    );
    await w.api("POST", "agents", { name: "writer", model: "local/scripted" });
    await w.api("PATCH", "settings", { monthly_budget_usd: 0.001 });
    const run = await w.api("POST", "runs", { agent: "writer", input: "Go." });
    await w.signIn();
    await w.open(`runs/${run.id}`);
    const card = w.page.getByRole("group", { name: "Budget wait of writer" });
    await card.getByText("has reached the team's monthly budget").waitFor();
    await w.page.locator(".title").getByText("waiting").waitFor();
    await w.page.getByText("Working…").waitFor({ state: "hidden" });
    assert.equal(await card.locator("button, input, textarea").count(), 0);
    await picture(w, "budget-wait");

    await card.getByRole("link", { name: "raised in Settings" }).click();
    await w.field("Monthly budget, USD").fill("10");
    await w.press("Save");
    await w.see("Saved the settings.");
    await w.open(`runs/${run.id}`);
    await w.see("Done.");
    await card.getByText("raised", { exact: true }).waitFor();
    assert.equal(await card.getByRole("link").count(), 0);
  }),
);

test(
  "a call that finishes after a cancel appears on the open page, as text",
  inBrowser(async (w, t) => {
    const paid = gate();
    const bank = await mcpServer(t, { pay: { description: "", result: paid.opened.then(() => `paid ${MARKUP}`) } });
    await w.addProvider(await scriptedModel(t, () => ({ calls: [["bank__pay", {}]] })));
    await w.api("POST", "mcp-servers", { name: "bank", url: bank.url });
    await w.api("POST", "agents", { name: "payer", model: "local/scripted", mcp_servers: [{ name: "bank" }] });
    const run = await w.api("POST", "runs", { agent: "payer", input: "Pay." });
    await w.signIn();
    await w.open(`runs/${run.id}`);
    while (!bank.calls.length) await setTimeout(20);
    await w.press("Cancel run");
    await w.submit("Cancel run");
    await w.page.locator(".title").getByText("cancelled").waitFor();
    paid.open();
    await w.see("The call to bank__pay finished after the run ended:");
    await w.see(`paid ${MARKUP}`);
    await picture(w, "late-result");
  }),
);

test(
  "a cost says how many unpriced calls it leaves out",
  inBrowser(async (w, t) => {
    await w.addProvider(
      await scriptedModel(t, ({ step, system }) =>
        system.includes("Lead.") && !step
          ? { calls: [["delegate", { agent: "helper", task: "Help." }]] }
          : { say: ["Done."] },
      ),
    );
    await w.api("POST", "agents", { name: "helper", model: "local/unpriced" });
    await w.api("POST", "agents", { name: "lead", model: "local/scripted", instructions: "Lead.", delegation: "team" });
    const run = await w.run("lead", "Go.");
    await w.signIn();
    await w.open(`runs/${run.id}`);
    await w.see("with its delegates; leaves out 1 unpriced call");
    await w.open("runs");
    await w.see("$0.0108+");
    await w.open("spend");
    await w.see("in 30 days; leaves out 1 unpriced call");
    await picture(w, "unpriced-spend");
  }),
);

test(
  "a model shows its defaults, keeps following them when it is saved, and takes only whole prices",
  inBrowser(async (w) => {
    // Nothing here calls the vendor.
    const [id, path] = ["claude-sonnet-4-5", "providers/claude/models/claude-sonnet-4-5"];
    await w.api("POST", "providers", { name: "claude", kind: "anthropic" });
    const known = await w.api("POST", "providers/claude/models", { id });
    const row = w.page.getByRole("row").filter({ hasText: id });
    await w.signIn();
    await w.open("providers");
    await row.getByText("default", { exact: true }).waitFor();
    await row.getByText("$15.00", { exact: true }).waitFor();
    await picture(w, "default-prices");

    await w.press(`Edit ${id}`);
    await w.see("its defaults: input $3.00, output $15.00");
    assert.equal(await w.field("Context window").getAttribute("placeholder"), String(known.defaults.context_window));
    await picture(w, "model-form");
    await w.submit("Save");
    assert.deepEqual(await w.api("GET", path), known);

    await w.open("runs");
    await w.open("providers");
    await w.press(`Edit ${id}`);
    await w.field("Cache read").fill("0.5");
    await w.press("Save", w.dialog);
    await w.see("Give an input price too");
    await w.field("Input").fill("1.875");
    await w.press("Save", w.dialog);
    await w.see("A chat model needs an output price too");
    await w.field("Output").fill("0");
    await w.submit("Save");
    await row.getByText("team", { exact: true }).waitFor();
    await row.getByText("$1.875", { exact: true }).waitFor();
    assert.deepEqual((await w.api("GET", path)).prices, { input: 1.875, output: 0, cache_read: 0.5 });
  }),
);

test(
  "an agent's most cost and longest outage are set, and cleared",
  inBrowser(async (w) => {
    await w.api("POST", "agents", { name: "writer", model: "absent/model" });
    await w.signIn();
    for (const [version, cost, seconds, saved] of /** @type {const} */ ([
      [2, "0.5", "60", [0.5, 60]],
      [3, "", "", [null, 900]],
    ])) {
      await w.open("runs");
      await w.open("agents/writer");
      await w.field("Most cost, USD").fill(cost);
      await w.field("Longest outage, in seconds").fill(seconds);
      await w.press("Save");
      await w.see(`Saved writer as version ${version}.`);
      await w.press("Dismiss");
      const agent = await w.api("GET", "agents/writer");
      assert.deepEqual([agent.max_cost_usd ?? null, agent.retry_seconds], saved);
    }
  }),
);

test(
  "spend has every digit, marks estimates, and follows the budget and the live runs",
  inBrowser(async (w, t) => {
    const held = gate();
    const vendor = createServer(async (request, response) => {
      const task = await text(request);
      if (task.includes("Slow task")) await held.opened;
      const usage = task.includes("Unmetered") ? undefined : { prompt_tokens: 1_010_000, completion_tokens: 1000 };
      const choices = [{ message: { role: "assistant", content: "Done." }, finish_reason: "stop" }];
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices, usage }));
    });
    await once(vendor.listen(0, "127.0.0.1"), "listening");
    t.after(() => vendor.close().closeAllConnections());
    await w.addProvider(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (vendor.address()).port}`);
    for (const name of ["large", "vague"]) await w.api("POST", "agents", { name, model: "local/scripted" });
    await w.api("PATCH", "settings", { monthly_budget_usd: 6 });
    await w.run("large", "Go.");
    await w.page.clock.install();
    await w.signIn();
    await w.open("spend");
    await w.page.getByRole("row", { name: "large 1,010,000 0 1,000 $3.045" }).waitFor();
    await w.see("$3.045 of $6.00, with $2.955 left");
    assert.equal(await w.page.getByRole("meter").getAttribute("aria-valuenow"), "50");
    await w.see("No run is live.");

    await w.run("vague", "Unmetered.");
    await w.api("POST", "runs", { agent: "large", input: "Slow task" });
    await w.page.clock.fastForward(10_000);
    await w.page.getByRole("row", { name: /large Slow task/ }).waitFor();
    await w.page.reload();
    await w.page.getByRole("row", { name: /^vague ≈\d+ 0 ≈\d+ ≈/ }).waitFor();
    await w.page.getByRole("row", { name: "large 1,010,000 0 1,000 $3.045" }).waitFor();
    await w.page.getByText("Figures by day").press("Enter");
    await w.page.getByRole("row", { name: /large: \$3.045, vague: ≈/ }).waitFor();
    await picture(w, "budget");

    await w.open("runs");
    const row = w.page.getByRole("row", { name: /vague Unmetered.* ≈\d+ ≈/ });
    await row.getByRole("link").click();
    await w.page.locator(".stats").getByText(/^≈\d+/).waitFor();
    await w.page
      .locator(".timeline")
      .getByText(/^≈\d+ tokens$/)
      .waitFor();
    held.open();
  }),
);
