// An agent's history: the difference between any two versions, and the way back to one.

import { diff } from "../../lib/diff.js";
import { h } from "../../lib/dom.js";
import { linkSwitcher } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { button, card, muted, tag, time, toastSaved } from "../../ui/parts.js";
import { definitionOf, outline } from "./definition.js";

const LISTED = 50;
const SIGNS = { same: " ", removed: "−", added: "+" };

/** @param {View} view @param {Agent} agent */
export default async function versions(view, agent) {
  const path = ["agents", agent.name, "versions"];
  const to = Number(view.query.get("to") ?? agent.version);
  const from = Number(view.query.get("from") ?? Math.max(1, to - 1));
  /** @type {[List<Agent>, Agent, Agent]} */
  const [recent, before, after] = await Promise.all([
    view.api.get(path, { limit: LISTED }),
    view.api.get([...path, String(from)]),
    view.api.get([...path, String(to)]),
  ]);

  /** @param {"from" | "to"} end @param {number} chosen */
  const picker = (end, chosen) => {
    const numbers = Array.from({ length: agent.version }, (_, back) => String(agent.version - back));
    return linkSwitcher(
      `Compare ${end}`,
      numbers.map((n) => [n, `Version ${n}`]),
      String(chosen),
      (now) => view.href(path, { from, to, [end]: now }),
    );
  };
  // Field by field, so that one field's lines never pair with another's.
  const [old, now] = [definitionOf(before), definitionOf(after)];
  /** @param {Record<string, unknown>} definition @param {string} key */
  const lines = (definition, key) => (key in definition ? outline(`${key}:`, definition[key]) : []);
  const changes = Object.keys({ ...now, ...old })
    .flatMap((key) => diff(lines(old, key), lines(now, key)))
    .map(({ change, text }) =>
      h(
        change === "added" ? "ins" : change === "removed" ? "del" : "div",
        {},
        h("span", "sign", SIGNS[change]),
        h("span", "grow", text),
      ),
    );

  const rollBack = () => {
    const action = async () => {
      const unchanged = await view.api.basedOn(["agents", agent.name], agent);
      const saved = await view.api.send("POST", ["agents", agent.name, "rollback"], { version: to }, unchanged);
      toastSaved(`Version ${to} is back, as version ${saved.version}.`, saved);
    };
    const done = () => (view.query.size ? view.go(path) : view.reload());
    formDialog(
      { title: `Roll back to version ${to}?`, submit: "Roll back", action, done, undo: view.reload },
      h("p", {}, "Its definition and grants are saved as a new version. No version is lost."),
    );
  };
  const history = recent.items.map(({ version, changed_by, updated_at }) =>
    h(
      "a",
      { href: view.href(path, { to: version }), "aria-current": version === to && "true" },
      h("span", "entry-head", h("strong", "grow", `Version ${version}`), version === agent.version && tag("current")),
      h("small", {}, `${changed_by}, `, time(updated_at)),
    ),
  );
  const back =
    view.can("editor") && to !== agent.version && button(`Roll back to version ${to}`, rollBack, { icon: "retry" });
  const compare = h("header", {}, h("div", "toolbar grow", picker("from", from), muted("to"), picker("to", to)), back);
  return h(
    "div",
    "split",
    h("section", "card", compare, h("div", "diff", changes)),
    card("History", null, h("nav", { class: "tree", "aria-label": "Versions" }, history)),
  );
}
