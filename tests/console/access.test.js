// Signing in, roles, and the keyboard.

import assert from "node:assert/strict";
import { test } from "node:test";
import { OPERATOR } from "./support/oa.js";
import { inBrowser, TEAM } from "./support/world.js";

test(
  "a token signs in for one tab, survives its own rotation, and signs out when it is revoked",
  inBrowser(async (w) => {
    w.expectError(/status of 401/);
    const { token } = await w.api("POST", "members", { name: "lead", role: "admin" });
    await w.page.goto(`${w.origin}/#/${TEAM}/members`);
    await w.field("Token").fill("oa_wrong");
    await w.press("Sign in");
    await w.page.getByRole("alert").getByText("not known").waitFor();
    await w.field("Token").fill(` ${token} `);
    await w.press("Sign in");

    await w.press("Rotate the token of lead");
    await w.submit("Rotate");
    const rotated = await w.dialog.locator("code").innerText();
    assert.notEqual(rotated, token);
    await w.page.reload();
    await w.see("Add member");
    const stored = () => w.page.evaluate(() => [sessionStorage.getItem("oa.token"), localStorage.getItem("oa.token")]);
    assert.deepEqual(await stored(), [rotated, null]);

    await w.api("DELETE", "members/lead");
    await w.page.reload();
    await w.see("Sign in to oa");
    assert.deepEqual(await stored(), [null, null]);
  }),
);

test(
  "a token that is revoked under an edit is asked for again in place, and the page goes on",
  inBrowser(async (w) => {
    w.expectError(/status of 401/);
    const { token } = await w.api("POST", "members", { name: "lead", role: "admin" });
    const another = await w.api("POST", "members", { name: "another", role: "admin" });
    await w.api("POST", "agents", { name: "a", model: "p/m" });
    await w.page.goto(`${w.origin}/#/${TEAM}/agents/a`);
    await w.field("Token").fill(token);
    await w.field("Stay signed in on this browser").check();
    await w.press("Sign in");
    await w.field("Instructions").fill("Typed before");
    const idle = await w.page.context().newPage();
    const rotated = await w.api("POST", "members/lead/rotate");
    await idle.goto(w.origin);
    await idle.getByText("Sign in to oa").waitFor();
    await w.page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    await w.see("Your token is no longer accepted.");
    await w.page.keyboard.type(" the revocation.");

    await w.press("Save");
    await w.press("Sign in again", w.page.locator("form"));
    for (const [given, refusal] of [
      [token, "not known"],
      [another.token, "That token is not lead's"],
    ]) {
      await w.field("Token").fill(given);
      await w.press("Sign in", w.dialog);
      await w.dialog.getByText(refusal).waitFor();
    }
    await w.field("Token").fill(rotated.token);
    await w.submit("Sign in");
    assert.equal(await w.page.getByText("no longer accepted").count(), 0);
    await w.api("PUT", "members/lead", { name: "lead", role: "editor" });
    await w.page.evaluate(() => dispatchEvent(new Event("roles-changed")));
    await w.see("Your role is now editor.");
    await w.press("Save");
    await w.see("Saved a as version 2.");
    assert.equal((await w.api("GET", "agents/a")).instructions, "Typed before the revocation.");
    await idle.reload();
    await idle.getByRole("heading", { name: "Runs", exact: true }).waitFor();
  }),
);

test(
  "every tab follows a rotated token and a changed role, and keeps what is being typed",
  inBrowser(async (w) => {
    w.expectError(/status of 401/);
    const { token } = await w.api("POST", "members", { name: "lead", role: "admin" });
    await w.api("POST", "agents", { name: "a", model: "p/m" });
    await w.signIn(token);
    await w.open("members");
    const other = await w.page.context().newPage();
    await other.goto(`${w.origin}/#/${TEAM}/agents/a`);
    await other.getByLabel("Token").fill(token);
    await w.press("Sign in", other);
    await other.getByLabel("Instructions").fill("Typed before the rotation.");

    // The other tab is refused while the new token is still on its way to this one.
    await w.page.route("**/rotate", async (route) => {
      const response = await route.fetch();
      await Promise.all([other.waitForResponse((reply) => reply.status() === 401), w.press("Save", other)]);
      await route.fulfill({ response });
    });
    await w.press("Rotate the token of lead");
    await w.submit("Rotate");
    await other.getByText("Saved a as version 2.").waitFor();
    assert.equal((await w.api("GET", "agents/a")).instructions, "Typed before the rotation.");
    await w.press("Close");
    await other.reload();
    await other.getByLabel("Instructions").fill("Typed before the new role.");

    await w.press("Edit lead");
    await w.field("Role").selectOption("viewer");
    await w.submit("Save");
    await w.page.getByRole("button", { name: "Add member" }).waitFor({ state: "detached" });
    await other.getByText("Your role is now viewer.").waitFor();
    assert.equal(await other.getByLabel("Instructions").inputValue(), "Typed before the new role.");

    await w.api("PUT", "members/lead", { name: "lead", role: "editor" });
    await w.open("skills");
    await w.see("Add skill");
    assert.equal(await w.page.locator(".who small").innerText(), "editor");
  }),
);

test(
  "a viewer is offered nothing that writes",
  inBrowser(async (w) => {
    await w.api("POST", "providers", { name: "p", kind: "anthropic", settings: { apiKey: "a-key" } });
    await w.api("POST", "agents", { name: "a", model: "p/m" });
    await w.signIn((await w.api("POST", "members", { name: "guest", role: "viewer" })).token);
    for (const path of [
      "runs",
      "agents",
      "agents/a",
      "servers",
      "skills",
      "triggers",
      "providers",
      "notifications",
      "members",
      "settings",
      "apis",
      "sign-ins",
    ]) {
      await w.open(path);
      const offered = await w.page.locator("main :is(button, input, select, textarea):enabled").allTextContents();
      assert.deepEqual(offered, [], path);
    }
    await w.api("POST", "memories", { user: "ann", text: "A note." });
    for (const path of ["memories", "users/ann"]) {
      await w.open(path);
      await w.see("A note.");
      assert.deepEqual(await w.page.locator("main button").allTextContents(), [], path);
    }
  }),
);

test(
  "the keyboard alone signs in, reaches a page and fills in a dialog",
  inBrowser(async (w) => {
    const { keyboard } = w.page;
    const focused = () => w.page.evaluate(() => document.activeElement?.textContent);
    const tabTo = (/** @type {string} */ text) => w.tabTo(w.page.locator("a, button").getByText(text, { exact: true }));
    await w.page.goto(w.origin);
    await w.settled();
    await keyboard.type(`${OPERATOR}\n`);
    await w.see("Choose a team");
    await tabTo(TEAM);
    await keyboard.press("Enter");
    await w.see("No runs yet");
    await tabTo("Members");
    await keyboard.press("Enter");
    await w.see("No members yet");
    assert.equal(await focused(), "Members");

    await tabTo("Add member");
    await keyboard.press("Enter");
    await keyboard.press("Escape");
    assert.equal(await focused(), "Add member");
    await keyboard.press("Enter");
    await keyboard.type("ci");
    await keyboard.press("Tab");
    await keyboard.press("ArrowDown");
    await keyboard.press("Control+Enter");
    await w.see("The token of ci");
    assert.equal((await w.api("GET", "members/ci")).role, "runner");
  }),
);

test(
  "an address that names nothing says so",
  inBrowser(async (w) => {
    w.expectError(/status of 404/);
    await w.signIn();
    for (const path of ["nowhere", "agents/absent", "agents/..", "runs/%E0", "servers/a%2F..%2F..%2Fmembers"]) {
      await w.open(path);
      assert.equal(await w.page.locator("h1").innerText(), "Not found", path);
    }
  }),
);

test(
  "on a phone the menu leads to every section, and a team is deleted only by its name",
  inBrowser(async (w) => {
    await w.page.setViewportSize({ width: 375, height: 700 });
    await w.signIn();
    await w.open("runs");
    const sections = w.page.getByRole("navigation", { name: "Sections" }).getByRole("link");
    await w.press("Menu");
    assert.equal(await sections.count(), await w.page.locator(".sidebar nav a").count());
    await sections.getByText("Settings").click();
    await w.press("Delete this team");
    assert.equal(await sections.count(), 0);

    await w.field("Type the team's name to confirm").fill("another");
    await w.press("Delete team");
    await w.see(`The team's name is ${TEAM}.`);
    await w.field("Type the team's name to confirm").fill(TEAM);
    await w.submit("Delete team");
    await w.see("Create your first team");
  }),
);
