// Every page in light, in dark and on a phone: it fits the screen and passes axe's accessibility rules.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { SECTIONS, tour } from "./support/tour.js";
import { inBrowser } from "./support/world.js";

/** @type {[string, "light" | "dark", number][]} */
const LOOKS = [
  ["light", "light", 1280],
  ["dark", "dark", 1280],
  ["phone", "light", 375],
];

/** @param {import("./support/world.js").World} w @param {string} name @returns {Promise<string[]>} What is wrong. */
async function inspect({ page }, name) {
  const faults = [];
  if (await page.evaluate("!window.axe")) await page.evaluate(axe.source);
  for (const [look, colorScheme, width] of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await page.evaluate(() => scrollTo(0, 0));
    // Buttons are dimmed just after they move, and axe would pass over them.
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await page.waitForFunction(() => !document.querySelector("[aria-disabled]"));
    const folder = process.env.OA_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.${look}.png`), fullPage: true, caret: "initial" });
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth))
      faults.push(`${name}, ${look}: too wide`);
    const isCut = (/** @type {Element[]} */ tables) => tables.some((table) => table.scrollWidth > table.clientWidth);
    if (await page.locator(".card .table:not(.markdown *)").evaluateAll(isCut))
      faults.push(`${name}, ${look}: a column is out of sight`);
    /** @type {axe.AxeResults} */
    const { violations } = await page.evaluate("axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21aa'], preload: false})");
    faults.push(...violations.map(({ help, nodes }) => `${name}, ${look}: ${help}: ${nodes[0].html}`));
  }
  await page.setViewportSize({ width: LOOKS[0][2], height: 800 });
  return faults;
}

test(
  "every page of a busy team fits and is accessible",
  inBrowser(async (w, t) => {
    const faults = [];
    for await (const name of tour(w, t)) faults.push(...(await inspect(w, name)));
    assert.deepEqual(faults, []);
  }),
);

test(
  "every empty page says what to do next",
  inBrowser(async (w) => {
    await w.signIn();
    for (const section of SECTIONS.filter((section) => !["chat", "audit", "settings"].includes(section))) {
      await w.open(section);
      assert.ok(await w.page.locator(".empty :is(a, button)").first().isVisible(), section);
      if (section === "runs" || section === "providers") assert.deepEqual(await inspect(w, `empty-${section}`), []);
    }
  }),
);
