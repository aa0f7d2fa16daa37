// Files that go to a run, and those that it has made.

import { h } from "../../lib/dom.js";
import { size } from "../../lib/format.js";
import { button, muted } from "../../ui/parts.js";

/** Uploads them, and gives what a run's `attachments` takes. @param {View} view @param {File[]} files */
export const attach = (view, files) =>
  Promise.all(
    files.map(async (file) => ({
      sha256: await view.api.upload(file),
      name: file.name,
      content_type: file.type || undefined,
    })),
  );

/** With no type of its own, so that the browser never renders it. @param {Blob} bytes @param {string} name */
export function save(bytes, name) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {View} view @param {Run} run */
export const outputs = (view, run) =>
  run.files.map((file) => {
    const parts = file.path.split("/");
    const download = async () => save(await view.api.blob(["runs", run.id, "files", ...parts]), parts.at(-1) ?? "");
    return h("div", "file", button(file.path, download, { kind: "quiet" }), muted(size(file.size)));
  });
