// Triggers, and the events that reached them.

import { h } from "../lib/dom.js";
import { once } from "../lib/once.js";
import { editDialog } from "../ui/editing.js";
import { across, checkField, jsonField, nameField, secretField, selectField, textField } from "../ui/fields.js";
import { confirmDelete, formDialog } from "../ui/forms.js";
import { paged } from "../ui/paged.js";
import {
  addButton,
  badge,
  button,
  card,
  clipped,
  code,
  copyable,
  empty,
  facts,
  filtered,
  jsonBlock,
  link,
} from "../ui/parts.js";
import { muted, page, rowLink, table, tag, time, toast } from "../ui/parts.js";

const REFRESH_MILLISECONDS = 5000;

const hasWebhook = (/** @type {Trigger | undefined} */ trigger) =>
  trigger?.secrets_set.includes("webhook_secret") ?? false;
const state = (/** @type {Trigger} */ trigger) => badge(trigger.enabled ? "enabled" : "disabled");
const filterOf = (/** @type {Trigger | undefined} */ trigger) =>
  Object.keys(trigger?.when ?? {}).length ? trigger?.when : undefined;

/** @param {View} view */
export default async function triggers(view) {
  if (view.path.length) return triggerPage(view, view.path[0]);
  /** @type {Trigger[]} */
  const all = await view.api.all(["triggers"]);
  const add = view.can("editor") && addButton("Add trigger", () => edit(view));
  const next = "An editor adds one to start an agent on a schedule, a signed webhook or an EventBridge event.";
  if (!all.length) return page({ title: "Triggers" }, empty("trigger", "No triggers yet", next, add));
  /** @type {Column<Trigger>[]} */
  const columns = [
    { title: "Name", cell: (trigger) => rowLink(view.href(["triggers", trigger.name]), trigger.name) },
    { title: "Agent", class: "fill", cell: (trigger) => clipped(trigger.agent) },
    {
      title: "Fires on",
      class: "minor",
      cell: (trigger) => [
        trigger.cron && tag(`${trigger.cron} ${trigger.time_zone}`),
        hasWebhook(trigger) && tag("webhook"),
      ],
    },
    { title: "Next", class: "minor", cell: (trigger) => trigger.next_at && time(trigger.next_at) },
    { title: "State", cell: state },
  ];
  return page(
    { title: "Triggers", actions: add },
    card(
      null,
      null,
      filtered("triggers", all, (rows) => table(columns, rows)),
    ),
  );
}

/** @param {View} view @param {string} name */
async function triggerPage(view, name) {
  const path = ["triggers", name];
  /** @type {Trigger} */
  const trigger = await view.api.get(path);
  // One for the page, so that a dialog that is opened again after a lost reply still fires once.
  const send = once(view.api);
  /** @type {Column<Delivery>[]} */
  const columns = [
    { title: "Outcome", cell: ({ outcome }) => badge(outcome) },
    { title: "Source", class: "minor", cell: ({ source }) => source },
    {
      title: "Detail",
      class: "fill wrap",
      cell: ({ run, detail }) => [run && link(view.href(["runs", run]), "Open run"), " ", muted(detail)],
    },
    { title: "When", class: "number", cell: ({ at }) => time(at) },
  ];
  const history = await paged(view, [...path, "deliveries"], {
    draw: (/** @type {Delivery[]} */ deliveries) => table(columns, deliveries),
    none: h("p", "pad muted", "Nothing has reached it yet. Fire it by hand to try it."),
    every: REFRESH_MILLISECONDS,
  });
  const details = facts([
    ["Agent", trigger.agent === "hub" ? "hub" : link(view.href(["agents", trigger.agent]), trigger.agent)],
    ["Schedule", trigger.cron && [h("code", {}, trigger.cron), ` ${trigger.time_zone}`]],
    ["Next", trigger.next_at && time(trigger.next_at)],
    ["Overlap", trigger.cron && trigger.overlap],
    ["Thread", trigger.thread],
    ["User", trigger.user],
    ["Runs", link(view.href(["runs"], { trigger: trigger.name }), "Those that it started")],
  ]);
  const actions = [
    view.can("editor") && [
      button("Delete", () =>
        confirmDelete(view, path, "Its deliveries go with it. Its runs stay.", () => view.go(["triggers"])),
      ),
      button("Edit", () => edit(view, trigger)),
    ],
    view.can("runner") && button("Fire", () => fire(view, trigger, send), { icon: "trigger" }),
  ];
  const main = [
    card("Task template", null, h("div", "file", code(trigger.input))),
    filterOf(trigger) && card("Only when", null, h("div", "file", jsonBlock(trigger.when))),
    hasWebhook(trigger) && card("Webhook URL", null, h("div", "pad", copyable(view.api.url([...path, "webhook"])))),
    card("Deliveries", null, history),
  ];
  return page(
    { title: trigger.name, beside: state(trigger), back: ["Triggers", view.href(["triggers"])], actions },
    h("div", "split", h("div", "stack", main), card("Details", null, details)),
  );
}

/** @param {View} view @param {Trigger} trigger @param {ReturnType<typeof once>} send */
function fire(view, { name }, send) {
  const event = jsonField("Event", undefined, {
    rows: 6,
    placeholder: '{"action": "opened"}',
    hint: "JSON. Leave it empty for the event that a schedule would send now.",
  });
  const headers = jsonField("Headers", undefined, { placeholder: '{"x-github-event": "issues"}' });
  const action = () => send(["triggers", name, "fire"], { event: event.value(), headers: headers.value() });
  /** @param {Run | null} run */
  const done = (run) => {
    if (run) return view.go(["runs", run.id]);
    toast("The event did not pass the trigger's filter, so no run started.");
    return view.reload();
  };
  /** @param {Run | null} run */
  const undo = async (run) => {
    if (run) toast(`Too late to cancel: ${name} had been fired. Its run is under Deliveries.`, "warn");
    await view.reload();
  };
  formDialog({ title: `Fire ${name}`, submit: "Fire", action, done, undo }, event.node, headers.node);
}

/** @param {View} view @param {Trigger} [old] */
async function edit(view, old) {
  const agents = (await view.api.all(["agents"])).map(({ name }) => name);
  const fieldsOf = (/** @type {Trigger | undefined} */ trigger) => triggerFields(agents, trigger);
  editDialog(view, ["triggers"], { adding: "Add a trigger", section: "triggers", old, fieldsOf });
}

/** @param {string[]} agents @param {Trigger} [old] */
function triggerFields(agents, old) {
  const name = nameField(old, "daily-digest");
  const agent = selectField("Agent", [...new Set([...agents, "hub", old?.agent ?? "hub"])], old?.agent);
  const input = textField("Task template", old?.input, {
    rows: 3,
    required: true,
    hint: "{{event}} and {{event.a.b}} are filled in from the event.",
  });
  const cron = textField("Schedule", old?.cron, {
    mono: true,
    placeholder: "0 9 * * MON-FRI",
    hint: "Five cron fields, or empty.",
  });
  const zone = textField("Time zone", old?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
  const secret = secretField("Webhook secret", hasWebhook(old), {
    hint: "Setting one opens a URL for Standard Webhooks and GitHub's.",
  });
  const when = jsonField("Only when", filterOf(old), { rows: 2, placeholder: '{"action": ["opened"]}' });
  const thread = textField("Thread template", old?.thread);
  const user = textField("User template", old?.user, {
    placeholder: "{{event.customer}}",
    hint: "Whom the run is for. An event that lacks a part of it is refused.",
  });
  const overlap = selectField(
    "If the last scheduled run is live",
    [
      ["skip", "Skip this time"],
      ["allow", "Start another"],
    ],
    old?.overlap,
  );
  const enabled = checkField("Enabled", old?.enabled ?? true);
  const value = () => {
    const schedule = cron.value()
      ? { cron: cron.value(), time_zone: zone.value() || undefined, overlap: overlap.value() }
      : {};
    return {
      ...schedule,
      name: name.value(),
      agent: agent.value(),
      input: input.value(),
      webhook_secret: secret.value(),
      when: when.value(),
      thread: thread.value() || undefined,
      user: user.value() || undefined,
      enabled: enabled.value(),
    };
  };
  const more = h(
    "details",
    "more",
    h("summary", {}, "Filter, thread, user and overlap"),
    h("div", "stack", when.node, across(thread, user), overlap.node),
  );
  const node = h("div", "stack", across(name, agent), input.node, across(cron, zone), secret.node, more, enabled.node);
  return { node, value };
}
