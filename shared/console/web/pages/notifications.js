// The URLs that are told when something happens in the team.

import { h } from "../lib/dom.js";
import { editDialog } from "../ui/editing.js";
import { checklist, nameField, secretField, textField } from "../ui/fields.js";
import { confirmDelete } from "../ui/forms.js";
import { addButton, badge, card, clipped, empty, muted, page, rowButton, table, tag, time } from "../ui/parts.js";

/** @type {Record<Schemas["NotificationEvent"], string>} */
const DESCRIPTIONS = {
  "oa.run.finished": "A run ended. Delegates' runs are not announced.",
  "oa.approval.requested": "A call waits for a person.",
  "oa.wait.started": "A run began to wait, such as for the answer to a question.",
  "oa.provider.alert": "A provider began to fail.",
  "oa.budget.reached": "The team has spent its monthly budget.",
};
const EVENTS = Object.entries(DESCRIPTIONS).map(([name, description]) => ({ name, description }));

/** @param {View} view */
export default async function notifications(view) {
  /** @type {NotificationUrl[]} */
  const all = await view.api.all(["notifications"]);
  const add = view.can("editor") && addButton("Add notification", () => edit(view));
  const next =
    "An editor adds a URL to be told, by signed webhook, of runs, waits, failing providers and a spent budget.";
  if (!all.length) return page({ title: "Notifications" }, empty("notification", "No notifications yet", next, add));
  /** @param {NotificationUrl} row */
  const lastAttempt = ({ last_attempt: last }) =>
    last
      ? [
          badge(last.delivered ? "delivered" : "failed"),
          " ",
          time(last.at),
          !last.delivered && h("small", "wrap", last.detail),
        ]
      : muted("none yet");
  /** @type {Column<NotificationUrl>[]} */
  const columns = [
    {
      title: "Name",
      class: "fill",
      cell: (row) => [
        h("strong", "clip", row.name),
        h("small", "mono", clipped(row.url)),
        row.last_attempt && h("div", "narrow wrap", lastAttempt(row)),
      ],
    },
    {
      title: "Events",
      class: "minor",
      cell: ({ events }) =>
        events.length
          ? h(
              "div",
              "tags",
              events.map((event) => tag(event.replace("oa.", ""))),
            )
          : badge("no events", "warn"),
    },
    { title: "Last attempt", class: "minor", cell: lastAttempt },
    {
      title: "Actions",
      class: "buttons",
      cell: (row) =>
        view.can("editor") && [
          rowButton("Edit", row.name, () => edit(view, row)),
          rowButton("Delete", row.name, () =>
            confirmDelete(view, ["notifications", row.name], "Its URL is told nothing more."),
          ),
        ],
    },
  ];
  const about = "Signed as Standard Webhooks. They carry ids and status, and no input or output.";
  return page({ title: "Notifications", about, actions: add }, card(null, null, table(columns, all)));
}

/** @param {View} view @param {NotificationUrl} [old] */
const edit = (view, old) => editDialog(view, ["notifications"], { adding: "Add a notification", old, fieldsOf });

/** @param {NotificationUrl} [old] */
function fieldsOf(old) {
  const name = nameField(old, "on-call");
  const url = textField("URL", old?.url, { required: true, mono: true, placeholder: "https://example.com/hooks/oa" });
  const secret = secretField("Signing secret", Boolean(old), {
    required: true,
    hint: "The receiver checks signatures with it. A new URL needs it again.",
  });
  const events = checklist("Events", EVENTS, old?.events ?? EVENTS.map((event) => event.name));
  const value = () => ({ name: name.value(), url: url.value(), secret: secret.value(), events: events.value() });
  const check = () => {
    if (!events.value().length) throw new Error("Choose at least one event. With none, it would never be sent.");
  };
  return { node: h("div", "stack", name.node, url.node, secret.node, events.node), value, check };
}
