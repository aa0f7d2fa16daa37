// Writing a skill, or uploading its folder.

import { ApiError } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { messageOf, plural } from "../../lib/format.js";
import { savedAnyway, saveEdits, takeBack } from "../../ui/editing.js";
import { fileField, selectField, shownWhen, textField } from "../../ui/fields.js";
import { askFirst, formDialog } from "../../ui/forms.js";
import { code, toastSaved } from "../../ui/parts.js";

export const ENTRY = "SKILL.md";
const MOST_FILES = 500;
const STARTER =
  "---\nname: my-skill\ndescription: What it is for, and when to load it.\n---\n\nWhat the agent should do.\n";

/** @typedef {Record<string, string>} Hashes Each file's SHA-256, by its path. */

/** @param {Skill | undefined} skill @returns {Hashes} */
const hashesOf = (skill) =>
  Object.fromEntries(Object.entries(skill?.files ?? {}).map(([path, { sha256 }]) => [path, sha256]));

/** @param {View} view @param {Skill} [old] @param {string} [entryText] */
export function editSkill(view, old, entryText = STARTER) {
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
  const folderName = () => folder.value()[0].webkitRelativePath.split("/")[0];
  // Text that was left alone is not encoded again, which could change its bytes.
  const written = async () =>
    old && text.value() === entryText
      ? hashesOf(old)
      : { ...hashesOf(old), [ENTRY]: await view.api.upload(new Blob([text.value()])) };

  /** @param {AbortSignal} signal @returns {Promise<Skill>} */
  const action = async (signal) => {
    const isFolder = way.value() === "folder";
    const files = await (isFolder ? uploadFolder(view, folder.value(), signal) : written());
    signal.throwIfAborted();
    if (old) {
      if (isFolder) await confirmReplacing(old, folderName(), files);
      return replace(view, old, files, signal);
    }
    // A name that is sent would override the front matter's, and only the server reads that.
    return view.api.send("POST", ["skills"], { files }).catch((error) => {
      const lacksName = error instanceof ApiError && error.status === 422 && error.message.startsWith("name: ");
      if (!lacksName || !isFolder) throw error;
      return view.api.send("POST", ["skills"], { name: folderName(), files });
    });
  };
  formDialog(
    {
      title: old ? `Edit ${old.name}` : "Add a skill",
      submit: old ? "Save" : "Add",
      action,
      done: (saved) => {
        toastSaved(`Saved ${saved.name}.`, saved);
        return old ? view.reload() : view.go(["skills", saved.name]);
      },
      undo: (saved) => (old ? savedAnyway(view, saved.name) : takeBack(view, ["skills", saved.name], saved)),
    },
    way.node,
    shownWhen(way, (from) => from === "text", text.node),
    shownWhen(way, (from) => from === "folder", folder.node),
  );
}

/** @param {View} view @param {Skill} old @param {Hashes} files @param {AbortSignal} signal */
function replace(view, old, files, signal) {
  const path = ["skills", old.name];
  return saveEdits(view, path, {
    old,
    mine: { name: old.name, files },
    requestOf: (skill) => ({ name: old.name, files: hashesOf(skill) }),
    shown: async (file, { files }) =>
      file === ENTRY ? view.api.until(signal).text([...path, "files", files[file].sha256]) : "(new content)",
    signal,
  });
}

/** A skill has no earlier versions to go back to. @param {Skill} old @param {string} folder @param {Hashes} files */
async function confirmReplacing(old, folder, files) {
  const lost = Object.entries(hashesOf(old)).filter(([path, sha256]) => files[path] !== sha256);
  if (!lost.length) return;
  const fates = lost.map(([path]) => `${Object.hasOwn(files, path) ? "overwritten" : "deleted    "}  ${path}`);
  await askFirst(
    { title: `Replace ${old.name} with the folder ${folder}?`, submit: "Replace its files" },
    h("p", {}, `The skill loses what is now in ${plural(lost.length, "file")}, and keeps no earlier version.`),
    code(fates.join("\n")),
  );
}

/** @param {View} view @param {File[]} chosen @param {AbortSignal} signal @returns {Promise<Hashes>} */
async function uploadFolder(view, chosen, signal) {
  const files = chosen
    .map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") }))
    .filter(({ path }) => !/(^|\/)\./.test(path));
  if (!files.some(({ path }) => path === ENTRY))
    throw new Error(`That folder has no ${ENTRY} at its top. Choose the skill's own folder.`);
  if (files.length > MOST_FILES)
    throw new Error(`That folder has ${files.length} files; a skill's limit is ${MOST_FILES}.`);
  const uploaded = [];
  for (const { file, path } of files) {
    signal.throwIfAborted();
    const sha256 = await view.api
      .upload(file)
      .catch((error) => Promise.reject(new Error(`${path}: ${messageOf(error)}`)));
    uploaded.push([path, sha256]);
  }
  return Object.fromEntries(uploaded);
}
