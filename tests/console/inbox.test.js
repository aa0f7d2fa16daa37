// The inbox, where nothing that acts may move under the pointer.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

/** @import { Locator } from "playwright-core" */

/**
 * Adds `payer`, which makes the calls that its task lists as JSON.
 * @param {import("./support/world.js").World} w @param {import("node:test").TestContext} t
 */
async function addPayer(w, t) {
  const bank = await mcpServer(t, { pay: { description: "", result: "paid" } });
  await w.addProvider(
    await scriptedModel(t, ({ step, messages }) =>
      step ? { say: ["Done."] } : { calls: JSON.parse(messages.at(-1)?.content ?? "") },
    ),
  );
  await w.api("POST", "mcp-servers", { name: "bank", url: bank.url });
  const mcp_servers = [{ name: "bank", ask: ["*"] }];
  await w.api("POST", "agents", { name: "payer", model: "local/scripted", ask_user: true, sleep: true, mcp_servers });
  return { bank, ask: (/** @type {[string, object][]} */ ...calls) => w.run("payer", JSON.stringify(calls)) };
}

/** Puts the pointer on a button once it takes clicks. @param {Locator} button */
async function aimAt(button) {
  await button.click({ trial: true });
  await button.hover();
  const box = await button.boundingBox();
  assert.ok(box);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2, box };
}

test(
  "a double click, a colleague's decision and a banner never put another call under the pointer",
  inBrowser(async (w, t) => {
    const { bank, ask } = await addPayer(w, t);
    const memo = Array.from({ length: 40 }, (_, line) => `line ${line}`);
    const runs = [];
    for (const to of ["first", "second", "third", "fourth"]) {
      runs.push(await ask(["bank__pay", { to, ...(["first", "second"].includes(to) && { memo }) }]));
    }
    await w.signIn();
    await w.open("inbox");
    const card = (/** @type {string} */ to) => w.page.locator(".approval", { hasText: `"${to}"` });
    const approve = (/** @type {string} */ to) => card(to).getByRole("button", { name: "Approve" });
    const heights = () => w.page.locator(".approval").evaluateAll((all) => all.map((card) => card.clientHeight));
    const before = await heights();

    const first = await aimAt(approve("first"));
    await w.page.mouse.click(first.x, first.y);
    await card("first").getByText("approved").waitFor();
    await w.page.mouse.down({ clickCount: 2 });
    await w.page.mouse.up({ clickCount: 2 });
    // Nor does the second half of a double click count when it does land on a button, as after a dialog.
    await aimAt(approve("fourth"));
    await w.page.mouse.down({ clickCount: 2 });
    await w.page.mouse.up({ clickCount: 2 });

    const third = await aimAt(approve("third"));
    const reason = "A long reason. ".repeat(40);
    await w.api("POST", `waits/${runs[1].pending_waits[0].id}`, { approve: true, arguments: { memo }, reason });
    await card("second").getByText("with other arguments").waitFor();
    assert.deepEqual(await heights(), before);
    const banner = () => document.querySelector(".banners")?.append(document.createElement("hr"), "A banner");
    await w.page.evaluate(banner);
    assert.ok(Math.abs(((await approve("third").boundingBox())?.y ?? 0) - third.box.y) <= 1);
    await w.page.mouse.click(third.x, third.y);
    await card("third").getByText("approved").waitFor();

    // A button that has moved while the pointer was elsewhere takes no click at first.
    await w.page.mouse.move(0, 0);
    await w.page.evaluate(() => scrollTo(0, 0));
    await approve("fourth").evaluate(async (button) => {
      document.querySelector(".banners")?.replaceChildren();
      await Promise.resolve();
      button.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true }));
      button.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
    });
    await w.see("so nothing was done");
    for (const { id } of runs.slice(0, 3)) await w.api("GET", `runs/${id}?wait=25`);
    assert.deepEqual(
      bank.calls.map((call) => Reflect.get(call.arguments, "to")),
      ["first", undefined, "third"],
    );
    await w.press("Clear ended");
    assert.deepEqual(await w.page.locator(".approval").count(), 1);
  }),
);

test(
  "the inbox has every kind of wait, past the hundredth, live, and keeps an answer that came too late",
  inBrowser(async (w, t) => {
    const { bank, ask } = await addPayer(w, t);
    const asking = await ask(["ask_user", { question: "Who?" }], ["sleep", { seconds: 86_400 }]);
    /** @type {[string, object][]} */
    const payments = Array.from({ length: 105 }, (_, index) => ["bank__pay", { invoice: `no-${index + 1}` }]);
    await ask(...payments);
    await w.signIn();
    await w.open("inbox");
    await w.page.getByRole("link", { name: "Inbox 98+" }).waitFor();
    await w.page.getByRole("group", { name: "Timer of payer" }).waitFor();
    for (const shown of [50, 100]) {
      await w.see(`The oldest ${shown} are shown, and more are waiting.`);
      await w.press("Show more");
    }
    await w.see("107 waiting");
    await w.press("Approve", w.page.locator(".approval", { hasText: "no-105" }));
    await w.see("106 waiting");

    await w.field("Filter by kind").selectOption("question");
    await w.see("1 waiting");
    await w.field("Your answer").pressSequentially("It was ");
    const { id } = asking.pending_waits.find((/** @type {{kind: string}} */ { kind }) => kind === "question");
    await w.api("POST", `waits/${id}`, { answer: "A colleague" });
    await ask(["ask_user", { question: "And then?" }]);
    await w.see("And then?");
    await w.see("A colleague");
    await w.page.keyboard.type("me");
    assert.equal(await w.page.getByLabel("Not sent").inputValue(), "It was me");
    assert.deepEqual(bank.calls, [{ name: "pay", arguments: { invoice: "no-105" } }]);
  }),
);

test(
  "on a short page, a delegate's work above a call does not move it from under the pointer",
  inBrowser(async (w, t) => {
    const go = gate();
    const bank = await mcpServer(t, { pay: { description: "", result: "paid" } });
    const model = await scriptedModel(t, ({ step, system }) => {
      if (!system.includes("Lead.")) return { say: [go.opened, "Line.\n\n".repeat(8)] };
      if (step) return { say: ["Led."] };
      return {
        calls: [
          ["delegate", { agent: "helper", task: "Help." }],
          ["bank__pay", {}],
        ],
      };
    });
    await w.addProvider(model);
    await w.api("POST", "mcp-servers", { name: "bank", url: bank.url });
    await w.api("POST", "agents", { name: "helper", model: "local/scripted" });
    const lead = { instructions: "Lead.", delegation: "team", mcp_servers: [{ name: "bank", ask: ["*"] }] };
    await w.api("POST", "agents", { name: "lead", model: "local/scripted", ...lead });
    await w.page.setViewportSize({ width: 1280, height: 1200 });
    await w.signIn();
    await w.open(`runs/${(await w.api("POST", "runs", { agent: "lead", input: "Go." })).id}`);
    await w.see("Open the run of helper");
    await w.page.getByLabel("Progress of delegates").getByText("helper").waitFor();
    const { x, y } = await aimAt(w.page.getByRole("button", { name: "Approve" }));
    go.open();
    await w.page.locator(".timeline .timeline .entry.good").waitFor();
    assert.ok(await w.page.evaluate(() => scrollY > 100));
    await w.page.mouse.click(x, y);
    await w.see("Led.");
    assert.equal(bank.calls.length, 1);
  }),
);
