// The keyboard reaches whatever a pointer can use, and keeps its place.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { watchReach } from "./support/reach.js";
import { tour } from "./support/tour.js";
import { inBrowser } from "./support/world.js";

/** @param {import("playwright-core").Locator} control */
const focusComesTo = (control) => control.and(control.page().locator(":focus")).waitFor();

test(
  "on every page, the keyboard reaches all that can be clicked or scrolled, and its focus is seen",
  inBrowser(async (w, t) => {
    const faultsOf = await watchReach(w.page);
    const faults = [];
    for await (const name of tour(w, t)) {
      // The sections are the same on every page of a team.
      const area = ["sign-in", "teams", "runs"].includes(name) ? "> div" : "main";
      faults.push(...(await faultsOf(area)).map((fault) => `${name}: ${fault}`));
    }
    assert.deepEqual(faults, []);

    await w.press("Cancel");
    await w.page.locator(".page").evaluate((page) => {
      const added = (/** @type {string} */ tag) => page.appendChild(document.createElement(tag));
      added("div").addEventListener("click", () => {});
      added("button").tabIndex = -1;
      added("p").style.cursor = "pointer";
    });
    assert.equal((await faultsOf("main")).length, 3, "faults that were put there are found");
  }),
);

test(
  "the keyboard keeps its place through a dialog, a slow filter and a run's change, and crosses the graph by arrows",
  inBrowser(async (w, t) => {
    const { page } = w;
    const bank = await mcpServer(t, { pay: { description: "", result: "paid" } });
    /** @type {[string, object][]} */
    const calls = ["first", "second"].map((to) => ["bank__pay", { to }]);
    await w.addProvider(await scriptedModel(t, ({ step }) => (step ? { say: ["Done."] } : { calls })));
    await w.api("POST", "mcp-servers", { name: "bank", url: bank.url });
    const mcp_servers = [{ name: "bank", ask: ["*"] }];
    await w.api("POST", "agents", { name: "payer", model: "local/scripted", mcp_servers });
    await w.api("POST", "members", { name: "ci", role: "runner" });
    const run = await w.run("payer", "Pay.");
    const named = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
    await w.signIn();

    await w.open(`runs/${run.id}`);
    const card = page.locator(".approval", { hasText: '"second"' });
    await card.getByRole("button", { name: "Change" }).press("Enter");
    await page.keyboard.press("Control+Enter");
    await focusComesTo(card);
    await named("payer, version 1").focus();
    await w.api("POST", `runs/${run.id}/cancel`);
    await w.see("Cancelled by");
    await focusComesTo(named("payer, version 1"));

    await w.open("members");
    await named("Rotate the token of ci").press("Enter");
    await named("Rotate").press("Enter");
    await named("Rotate").waitFor({ state: "detached" });
    await page.keyboard.press("Escape");
    await focusComesTo(named("Rotate the token of ci"));

    await w.open("graph");
    await w.tabTo(page.locator('.node[tabindex="0"]'));
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("End");
    await page.keyboard.press("Enter");
    await page.keyboard.press("ArrowLeft");
    await focusComesTo(page.locator(".node.agent"));
    await page.keyboard.press("Tab");
    await focusComesTo(w.field("Search the graph"));
    await page.getByRole("link", { name: "Open the server" }).waitFor();

    await w.open("audit");
    const slow = gate();
    await page.route(/\/audit\?/, (route) => slow.opened.then(() => route.continue()));
    await w.field("Name or id").pressSequentially("payer\n");
    await page.locator("body > [aria-busy]").waitFor();
    await w.field("By member").pressSequentially("oper");
    slow.open();
    await w.settled();
    await page.keyboard.type("ator");
    assert.equal(await w.field("By member").inputValue(), "operator");
  }),
);
