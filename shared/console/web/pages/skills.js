// Skills: folders of instructions that agents load when they need them.

import { h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { confirmDelete } from "../ui/forms.js";
import {
  addButton,
  button,
  card,
  clipped,
  code,
  empty,
  filtered,
  muted,
  page,
  rowLink,
  table,
  time,
} from "../ui/parts.js";
import { editSkill, ENTRY } from "./skills/editor.js";

/** @param {View} view */
export default async function skills(view) {
  if (view.path.length) return skillPage(view, view.path[0]);
  /** @type {Skill[]} */
  const all = await view.api.all(["skills"]);
  const add = view.can("editor") && addButton("Add skill", () => editSkill(view));
  const next = "An editor writes a SKILL.md or uploads a skill's folder, then grants it to agents.";
  if (!all.length) return page({ title: "Skills" }, empty("skill", "No skills yet", next, add));
  /** @type {Column<Skill>[]} */
  const columns = [
    { title: "Name", cell: (skill) => rowLink(view.href(["skills", skill.name]), skill.name) },
    { title: "Description", class: "fill", cell: (skill) => muted(clipped(skill.description)) },
    { title: "Files", class: "minor number", cell: (skill) => Object.keys(skill.files).length },
    { title: "Changed", class: "minor number", cell: (skill) => time(skill.updated_at) },
  ];
  return page(
    { title: "Skills", actions: add },
    card(
      null,
      null,
      filtered("skills", all, (rows) => table(columns, rows)),
    ),
  );
}

/** @param {View} view @param {string} name */
async function skillPage(view, name) {
  /** @type {Skill} */
  const skill = await view.api.get(["skills", name]);
  const wanted = view.query.get("file");
  const shown = wanted && Object.hasOwn(skill.files, wanted) ? wanted : ENTRY;
  const read = (/** @type {string} */ path) => view.api.text(["skills", name, "files", skill.files[path].sha256]);
  const text = await read(shown);
  const files = Object.entries(skill.files).map(([file, { bytes }]) =>
    h(
      "a",
      { class: "entry-head", href: view.href(["skills", name], { file }), "aria-current": file === shown && "true" },
      h("span", "grow", clipped(file)),
      muted(size(bytes)),
    ),
  );
  const actions = view.can("editor") && [
    button("Delete", () => confirmDelete(view, ["skills", name], "Its files go with it.", () => view.go(["skills"]))),
    button("Edit", async () => editSkill(view, skill, await read(ENTRY))),
  ];
  const content = card(
    shown,
    null,
    text.includes("\0") ? h("p", "pad muted", "This file is not text.") : h("div", "file", code(text)),
  );
  return page(
    { title: skill.name, about: skill.description, back: ["Skills", view.href(["skills"])], actions },
    h("div", "split", content, card("Files", null, h("nav", { class: "tree", "aria-label": "Files" }, files))),
  );
}
