// Members, their roles and their tokens.

import { h } from "../lib/dom.js";
import { ROLES } from "../lib/session.js";
import { announceRoles, rotateOwn } from "../lib/tabs.js";
import { editDialog } from "../ui/editing.js";
import { nameField, selectField } from "../ui/fields.js";
import { confirmDelete, dialog, formDialog } from "../ui/forms.js";
import { addButton, card, copyable, empty, filtered, muted, page, rowButton, table, tag, time } from "../ui/parts.js";

/** @type {Record<Role, string>} */
const MAY = {
  viewer: "reads everything but secrets",
  runner: "also starts, steers and cancels runs",
  approver: "also decides approvals",
  editor: "also changes agents, servers, skills and triggers",
  admin: "also changes providers, members and settings",
};

/** @param {View} view */
export default async function members(view) {
  /** @type {Member[]} */
  const all = await view.api.all(["members"]);
  const add = view.can("admin") && addButton("Add member", () => edit(view));
  const next = "Add one for each person or program, so that each has its own token and only the role that it needs.";
  if (!all.length) return page({ title: "Members" }, empty("member", "No members yet", next, add));
  /** @type {Column<Member>[]} */
  const columns = [
    {
      title: "Name",
      class: "fill",
      cell: ({ name, role }) => [h("strong", { class: "clip", title: name }, name), h("small", "narrow", role)],
    },
    { title: "Role", class: "minor", cell: ({ role }) => tag(role) },
    { title: "May", class: "minor", cell: ({ role }) => muted(MAY[role].replace("also ", "")) },
    { title: "Added", class: "minor number", cell: ({ created_at }) => time(created_at) },
    {
      title: "Actions",
      class: "buttons",
      cell: (member) =>
        view.can("admin") && [
          rowButton("Edit", member.name, () => edit(view, member)),
          rowButton("Rotate", `the token of ${member.name}`, () => rotate(view, member)),
          rowButton("Delete", member.name, () =>
            confirmDelete(view, ["members", member.name], "The member's token stops working."),
          ),
        ],
    },
  ];
  const about = "Each role may also do what the smaller ones may.";
  return page(
    { title: "Members", about, actions: add },
    card(
      null,
      null,
      filtered("members", all, (rows) => table(columns, rows)),
    ),
  );
}

/** @param {View} view @param {Member} [old] */
function edit(view, old) {
  const done = (/** @type {Member} */ saved) => (old ? announceRoles() : showToken(saved));
  editDialog(view, ["members"], { adding: "Add a member", old, fieldsOf, done });
}

/** @param {Member} [old] */
function fieldsOf(old) {
  const name = nameField(old, "ci");
  const role = selectField(
    "Role",
    ROLES.map((role) => [role, `${role}: ${MAY[role]}`]),
    old?.role,
  );
  return { node: h("div", "stack", name.node, role.node), value: () => ({ name: name.value(), role: role.value() }) };
}

/** @param {View} view @param {Member} member */
function rotate(view, { name }) {
  const isOwn = !view.me.operator && view.me.name === name;
  const send = () => view.api.send("POST", ["members", name, "rotate"]);
  const action = () => (isOwn ? rotateOwn(view.api.token, send) : send());
  // The old token has ended even if the dialog was cancelled, so the new one is shown either way.
  const done = (/** @type {Member} */ rotated) => view.reload().then(() => showToken(rotated));
  formDialog(
    { title: `Rotate the token of ${name}?`, submit: "Rotate", kind: "danger", action, done, undo: done },
    h("p", {}, "The present token stops working.", isOwn && " This browser's open tabs take the new one."),
  );
}

/** @param {Member} member */
function showToken({ name, token }) {
  if (token)
    dialog(
      `The token of ${name}`,
      h(
        "div",
        "pad stack",
        h("p", {}, "Copy it now. It is stored hashed, and cannot be shown again."),
        copyable(token),
      ),
    );
}
