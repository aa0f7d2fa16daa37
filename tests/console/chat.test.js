// A thread as one conversation.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PICTURE } from "./support/desk.js";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

test(
  "a chat has its pictures, live text, questions, approvals and files in place, by the keyboard alone",
  inBrowser(async (w, t) => {
    const { page } = w;
    const { keyboard } = page;
    /** @param {string} name */
    const tabTo = async (name, key = "Shift+Tab") => {
      const focused = () =>
        page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
      for (let presses = 0; (await focused()) !== name; presses++) {
        assert.ok(presses < 40, `${key} never reached ${name}`);
        await keyboard.press(key);
      }
    };
    const [written, looked] = [gate(), gate()];
    const shop = await mcpServer(t, {
      refund: { description: "", result: "refunded" },
      look: { description: "", result: looked.opened.then(() => "found") },
    });
    /** @type {import("./support/peers.js").Turn[]} */
    const script = [
      { think: "It is a picture.", say: ["It is **blue**", written.opened, "."] },
      { calls: [["ask_user", { question: "Which order?" }]] },
      { calls: [["shop__refund", { order: 7 }]] },
      { calls: [["delegate", { agent: "finder", task: "Find." }]] },
      { calls: [["bash", { command: "cp inputs/sky.png outputs/copy.png" }]] },
      { say: ["Refunded."] },
    ];
    let given = "";
    const model = await scriptedModel(t, ({ step, system, messages }) => {
      if (system.includes("Find things.")) return step ? { say: ["Found."] } : { calls: [["shop__look", {}]] };
      given = JSON.stringify(messages);
      return script[step];
    });
    await w.addProvider(model);
    const shared = { model: "local/scripted", mcp_servers: [{ name: "shop", ask: ["refund"] }] };
    await w.api("POST", "mcp-servers", { name: "shop", url: shop.url });
    await w.api("POST", "agents", { ...shared, name: "finder", instructions: "Find things." });
    await w.api("POST", "agents", { ...shared, name: "clerk", ask_user: true, workspace: true, delegation: "team" });
    w.expectError(/a request to blob:/);
    await w.signIn();
    await w.open("chat");

    const chooser = page.waitForEvent("filechooser");
    await tabTo("Attach files", "Tab");
    await keyboard.press("Enter");
    await (await chooser).setFiles({ name: "sky.png", mimeType: "image/png", buffer: PICTURE });
    await tabTo("Message");
    await keyboard.type("What is this?\n");
    await page.locator(".live-text strong", { hasText: "blue" }).waitFor();
    await page.locator(".live-text").getByText("It is a picture.").waitFor();
    written.open();
    await page.getByPlaceholder("Message clerk").waitFor();
    assert.ok(given.includes(PICTURE.toString("base64")));

    await keyboard.type("Refund it.\n");
    await page.getByPlaceholder("Answer the question").waitFor();
    await keyboard.type("Order 7\n");
    await page.getByRole("group", { name: "Approval of shop__refund" }).waitFor();
    await tabTo("Approve");
    await keyboard.press("Enter");
    await page.getByLabel("Progress of delegates").getByText("shop__look").waitFor();
    looked.open();
    await page.getByRole("img", { name: "copy.png" }).waitFor();
    assert.deepEqual(shop.calls[0], { name: "refund", arguments: { order: 7 } });

    await page.reload();
    await page.getByRole("navigation", { name: "Threads" }).getByText("What is this?").waitFor();
    await page.waitForFunction(() => [...document.images].filter((image) => image.naturalWidth === 160).length === 2);
    assert.deepEqual(await page.locator(".said > :is(.prose, .markdown)").allInnerTexts(), [
      "What is this?",
      "It is blue.",
      "Refund it.",
      "Which order?",
      "Order 7",
      "Refunded.",
    ]);
  }),
);

test(
  "a long thread is paged, follows others' turns, and recovers from a failure and a lost reply",
  inBrowser(async (w, t) => {
    let isBroken = false;
    const held = gate();
    const model = await scriptedModel(t, ({ messages }) => {
      const last = messages.at(-1)?.content;
      if (isBroken) return { status: 401, error: "bad key" };
      return { say: [`Re: ${last}`, ...(last === "Slowly" ? [held.opened] : [])] };
    });
    await w.addProvider(model);
    await w.api("POST", "agents", { name: "echo", model: "local/scripted" });
    /** @param {string} input */
    const say = async (input, user = "ann") =>
      w.api("GET", `runs/${(await w.api("POST", "runs", { agent: "echo", thread: "t", user, input })).id}?wait=25`);
    for (let turn = 1; turn <= 11; turn++) await say(`Turn ${turn}.`);
    await say("Not hers.", "bob");
    await w.signIn();
    await w.open("chat");
    await w.field("Filter by user").fill("ann");
    await w.page.keyboard.press("Enter");
    await w.page.getByText("for bob").waitFor({ state: "detached" });
    await w.page.getByRole("link", { name: "echo, for ann" }).click();
    await w.see("Re: Turn 11.");
    assert.equal(await w.page.getByText("Turn 1.").count(), 0);
    await w.press("Earlier messages");
    await w.see("Re: Turn 1.");

    isBroken = true;
    await say("From her app.");
    await w.see("Failed: key rejected.");
    isBroken = false;
    await w.press("Retry");
    await w.see("Re: From her app.");

    await w.page.getByPlaceholder("Message echo").fill("Slowly");
    w.expectError(/ERR_FAILED/);
    await w.page.route("**/runs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await w.press("Send");
    await w.see("The server did not answer");
    await w.press("Send");
    await w.see("Re: Slowly");
    await w.page.getByPlaceholder("Add to the task under way").fill("Faster");
    await w.press("Send");
    await w.page.locator(".said", { hasText: "Faster" }).getByText("pending").waitFor();
    await w.press("Stop");
    await w.submit("Cancel run");
    await w.see(/Cancelled by .*operator/);
    const { items } = await w.api("GET", "runs?user=ann");
    assert.deepEqual([items.length, items[0].input, items[0].unread_messages], [14, "Slowly", ["Faster"]]);
  }),
);
