// docs/examples/chat, served from an origin of its own, with an end user's token.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { gate, mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser, TEAM } from "./support/world.js";

/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */
/** @import { World } from "./support/world.js" */

const PAGE = await readFile(new URL("../../docs/examples/chat/index.html", import.meta.url));
const MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>';

/** @param {World} w @param {TestContext} t @param {Parameters<typeof scriptedModel>[1]} script */
async function site(w, t, script, agent = {}) {
  const server = createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end(PAGE));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`;
  w.expectError(new RegExp(`^a request to ${origin}/(#|$)`));
  await w.addProvider(await scriptedModel(t, script));
  await w.api("POST", "agents", { name: "desk", model: "local/scripted", ask_user: true, ...agent });
  await w.api("PATCH", "settings", { end_users: { origins: [origin] } });
  const { token } = await w.api("POST", "users/customer/tokens", { agents: ["desk"] });
  const given = { server: w.origin, team: TEAM, agent: "desk", token };
  return {
    origin,
    token,
    open: (changes = {}) => w.page.goto(`${origin}/#${new URLSearchParams({ ...given, ...changes })}`),
    lines: () => w.page.getByRole("log").locator("p").allTextContents(),
    /** @param {string} text */
    async say(text) {
      await w.field("Message").fill(text);
      await w.press("Send");
    },
  };
}

test(
  "a reply is shown as it is written, as text, and the thread is the user's",
  inBrowser(async (w, t) => {
    const held = gate();
    /** @type {(string | null)[]} */
    let heard = [];
    const chat = await site(w, t, ({ step, messages }) => {
      heard = messages.slice(1).map(({ content }) => content);
      return { think: "A private thought.", say: step ? ["Goodbye."] : ["Here:", held.opened, MARKUP] };
    });
    await chat.open();
    await chat.say(MARKUP);
    await w.see("Here:");
    assert.deepEqual(await chat.lines(), [MARKUP, "Here:"]);
    held.open();
    await chat.say("Thanks");
    await w.see("Goodbye.");
    assert.deepEqual(heard, [MARKUP, `Here:${MARKUP}`, "Thanks"]);
    assert.deepEqual(await chat.lines(), [...heard, "Goodbye."]);
    assert.equal(await w.page.locator("img, b").count(), 0);
    assert.equal(w.page.url(), `${chat.origin}/`);
    assert.equal((await w.api("GET", "threads?user=customer")).items.length, 1);
  }),
);

test(
  "questions are answered by a choice or in words, and an approval is waited for",
  inBrowser(async (w, t) => {
    const shop = await mcpServer(t, { order: { description: "Places an order.", result: "placed" } });
    await w.api("POST", "mcp-servers", { name: "shop", url: shop.url });
    /** @type {[string, object][]} */
    const calls = [
      ["ask_user", { question: "Which colour?", choices: ["red", MARKUP] }],
      ["ask_user", { question: "How many?" }],
      ["shop__order", {}],
    ];
    const chat = await site(
      w,
      t,
      ({ step, messages }) => {
        const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
        return calls[step] ? { calls: [calls[step]] } : { say: [`Done: ${results.join(", ")}`] };
      },
      { mcp_servers: [{ name: "shop", ask: ["order"] }] },
    );
    await w.page.goto(chat.origin);
    for (const [label, value] of Object.entries({ Server: w.origin, Team: TEAM, Agent: "desk", Token: chat.token })) {
      await w.field(label).fill(value);
    }
    await w.press("Start");
    await chat.say("A hat, please");
    await w.press(MARKUP);
    await w.see("How many?");
    await chat.say("two");
    await w.see("waiting for the approval");
    assert.deepEqual(shop.calls, []);
    const [approval] = (await w.api("GET", "approvals")).items;
    await w.api("POST", `approvals/${approval.id}`, { approve: true });
    await w.press("Check again");
    await w.see(`Done: ${MARKUP}, two, placed`);
    assert.equal((await w.api("GET", "runs")).items.length, 1);
  }),
);

test(
  "a bad token can be replaced, and a reply that was cut is followed again without a second run",
  inBrowser(async (w, t) => {
    const held = gate();
    const chat = await site(w, t, () => ({ say: ["One,", held.opened, " two."] }));
    w.expectError(/status of 401|net::ERR_/);
    await chat.open({ token: "expired" });
    await chat.say("Count");
    await w.see("the token is not known");
    await w.field("Token").fill(chat.token);
    await w.press("Start");
    await w.press("Try again");
    await w.see("One,");
    await w.stop();
    held.open();
    await w.restart();
    await w.press("Try again");
    await w.see("One, two.");
    assert.deepEqual(await chat.lines(), ["Count", "One, two."]);
    assert.equal((await w.api("GET", "runs")).items.length, 1);
  }),
);
