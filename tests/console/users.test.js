// What a team defines for its end users, and their runs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { mcpServer, scriptedModel } from "./support/peers.js";
import { inBrowser } from "./support/world.js";

const operation = (/** @type {string} */ operationId) => ({ operationId, responses: { 200: { description: "OK" } } });
const openapi = {
  openapi: "3.0.3",
  info: { title: "Shop", version: "1" },
  servers: [{ url: "http://127.0.0.1:1" }],
  paths: { "/orders": { get: operation("list"), post: operation("create") } },
};

test(
  "an agent's APIs and memory are kept by a save, shown, and can be changed",
  inBrowser(async (w) => {
    for (const name of ["billing", "shop", "stock"]) await w.api("POST", "apis", { name, openapi });
    const apis = [
      { name: "shop", allow: ["*"], ask: ["create"] },
      { name: "billing", allow: ["list"] },
    ];
    const before = await w.api("POST", "agents", { name: "a", model: "p/m", memory: "user", apis });
    await w.signIn();
    await w.open("agents/a");
    const grant = (/** @type {string} */ name) => w.page.getByRole("group", { name, exact: true });
    assert.ok(await grant("shop").getByLabel("Ask first for create").isChecked());
    assert.ok(!(await grant("billing").getByLabel("Allow create").isChecked()));
    await w.press("Save");
    await w.see("Nothing changed.");

    await w.open("agents");
    await w.see("2 APIs");
    await w.open("agents/a");
    await w.field("Keeps notes").selectOption("agent");
    await grant("billing").getByLabel("Allow every tool").check();
    await grant("stock").getByLabel("stock").check();
    await grant("stock").getByLabel("Allow list").check();
    await w.press("Save");
    await w.see("Saved a as version 2.");
    const after = await w.api("GET", "agents/a");
    assert.deepEqual([after.memory, after.apis[0]], ["agent", before.apis[0]]);
    assert.deepEqual([after.apis[1].allow, after.apis[2].allow], [["*"], ["list"]]);
  }),
);

test(
  "the graph leads to an API's tools",
  inBrowser(async (w) => {
    await w.api("POST", "apis", { name: "shop", openapi, auth: "oauth", issuer: "http://127.0.0.1:1" });
    await w.signIn();
    await w.open("graph");
    w.expectError(/status of 404.*mcp-servers\/shop/);
    await w.page.getByRole("searchbox").fill("create");
    await w.page.keyboard.press("Enter");
    await w.page.getByRole("link", { name: /shop__create/ }).click();
    await w.see("OAuth: one sign-in for the team");
    await w.page.getByRole("button", { name: "Sign in" }).waitFor();
    await w.page.locator(".title").getByRole("link", { name: "APIs" }).waitFor();
  }),
);

test(
  "a server's authorization is kept by a save, and can be changed",
  inBrowser(async (w, t) => {
    const { url } = await mcpServer(t, {});
    const { origin } = new URL(url);
    await w.api("POST", "mcp-servers", {
      name: "s",
      url,
      auth: "oauth_user",
      token: "for-listing",
      user_header: "X-Customer",
      client_id: "oa",
      client_secret: "a-secret",
      scopes: ["orders:read", "orders:write"],
      issuer: origin,
      authorization_url: `${origin}/authorize`,
      token_url: `${origin}/token`,
      client_metadata_url: "https://agents.example.com/client.json",
    });
    const saved = async () => ({ ...(await w.api("GET", "mcp-servers/s")), updated_at: null, discovered_at: null });
    const before = await saved();
    await w.signIn();
    await w.open("servers/s");
    await w.see("OAuth: each user's own sign-in");
    await w.press("Edit");
    await w.submit("Save");
    assert.deepEqual(await saved(), before);

    await w.press("Edit");
    await w.field("Authorization").selectOption("caller");
    await w.submit("Save");
    const { auth, user_header, client_id, scopes, secrets_set } = await saved();
    assert.deepEqual(
      [auth, user_header, client_id, scopes, secrets_set],
      ["caller", "X-Customer", null, [], ["token"]],
    );
    assert.equal(await w.page.getByRole("button", { name: "Sign in" }).count(), 0);
  }),
);

test(
  "a trigger's user and the settings for end users are kept by a save",
  inBrowser(async (w) => {
    await w.api("POST", "triggers", { name: "in", agent: "hub", input: "Go.", user: "{{event.customer}}" });
    const end_users = { origins: ["https://app.example.com"], runs_per_hour: 5 };
    await w.api("PATCH", "settings", { end_users });
    await w.signIn();
    await w.open("triggers/in");
    await w.press("Edit");
    await w.field("Task template").fill("Go on.");
    await w.submit("Save");
    const { input, user } = await w.api("GET", "triggers/in");
    assert.deepEqual([input, user], ["Go on.", "{{event.customer}}"]);

    await w.open("settings");
    await w.field("Days that finished runs are kept").fill("7");
    await w.press("Save");
    await w.press("Save, and delete older runs");
    await w.see("Saved the settings.");
    const settings = await w.api("GET", "settings");
    assert.deepEqual([settings.retention_days, settings.end_users], [7, end_users]);
  }),
);

test(
  "a run shows its user and metadata as text, and what follows from it is the same user's",
  inBrowser(async (w, t) => {
    await w.addProvider(await scriptedModel(t, ({ step }) => ({ say: [`Answer ${step + 1}.`] })));
    await w.api("POST", "agents", { name: "a", model: "local/scripted" });
    await w.run("a", "Nobody's task.");
    const [user, plan] = ["ann/<b>&#", '<img src="x">'];
    const first = await w.api("POST", "runs", {
      agent: "a",
      input: "Her task.",
      thread: "t",
      user,
      metadata: { plan },
    });
    await w.signIn();
    await w.open(`runs/${first.id}`);
    await w.see(plan);
    await w.page.getByPlaceholder("Continue this thread").fill("More.");
    await w.press("Continue");
    await w.see("Answer 2.");
    await w.press("Run again");
    await w.submit("Start");
    await w.see("Answer 3.");
    await w.page.getByRole("link", { name: user }).click();
    await w.see("Her task.");
    assert.equal(await w.page.locator("tbody tr").count(), 3);
  }),
);
