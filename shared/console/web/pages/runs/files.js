// Files that go to a run, and those that it has made.

import { h } from "../../lib/dom.js";
import { revealed, size } from "../../lib/format.js";
import { icon } from "../../ui/icons.js";
import { button, clipped, muted } from "../../ui/parts.js";

/** @typedef {Schemas["Attachment"]} Attachment */

/** Never SVG, which is a document that could run in the console's origin. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const PICTURES_SHOWN = 12;

/** Uploads them, and gives what a run's `attachments` takes. @param {View} view @param {File[]} files */
export const attach = (view, files) =>
  Promise.all(
    files.map(async (file) => ({
      sha256: await view.api.upload(file),
      name: file.name,
      content_type: file.type || undefined,
    })),
  );

/** Uploads a run's own copies again, since the first uploads may be gone. @param {View} view @param {string} run @param {Attachment[]} files */
export const attachAgain = (view, run, files) =>
  Promise.all(
    files.map(async (file) => ({
      ...file,
      sha256: await view.api.upload(await view.api.blob(["files", file.sha256], { run })),
    })),
  );

/** With no type of its own, so that the browser never renders it. @param {Blob} bytes @param {string} name */
export function save(bytes, name) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Attachment} file */
export const nameOf = ({ name, sha256 }) => revealed(name ?? `file-${sha256.slice(0, 8)}`);

/** @param {View} view @param {string} run @param {Attachment[]} files */
export const attachments = (view, run, files) =>
  fileList(
    view,
    files.map((file) => ({
      name: nameOf(file),
      type: file.content_type ?? `image/${file.name?.toLowerCase().split(".").at(-1)?.replace("jpg", "jpeg")}`,
      read: () => view.api.blob(["files", file.sha256], { run }),
    })),
  );

/** @param {View} view @param {Run} run */
export const outputs = (view, run) =>
  fileList(
    view,
    run.files.map((file) => ({
      name: revealed(file.path),
      type: file.content_type,
      bytes: file.size,
      read: () => view.api.blob(["runs", run.id, "files", ...file.path.split("/")]),
    })),
  );

/** @param {View} view @param {{name: string, type: string, bytes?: number, read: () => Promise<Blob>}[]} files */
function fileList(view, files) {
  const pictured = files.filter(({ type }) => PICTURE.test(type)).slice(0, PICTURES_SHOWN);
  const items = files.map((file) => {
    const download = button("", async () => save(await file.read(), file.name.split("/").at(-1) ?? ""), {
      kind: "quiet",
      name: `Download ${file.name}`,
    });
    download.append(icon("download"), clipped(file.name));
    const caption = h("div", "caption", download, file.bytes !== undefined && muted(size(file.bytes)));
    return h("li", {}, pictured.includes(file) && picture(view, file), caption);
  });
  return items.length > 0 && h("ul", "files", items);
}

/** Its frame has its size from the start, so that nothing moves as it loads. @param {View} view @param {{name: string, type: string, read: () => Promise<Blob>}} file */
function picture(view, { name, type, read }) {
  const frame = h("div", "frame");
  const failed = () => frame.replaceChildren(muted("No preview"));
  read().then((bytes) => {
    const src = URL.createObjectURL(new Blob([bytes], { type }));
    view.signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    frame.append(h("img", { src, alt: name, onerror: failed }));
  }, failed);
  return frame;
}
