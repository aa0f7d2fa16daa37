// Finding runs, and the queue.

import assert from "node:assert/strict";
import { test } from "node:test";
import { scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

test(
  "filters find a child, a far match and the runs of hub, a deleted agent and a late-listed one, and outlast Back",
  inBrowser(async (w, t) => {
    const { page } = w;
    const model = await scriptedModel(t, ({ step, system }) => {
      if (system.includes("Fail.")) return { status: 400, error: "no" };
      const delegates = system.includes("Lead.") && !step;
      return delegates ? { calls: [["delegate", { agent: "helper", task: "A child's task" }]] } : { say: ["Done."] };
    });
    await w.addProvider(model);
    await w.api("PATCH", "settings", { default_model: "local/scripted" });
    for (const [name, instructions] of Object.entries({ helper: "Fail.", lead: "Lead.", gone: "", zebra: "" })) {
      await w.api("POST", "agents", { name, instructions, model: "local/scripted", delegation: "team" });
    }
    for (const agent of ["lead", "gone", "hub", "zebra"]) await w.run(agent, `The task of ${agent}`);
    await w.api("DELETE", "agents/gone");

    // As a large team's server does: agents over several pages, and empty pages before a match.
    await page.route(/\/agents\?/, (route) =>
      route.continue({
        url: route
          .request()
          .url()
          .replace(/limit=\d+/, "limit=2"),
      }),
    );
    await page.route(/\/runs\?.*agent=zebra/, (route) => {
      const url = new URL(route.request().url());
      const searched = Number(url.searchParams.get("cursor"));
      url.searchParams.delete("cursor");
      if (searched === 10_000) return route.continue({ url: url.href });
      return route.fulfill({ json: { items: [], next_cursor: String(searched + 5000) } });
    });
    await w.signIn();
    await w.open("runs");
    assert.deepEqual(await page.locator("datalist option").allTextContents(), ["helper", "lead", "zebra", "hub"]);
    /** @param {string} task */
    const findsOnly = (task) =>
      page.waitForFunction(
        (task) => [...document.querySelectorAll("td.fill")].map((cell) => cell.textContent).join() === task,
        task,
      );
    for (const agent of ["hub", "gone", "zebra"]) {
      await w.field("Filter by agent").fill(agent);
      await page.keyboard.press("Enter");
      await findsOnly(`The task of ${agent}`);
    }
    await w.field("Filter by agent").fill("");
    await w.field("Filter by status").selectOption("failed");
    await findsOnly("A child's task");

    for (const back of [() => page.goBack(), () => page.locator(".crumb", { hasText: "Runs" }).click()]) {
      await page.getByRole("link", { name: "helper" }).click();
      await w.see("its parent run");
      await back();
      await findsOnly("A child's task");
      assert.equal(await w.field("Filter by status").inputValue(), "failed");
    }
  }),
);

test(
  "the queue is in order and live, a cancel moves no other row, and a chat waits its turn in it",
  inBrowser(async (w, t) => {
    /** @type {unknown[]} */
    const begun = [];
    await w.addProvider(
      await scriptedModel(t, ({ messages }) => (begun.push(messages.at(-1)?.content), { say: ["Done."] })),
    );
    await w.api("POST", "agents", { name: "a", model: "local/scripted" });
    await w.api("PATCH", "settings", { max_live_runs: 0 });
    const enqueue = (/** @type {string} */ input) => w.api("POST", "runs", { agent: "a", input, on_busy: "queue" });
    for (const input of ["One", "Two", "Three"]) await enqueue(input);
    await w.signIn();
    await w.open("queue");
    await w.see("limited to 0 runs at a time");
    const rows = async () => (await w.page.locator("td:is(.place, .fill)").allInnerTexts()).join(" ");
    assert.equal(await rows(), "1 One 2 Two 3 Three");

    const last = w.page.getByRole("button", { name: "Cancel a: Three" });
    const before = (await last.boundingBox())?.y ?? NaN;
    const fourth = await enqueue("Four");
    await w.page.getByRole("button", { name: "Cancel a: Two" }).press("Enter");
    await w.submit("Cancel run");
    await w.page.locator("td").getByText("cancelled").waitFor();
    assert.equal(await rows(), "1 One cancelled Two 2 Three 3 Four");
    assert.ok(Math.abs(((await last.boundingBox())?.y ?? NaN) - before) < 1);

    await w.api("PATCH", "settings", { max_live_runs: 1 });
    await w.api("GET", `runs/${fourth.id}?wait=25`);
    await w.page.getByRole("row", { name: /started.*Four/ }).waitFor();
    assert.deepEqual(begun, ["One", "Three", "Four"]);

    await w.api("PATCH", "settings", { max_live_runs: 0 });
    await w.open("chat");
    await w.field("Message").fill("Five");
    await w.press("Send");
    await w.page.locator(".turn", { hasText: "Five" }).getByText("Queued").waitFor();
    await w.api("PATCH", "settings", { max_live_runs: 1 });
    await w.see("Done.");
  }),
);
