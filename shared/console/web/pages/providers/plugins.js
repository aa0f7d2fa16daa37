// Publishing plugins, each of which adds a provider kind.

import { ApiError } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { savedAnyway, saveEdits, takeBack } from "../../ui/editing.js";
import { fileField, labelled } from "../../ui/fields.js";
import { askFirst, confirmDelete, dialog, formDialog } from "../../ui/forms.js";
import { clipped, code, muted, rowButton, table, time, toastSaved } from "../../ui/parts.js";
import { reach } from "./provider.js";

/** @param {View} view @param {PublishedPlugin[]} plugins */
export function pluginTable(view, plugins) {
  /** @param {string} id */
  const open = async (id) => {
    /** @type {PublishedPlugin} */
    const plugin = await view.api.get(["plugins", id]);
    if (view.can("admin")) publishPlugin(view, plugin);
    else dialog(plugin.display_name, h("div", "pad", code(plugin.source ?? "")));
  };
  /** @type {Column<PublishedPlugin>[]} */
  const columns = [
    { title: "Kind", cell: (plugin) => h("code", {}, plugin.kind_id) },
    { title: "Name", class: "fill", cell: (plugin) => clipped(plugin.display_name) },
    { title: "Can reach", class: "minor", cell: (plugin) => muted(clipped(reach(plugin.manifest))) },
    { title: "Published", class: "minor", cell: (plugin) => [`version ${plugin.version}, `, time(plugin.updated_at)] },
    {
      title: "Actions",
      class: "buttons",
      cell: ({ kind_id: id }) => [
        rowButton("Source", `of ${id}`, () => open(id)),
        view.can("admin") &&
          rowButton("Delete", `plugin ${id}`, () =>
            confirmDelete(view, ["plugins", id], "Its kind can no longer be chosen for a provider."),
          ),
      ],
    },
  ];
  return table(columns, plugins);
}

/** @param {View} view @param {PublishedPlugin} [old] */
export function publishPlugin(view, old) {
  const source = h(
    "textarea",
    { class: "mono", rows: 14, required: true, spellcheck: "false", wrap: "off" },
    old?.source,
  );
  const file = fileField("File", { accept: ".ts,.js,.mjs" });
  file.node.addEventListener("change", async () => (source.value = (await file.value()[0]?.text()) ?? source.value));
  /** @param {AbortSignal} signal @returns {Promise<PublishedPlugin>} */
  const action = async (signal) => {
    const mine = { source: source.value };
    if (old)
      return saveEdits(view, ["plugins", old.kind_id], { old, mine, requestOf: ({ source }) => ({ source }), signal });
    try {
      return await view.api.send("POST", ["plugins"], mine);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "already_exists")) throw error;
    }
    signal.throwIfAborted();
    await askFirst(
      { title: "The team has a plugin of this kind", submit: "Publish its next version" },
      h("p", {}, "Its providers would run this source from now on. To keep both, go back and change kindId."),
    );
    return view.api.send("POST", ["plugins"], mine, {}, { replace: true });
  };
  const done = (/** @type {PublishedPlugin} */ saved) => {
    toastSaved(`Published ${saved.display_name}, version ${saved.version}. It is listed under Add provider.`, saved);
    return view.reload();
  };
  const undo = (/** @type {PublishedPlugin} */ saved) =>
    saved.version > 1 ? savedAnyway(view, saved.kind_id) : takeBack(view, ["plugins", saved.kind_id], saved);
  const hint = ["One TypeScript or JavaScript file. ", h("code", {}, "oa plugins init"), " writes one to start from."];
  formDialog(
    { title: old ? `Publish ${old.display_name} again` : "Publish a plugin", submit: "Publish", action, done, undo },
    file.node,
    labelled("Source", source, hint),
  );
}
