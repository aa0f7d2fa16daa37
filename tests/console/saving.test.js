// What is typed while a save is under way.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gate } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

/**
 * Holds back the first request that `save` makes to `path`, until `meanwhile` is done.
 * @param {import("./support/world.js").World} w @param {string} path
 * @param {() => Promise<unknown>} save @param {() => Promise<unknown>} meanwhile
 */
async function slowly({ page }, path, save, meanwhile) {
  const [sent, slow] = [gate(), gate()];
  await page.route(`**/teams/*/${path}`, (route) => (sent.open(), slow.opened.then(() => route.continue())), {
    times: 1,
  });
  await Promise.all([save(), sent.opened]);
  await meanwhile();
  slow.open();
}

test(
  "edits made during a slow save of an agent or the settings stay, and are saved next",
  inBrowser(async (w) => {
    const { keyboard } = w.page;
    const save = () => keyboard.press("Control+Enter");
    await w.api("POST", "agents", { name: "a", model: "p/m" });
    await w.signIn();
    await w.open("agents/a");
    await w.field("Instructions").fill("One.");
    await slowly(w, "agents/a", save, () => keyboard.type(" Two."));
    await w.see("Your later edits are not saved yet.");
    assert.equal((await w.api("GET", "agents/a")).instructions, "One.");
    await w.answer(false, () => w.page.evaluate(() => (location.hash = "#/support/skills")));
    await w.answer(false, () => w.page.getByRole("button", { name: "Sign out" }).dispatchEvent("click"));
    await save();
    await w.page.locator(".title").getByText("version 3").waitFor();
    assert.equal((await w.api("GET", "agents/a")).instructions, "One. Two.");

    // The form then shows a model that a colleague has replaced, and must not bring it back.
    w.expectError(/status of 412/);
    await keyboard.type(" Three.");
    await w.api("PUT", "agents/a", { name: "a", model: "p/theirs", instructions: "One. Two." });
    await slowly(w, "agents/a", save, () => keyboard.type(" Four."));
    await w.press("Save my edits on top");
    await w.see("Your later edits are not saved yet.");
    await w.press("Save");
    await w.press("Save my edits on top");
    await w.page.locator(".title").getByText("version 6").waitFor();
    const { instructions, model } = await w.api("GET", "agents/a");
    assert.deepEqual([instructions, model], ["One. Two. Three. Four.", "p/theirs"]);

    await w.open("settings");
    await w.field("Most live runs").fill("7");
    await slowly(w, "settings", save, () => w.field("Monthly budget, USD").fill("12"));
    await w.see("Your later edits are not saved yet.");
    const limits = async () => {
      const { max_live_runs, monthly_budget_usd } = await w.api("GET", "settings");
      return [max_live_runs, monthly_budget_usd];
    };
    assert.deepEqual(await limits(), [7, null]);
    await save();
    await w.page.getByText("Your later edits").waitFor({ state: "detached" });
    await w.page.getByLabel("Monthly budget, USD").and(w.page.locator('[value="12"]:focus')).waitFor();
    assert.deepEqual(await limits(), [7, 12]);
  }),
);

test(
  "a form that its save takes away is locked meanwhile, and a refusal gives it back",
  inBrowser(async (w) => {
    w.expectError(/status of 409/);
    await w.api("POST", "agents", { name: "taken", model: "p/m" });
    await w.api("POST", "members", { name: "taken", role: "viewer" });
    await w.addProvider(w.origin);
    await w.signIn();
    const name = w.field("Name");
    for (const [path, add] of [
      ["members", "Add member"],
      ["agents", "New agent"],
    ]) {
      await w.open(path);
      await w.press(add);
      await name.fill("taken");
      await slowly(
        w,
        path,
        () => name.press("Enter"),
        async () => assert.ok(await name.isDisabled()),
      );
      await w.page.locator(".refusal .notice").waitFor();
      await w.page.keyboard.type("2\n");
      await w.see("Saved taken2");
      await w.api("GET", `${path}/taken2`);
      if (path === "members") await w.press("Close");
      await w.press("Dismiss");
    }
  }),
);
