// What surrounds a team's pages: the navigation, and the banners for providers that are failing.

import { address } from "./lib/address.js";
import { Api } from "./lib/api.js";
import { h, refill } from "./lib/dom.js";
import { words } from "./lib/format.js";
import { poll } from "./lib/poll.js";
import { toggleTheme } from "./lib/session.js";
import { SECTIONS } from "./sections.js";
import { icon } from "./ui/icons.js";
import { button, link, notice } from "./ui/parts.js";

const REFRESH_MILLISECONDS = 15_000;

export const logo = () => h("img", { class: "logo", src: new URL("logo.svg", import.meta.url).href, alt: "" });

/**
 * @param {string} token @param {Identity} me @param {string} team @param {() => void} signOut
 * @param {(now: Identity) => void} onIdentity Told who the member is, each time that is read again.
 */
export function makeShell(token, me, team, signOut, onIdentity) {
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const api = new Api(token, ["teams", team], signal);
  const [outlet, alerts, waiting] = [h("div"), h("div", { role: "status" }), h("span", "count")];
  const offline = h("div", { role: "status" });
  addEventListener(
    "offline-reads",
    () => refill(offline, notice("warn", "The server is not answering. Trying again…")),
    { signal },
  );
  addEventListener("online-reads", () => refill(offline), { signal });

  const links = SECTIONS.map((section) => ({
    ...section,
    node: link(address([team, section.path]), icon(section.icon), section.title, section.path === "inbox" && waiting),
  }));
  const groups = [...Map.groupBy(links, ({ group }) => group)].map(([group, members]) => [
    h("span", "nav-group", group),
    members.map(({ node }) => node),
  ]);
  // Only a narrow window shows this button, and hides the sections behind it.
  /** @type {HTMLElement} */
  const menu = button("Menu", () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true")), {
    kind: "menu",
    icon: "menu",
  });
  menu.ariaExpanded = "false";
  const name = [logo(), h("strong", "clip grow", team)];
  const role = h("small", {}, me.role ?? `oa ${me.version}`);
  const sidebar = h(
    "header",
    "sidebar",
    me.operator
      ? h("a", { class: "team", href: address(["-"]), title: "Switch team" }, name, icon("switch"))
      : h("div", "team", name),
    h("nav", { "aria-label": "Sections", onclick: () => void (menu.ariaExpanded = "false") }, groups),
    h(
      "div",
      "account",
      h("div", "grow who", h("span", "clip", me.name), role),
      button("", toggleTheme, { kind: "quiet", icon: "theme", name: "Switch between light and dark" }),
      button("", signOut, { kind: "quiet", icon: "leave", name: "Sign out" }),
      menu,
    ),
  );

  /** @param {Schemas["ProviderAlert"]} alert */
  const banner = ({ provider, kind, message }) =>
    notice(
      "bad",
      h("strong", {}, `${provider} is failing: ${words(kind)}. `),
      message.replace(`provider \`${provider}\`: `, ""),
      " · This stays until one of its calls succeeds. ",
      link(address([team, "providers"]), "Fix and test it"),
    );
  const refresh = poll(signal, async () => {
    const [failing, waits] = await Promise.all([api.all(["alerts"]), api.page(["waits"], {}, 99)]);
    refill(alerts, failing.map(banner));
    // A timer needs nobody, but what lies past this page may.
    const asking = waits.items.filter(({ kind }) => kind !== "timer").length;
    refill(waiting, `${asking || ""}${waits.next_cursor ? "+" : ""}`);
    if (!me.operator) {
      /** @type {Identity} */
      const now = await new Api(token, [], signal).get(["whoami"]);
      role.textContent = now.role;
      onIdentity(now);
    }
    return REFRESH_MILLISECONDS;
  });
  addEventListener("roles-changed", refresh, { signal });

  const skip = button("Skip to content", () => outlet.querySelector("h1")?.focus(), { kind: "skip" });
  return {
    team,
    token,
    outlet,
    refresh,
    node: h("div", "shell", skip, sidebar, h("main", {}, h("div", "banners", offline, alerts), outlet)),
    close: () => lifetime.abort(),
    /** @param {string} current */
    mark(current) {
      for (const { path, node } of links) node.ariaCurrent = path === current ? "page" : null;
    },
  };
}
