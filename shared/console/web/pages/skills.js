// Skills: folders of instructions that agents load when they need them.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, messageOf } from "../lib/format.js";
import { fileField, selectField, shownWhen, textField } from "../ui/fields.js";
import { confirmDelete, formDialog } from "../ui/forms.js";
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
  toastSaved,
} from "../ui/parts.js";

const ENTRY = "SKILL.md";
const MOST_FILES = 500;
const STARTER =
  "---\nname: my-skill\ndescription: What it is for, and when to load it.\n---\n\nWhat the agent should do.\n";

/** @param {View} view */
export default async function skills(view) {
  if (view.path.length) return skillPage(view, view.path[0]);
  /** @type {Skill[]} */
  const all = await view.api.all(["skills"]);
  const add = view.can("editor") && addButton("Add skill", () => edit(view, STARTER));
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
      muted(`${count(bytes)} bytes`),
    ),
  );
  const actions = view.can("editor") && [
    button("Delete", () => confirmDelete(view, ["skills", name], "Its files go with it.", () => view.go(["skills"]))),
    button("Edit", async () => edit(view, await read(ENTRY), skill)),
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

/** @param {View} view @param {string} entryText @param {Skill} [old] */
function edit(view, entryText, old) {
  const way = selectField("From", [
    ["text", "Text written here"],
    ["folder", "A folder on this computer"],
  ]);
  const text = textField(ENTRY, entryText, { rows: 14, mono: true, required: true });
  const folder = fileField(
    "Folder",
    { webkitdirectory: true, required: true },
    `It has ${ENTRY} at its top. Hidden files are left out.`,
  );
  const action = async () => {
    const kept = Object.entries(old?.files ?? {}).map(([path, { sha256 }]) => [path, sha256]);
    const files =
      way.value() === "text"
        ? [...kept, [ENTRY, await view.api.upload(new Blob([text.value()]))]]
        : await uploadFolder(view, folder.value());
    const save = (/** @type {string | undefined} */ name) =>
      view.api.save("skills", old, { name, files: Object.fromEntries(files) });
    // A name that is sent would override the front matter's, and only the server reads that.
    const saved = await save(old?.name).catch((error) => {
      const lacksName = error instanceof ApiError && error.status === 422 && error.message.startsWith("name: ");
      if (!lacksName || way.value() !== "folder") throw error;
      return save(folder.value()[0].webkitRelativePath.split("/")[0]);
    });
    toastSaved(`Saved ${saved.name}.`, saved);
    return old ? view.reload() : view.go(["skills", saved.name]);
  };
  formDialog(
    { title: old ? `Edit ${old.name}` : "Add a skill", submit: old ? "Save" : "Add", action },
    way.node,
    shownWhen(way, (from) => from === "text", text.node),
    shownWhen(way, (from) => from === "folder", folder.node),
  );
}

/** @param {View} view @param {File[]} chosen @returns {Promise<string[][]>} Each file's path and SHA-256. */
async function uploadFolder(view, chosen) {
  const files = chosen
    .map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") }))
    .filter(({ path }) => !/(^|\/)\./.test(path));
  if (!files.some(({ path }) => path === ENTRY))
    throw new Error(`That folder has no ${ENTRY} at its top. Choose the skill's own folder.`);
  if (files.length > MOST_FILES)
    throw new Error(`That folder has ${files.length} files; a skill's limit is ${MOST_FILES}.`);
  const uploaded = [];
  for (const { file, path } of files) {
    const sha256 = await view.api
      .upload(file)
      .catch((error) => Promise.reject(new Error(`${path}: ${messageOf(error)}`)));
    uploaded.push([path, sha256]);
  }
  return uploaded;
}
