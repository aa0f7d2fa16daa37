// The audit log: who changed or erased what.

import { h } from "../lib/dom.js";
import { sha256Of } from "../lib/hash.js";
import { filterBar } from "../ui/fields.js";
import { paged } from "../ui/paged.js";
import { badge, card, clipped, empty, link, muted, page, table } from "../ui/parts.js";

const DAY = 86_400_000;
const PERIODS = Object.entries({ 1: "Last 24 hours", 7: "Last 7 days", 30: "Last 30 days" });
const TONES = { create: "good", update: "plain", delete: "bad", erase: "bad" };
const moment = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** Each kind's name, and the section in which each one has a page. @type {Record<AuditEntry["kind"], [string, string?]>} */
const KINDS = {
  agent: ["Agent", "agents"],
  api: ["API", "apis"],
  mcp_server: ["MCP server", "servers"],
  skill: ["Skill", "skills"],
  trigger: ["Trigger", "triggers"],
  notification: ["Notification"],
  provider: ["Provider"],
  plugin: ["Plugin"],
  member: ["Member"],
  settings: ["Settings"],
  run: ["Run"],
  thread: ["Thread"],
  user: ["User"],
};

/** @param {View} view */
export default async function auditPage(view) {
  const { kind, name, by, days } = Object.fromEntries(view.query);
  const since = Number(days) > 0 ? new Date(Date.now() - Number(days) * DAY).toISOString() : undefined;
  // The log has only the hash of a user's id.
  const isUserId = kind === "user" && name && !/^[0-9a-f]{64}$/.test(name);
  const query = { kind, name: isUserId ? await sha256Of(new Blob([name])) : name, by, since };

  /** @param {AuditEntry} entry */
  const subject = ({ action, kind, name, changed, by, at }) => {
    const [noun, section] = KINDS[kind];
    return [
      h(
        "span",
        "clip",
        muted(`${noun} `),
        section && action !== "delete" ? link(view.href([section, name]), name) : name,
      ),
      changed.length > 0 && h("small", "wrap", `Changed ${changed.join(", ")}`),
      h("small", "narrow wrap", `${by}, ${moment.format(new Date(at))}`),
    ];
  };
  /** @type {Column<AuditEntry>[]} */
  const columns = [
    { title: "Action", cell: ({ action }) => badge(action, TONES[action]) },
    { title: "What", class: "fill", cell: subject },
    { title: "By", class: "minor", cell: ({ by }) => clipped(by) },
    {
      title: "When",
      class: "minor number",
      cell: ({ at }) => h("time", { datetime: at }, moment.format(new Date(at))),
    },
  ];
  const none = [kind, name, by, days].some(Boolean)
    ? empty("search", "No entries match", "Names are matched whole.", link(view.here({}), "Show all entries"))
    : empty(
        "audit",
        "Nothing has changed yet",
        "Each change appears here.",
        link(view.href(["agents"]), "Open Agents"),
      );
  const list = await paged(view, ["audit"], {
    query,
    draw: (/** @type {AuditEntry[]} */ entries) => card(null, null, table(columns, entries)),
    none,
  });

  const kinds = Object.entries(KINDS).map(([key, [noun]]) => /** @type {[string, string]} */ ([key, noun]));
  return page(
    { title: "Audit log", about: "Every change and erasure, with the names of the fields and never their values." },
    filterBar(view, [
      ["name", "Name or id"],
      ["by", "By member"],
      ["kind", "Filter by kind", [["", "Any kind"], ...kinds]],
      ["days", "Period", [["", "Any time"], ...PERIODS]],
    ]),
    list,
  );
}
