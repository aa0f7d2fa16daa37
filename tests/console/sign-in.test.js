// Signing a team or a user in to a server that needs OAuth.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { OPERATOR } from "./support/oa.js";
import { oauthServer } from "./support/oauth.js";
import { scriptedModel } from "./support/peers.js";
import { inBrowser, TEAM } from "./support/world.js";

/** @import { TestContext } from "node:test" */
/** @import { World } from "./support/world.js" */

/** @param {World} w @param {TestContext} t */
async function visitedServer(w, t) {
  const server = await oauthServer(t);
  w.expectError(new RegExp(`^a request to ${server.origin}/authorize`));
  return server;
}

/** Starts a run for the user `ann` that waits for her sign-in. @param {World} w @param {TestContext} t */
async function waitingRun(w, t) {
  const server = await visitedServer(w, t);
  await w.addProvider(
    await scriptedModel(t, ({ step }) => (step ? { say: ["Done."] } : { calls: [["shop__orders", {}]] })),
  );
  await w.api("POST", "mcp-servers", { name: "shop", url: server.url, auth: "oauth_user", token: "for-listing" });
  await w.api("POST", "agents", { name: "helper", model: "local/scripted", mcp_servers: [{ name: "shop" }] });
  const { id } = await w.api("POST", "runs", { agent: "helper", input: "Go.", user: "ann" });
  const [wait] = (await w.api("GET", `runs/${id}?wait=25`)).pending_waits;
  return { server, id, wait };
}

/** Where the browser ends, once the OAuth server and the callback have each sent it on. @param {string} link */
async function landing(link) {
  const next = async (/** @type {string} */ url) =>
    new URL((await fetch(url, { redirect: "manual" })).headers.get("location") ?? "", url).href;
  return next(await next(link));
}

test(
  "an editor signs the team in from a server's page, and signs it out again",
  inBrowser(async (w, t) => {
    const server = await visitedServer(w, t);
    await w.signIn((await w.api("POST", "members", { name: "sam", role: "editor" })).token);
    await w.open("servers");
    await w.press("Add server");
    await w.field("Name").fill("shop");
    await w.field("URL").fill(server.url);
    await w.field("Authorization").selectOption("oauth");
    await w.submit("Add");
    await w.see("The server lists no tools.");

    server.refuses = true;
    await w.press("Sign in");
    await w.see("access_denied");
    await w.press("Go back");
    server.refuses = false;
    await w.press("Sign in");
    await w.see("Every agent that is granted its tools");
    assert.equal(w.page.url(), `${w.origin}/#/${TEAM}/sign-in`);
    assert.equal((await w.api("GET", "mcp-servers/shop")).tool_count, 0);
    await w.press(`Sign in the team ${TEAM}`);
    await w.see("Lists orders");

    await w.press("Sign the team out");
    await w.submit("Sign the team out");
    await w.see("The team is signed out of shop.");
    await w.open("sign-in");
    await w.see("No sign-in is under way");
  }),
);

test(
  "a user's sign-in is followed from the run's card, and the run goes on",
  inBrowser(async (w, t) => {
    const { server, id } = await waitingRun(w, t);
    await w.signIn((await w.api("POST", "members", { name: "sam", role: "runner" })).token);
    await w.open(`runs/${id}`);
    await w.press("Go to sign-in");
    const shots = process.env.OA_SCREENSHOTS;
    if (shots) await w.page.screenshot({ path: join(shots, "sign-in-wait.png") });
    await w.page.getByRole("link", { name: `Sign in at ${new URL(server.url).host}` }).click();
    await w.see("Complete this sign-in?");
    if (shots) await w.page.screenshot({ path: join(shots, "sign-in.png") });
    await w.page.evaluate(axe.source);
    assert.deepEqual(
      await w.page.evaluate("axe.run({preload: false}).then((found) => found.violations.map(({ id }) => id))"),
      [],
    );
    await w.press("Sign in the user ann");
    await w.see("Done.");
    assert.deepEqual(server.bearers, ["token-1"]);
  }),
);

test(
  "a code leaves the address, outlasts the token's form and a reload, and waits for a click that names the real user",
  inBrowser(async (w, t) => {
    const { server, id, wait } = await waitingRun(w, t);
    /** @type {string[]} */
    const posts = [];
    w.page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));
    const link = await landing(wait.url);
    assert.match(link, /#\/sign-in\?.*user=ann/);
    await w.page.goto(link.replace("user=ann", "user=you"));
    await w.field("Token").fill(OPERATOR);
    assert.equal(w.page.url(), `${w.origin}/#/${TEAM}/sign-in`);
    await w.press("Sign in");
    await w.see("Complete this sign-in?");
    await w.page.reload();
    await w.see("Complete this sign-in?");
    assert.deepEqual([posts, server.bearers], [[], []]);
    await w.press("Sign in the user ann");
    await w.see("Done.");
    assert.equal((await w.api("GET", `runs/${id}?wait=25`)).status, "succeeded");
    assert.equal(await w.page.evaluate(() => sessionStorage.getItem("oa.callback")), null);

    await w.page.goto(link);
    await w.see("The run no longer waits for it: answered.");
  }),
);

test(
  "a wrong code is refused in place, and a sign-in can be discarded and declined",
  inBrowser(async (w, t) => {
    const { server, wait } = await waitingRun(w, t);
    await w.signIn();
    await w.page.goto(`${w.origin}/#/sign-in?team=${TEAM}&wait=${wait.id}&code=wrong`);
    w.expectError(/status of 422/);
    await w.press("Sign in the user ann");
    await w.page.locator(".refusal .notice").waitFor();
    await w.press("Discard");
    await w.press("Decline");
    await w.see("Done.");
    assert.deepEqual([(await w.api("GET", `waits/${wait.id}`)).status, server.bearers], ["declined", []]);
  }),
);

test(
  "a sign-in link that is no web address is not offered",
  inBrowser(async (w, t) => {
    const { id } = await waitingRun(w, t);
    await w.signIn();
    await w.page.route(/\/events\?/, async (route) => {
      const text = await (await route.fetch()).text();
      await route.fulfill({ body: text.replaceAll('"url":"http:', '"url":"javascript:') });
    });
    await w.open(`runs/${id}`);
    await w.see("Its link is not a web address");
    assert.equal(await w.page.locator(".approval a").count(), 0);
    await w.page.unrouteAll({ behavior: "ignoreErrors" });
  }),
);

test(
  "a team may be named sign-in",
  inBrowser(async (w) => {
    await w.api("POST", "/teams", { name: "sign-in" });
    await w.signIn();
    await w.page.goto(`${w.origin}/#/sign-in`);
    await w.page.locator(".team").getByText("sign-in").waitFor();
    await w.see("No runs yet");
  }),
);

test(
  "the sign-ins page leads to a waiting run, and to a user who can be signed out",
  inBrowser(async (w, t) => {
    const { id, wait } = await waitingRun(w, t);
    await w.signIn();
    await w.open("sign-ins");
    await w.page.getByRole("listitem", { name: "shop" }).getByRole("button", { name: "Sign in" }).waitFor();
    await w.page
      .getByRole("row", { name: /helper shop/ })
      .getByRole("link")
      .click();
    await w.page.waitForURL(new RegExp(id));
    await w.page.goto(await landing(wait.url));
    await w.press("Sign in the user ann");
    await w.see("Done.");

    await w.open("sign-ins");
    await w.see("No run waits for a sign-in.");
    await w.field("Open a user by id").fill("ann");
    await w.page.keyboard.press("Enter");
    await w.press("Sign out of shop");
    assert.deepEqual((await w.api("GET", "users/ann")).sign_ins, ["shop"]);
    await w.submit("Sign out");
    assert.deepEqual((await w.api("GET", "users/ann")).sign_ins, []);
  }),
);
