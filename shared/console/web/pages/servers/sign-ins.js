// The servers and APIs that need a sign-in, and the runs that wait for one.

import { h } from "../../lib/dom.js";
import { paged } from "../../ui/paged.js";
import { card, clipped, empty, link, rowLink, table, time } from "../../ui/parts.js";
import { userFinder } from "../users.js";
import { loginButtons, signsIn } from "./auth.js";
import { hrefOf, pathOf, tabbedPage } from "./list.js";

/** @param {View} view */
export default async function signIns(view) {
  /** @type {(Server | HttpApi)[][]} */
  const lists = await Promise.all([view.api.all(["mcp-servers"]), view.api.all(["apis"])]);
  const sources = lists.flat().filter(({ auth }) => signsIn(auth));
  if (!sources.length) {
    const next = "A server or API whose authorization is OAuth appears here, for the team or each user to sign in to.";
    const open = link(view.href(["servers"]), "Open MCP servers");
    return tabbedPage(view, "sign-ins", null, empty("member", "Nothing needs a sign-in", next, open));
  }
  /** @param {Server | HttpApi} source */
  const row = (source) => {
    const who =
      source.auth === "oauth"
        ? "One sign-in for the team, which every run acts as."
        : "Each user signs in for their own runs. The team's sign-in only lists the tools.";
    return h(
      "li",
      { "aria-label": source.name },
      h("div", "grow", h("div", {}, link(hrefOf(view, source), h("strong", {}, source.name))), h("small", {}, who)),
      view.can("editor") && h("div", "actions", loginButtons(view, pathOf(source), source)),
    );
  };
  /** @type {Column<Wait>[]} */
  const columns = [
    { title: "Run of", cell: (wait) => rowLink(view.href(["runs", wait.root_run]), wait.agent) },
    { title: "Sign-in to", class: "fill", cell: (wait) => clipped(wait.server ?? "") },
    { title: "Expires", class: "minor number", cell: (wait) => time(wait.expires_at) },
  ];
  const waiting = await paged(view, ["waits"], {
    query: { kind: "sign_in" },
    draw: (/** @type {Wait[]} */ waits) => table(columns, waits),
    none: h("p", "pad muted", "No run waits for a sign-in."),
    every: 10_000,
  });
  const about = h("p", "muted", "A user's page lists what they are signed in to, and signs them out.");
  return tabbedPage(
    view,
    "sign-ins",
    null,
    card("Servers and APIs", null, h("ul", "items", sources.map(row))),
    card("Waiting for a user", null, waiting),
    card("A user's sign-ins", null, h("div", "pad stack", about, h("div", "toolbar", userFinder(view)))),
  );
}
