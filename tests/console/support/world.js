// One `oa dev` and one browser page for a test, which fails on any error that the page reports.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { OPERATOR, startOa } from "./oa.js";

/** @import { TestContext } from "node:test" */

export const TEAM = "support";

const SOURCES = fileURLToPath(new URL("../../../shared/console/web/", import.meta.url));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/** @param {TestContext} t @param {{hasTeam?: boolean}} [options] */
async function world(t, { hasTeam = true } = {}) {
  const data = await mkdtemp(join(tmpdir(), "oa-console-"));
  let oa = await startOa(data, "127.0.0.1:0");
  const origin = `http://${oa.address}`;
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });
  if (process.env.OA_CONSOLE_LIVE) {
    await context.route(`${origin}/console/**`, (route) =>
      route.fulfill({ path: join(SOURCES, ...route.request().url().split("/").slice(5)) }),
    );
  }
  const page = await context.newPage();

  // Chromium reports policy violations and failed requests on its console.
  /** @type {string[]} */
  const errors = [];
  /** @type {RegExp[]} */
  const expected = [];
  context.on("weberror", (failure) => errors.push(failure.error().stack ?? failure.error().message));
  context.on(
    "console",
    (message) =>
      ["error", "warning"].includes(message.type()) && errors.push(`${message.text()} ${message.location().url}`),
  );
  context.on(
    "request",
    (request) => request.url().startsWith(`${origin}/`) || errors.push(`a request to ${request.url()}`),
  );
  t.after(async () => {
    await context.close();
    await oa.stop();
    await rm(data, { recursive: true });
  });

  /** @param {string} method @param {string} path Under the team, unless it starts with a slash. @param {object | string} [body] */
  async function api(method, path, body) {
    const headers = { authorization: `Bearer ${OPERATOR}`, "content-type": "application/json" };
    const url = new URL(path, `${origin}/teams/${TEAM}/`);
    const response = await fetch(url, {
      method,
      headers,
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }
  if (hasTeam) await api("POST", "/teams", { name: TEAM });

  const settled = () => page.locator("body > div:not([aria-busy]) h1").waitFor();
  const dialog = page.getByRole("dialog");
  /** @param {string} name @param {import("playwright-core").Locator | import("playwright-core").Page} [within] */
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  return {
    page,
    dialog,
    origin,
    api,
    press,
    settled,
    stop: () => oa.stop(),
    restart: async () => void (oa = await startOa(data, oa.address)),
    /** @param {RegExp} error */
    expectError: (error) => void expected.push(error),
    errors: () => errors.filter((error) => !expected.some((pattern) => pattern.test(error))),
    /** @param {string} label */
    field: (label) => page.getByLabel(label, { exact: true }),
    /** @param {string | RegExp} text */
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    /** Presses a dialog's button, and waits for the dialog to go. @param {string} name */
    async submit(name) {
      const open = await dialog.last().elementHandle();
      await press(name, dialog.last());
      await page.waitForFunction((node) => !node?.isConnected || node.querySelector(".refusal")?.textContent, open);
      assert.equal(await open?.evaluate((node) => node.querySelector(".refusal")?.textContent), "");
    },
    async signIn(token = OPERATOR) {
      await page.goto(origin);
      await page.getByLabel("Token").fill(token);
      await press("Sign in");
      await page.getByLabel("Token", { exact: true }).waitFor({ state: "detached" });
    },
    /** Answers the browser's own question, which `cause` must bring up. @param {boolean} agrees @param {() => Promise<unknown>} cause */
    async answer(agrees, cause) {
      const asked = page.waitForEvent("dialog").then((question) => (agrees ? question.accept() : question.dismiss()));
      await Promise.all([asked, cause()]);
    },
    /** Presses Tab until `control` has the keyboard. @param {import("playwright-core").Locator} control */
    async tabTo(control) {
      await control.waitFor();
      for (let presses = 0; !(await control.evaluate((node) => node === document.activeElement)); presses++) {
        assert.ok(presses < 120, `Tab never reached ${control}`);
        await page.keyboard.press("Tab");
      }
    },
    /** Opens one of the team's pages. @param {string} path */
    async open(path) {
      await page.goto(`${origin}/#/${TEAM}/${path}`);
      await page.evaluate(() => new Promise(requestAnimationFrame));
      await settled();
    },
    /** Adds the provider `local`, with the priced model `scripted`. @param {string} baseUrl */
    async addProvider(baseUrl) {
      await api("POST", "providers", { name: "local", kind: "openai-compatible", settings: { baseUrl } });
      await api("POST", "providers/local/models", { id: "scripted", prices: { input: 3, output: 15 } });
    },
    /** @param {string} name @param {string} description @param {string} body */
    async addSkill(name, description, body) {
      const text = `---\nname: ${name}\ndescription: ${JSON.stringify(description)}\n---\n\n${body}\n`;
      const sha256 = createHash("sha256").update(text).digest("hex");
      await api("PUT", `files/${sha256}`, text);
      await api("POST", "skills", { files: { "SKILL.md": sha256 } });
    },
    /** Gives the run once it has ended or needs a person. @param {string} agent @param {string} input */
    async run(agent, input) {
      return api("GET", `runs/${(await api("POST", "runs", { agent, input })).id}?wait=25`);
    },
  };
}

/** @typedef {Awaited<ReturnType<typeof world>>} World */

/** @param {(w: World, t: TestContext) => Promise<void>} body @param {{hasTeam?: boolean}} [options] */
export const inBrowser = (body, options) => async (/** @type {TestContext} */ t) => {
  const w = await world(t, options);
  try {
    await body(w, t);
  } catch (error) {
    t.diagnostic([...w.errors(), await w.page.locator("body").innerText()].join("\n"));
    throw error;
  }
  assert.deepEqual(w.errors(), []);
};
