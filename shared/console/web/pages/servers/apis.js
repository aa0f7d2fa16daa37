// The list of APIs.

import { addButton } from "../../ui/parts.js";
import { editApi } from "./editor.js";
import { sourceList } from "./list.js";
import { sourcePage } from "./source.js";

/** @param {View} view */
export default async function apis(view) {
  const [name] = view.path;
  if (name) return sourcePage(view, await view.api.get(["apis", name]));
  return sourceList(view, await view.api.all(["apis"]), {
    section: "apis",
    noun: "APIs",
    add: view.can("editor") && addButton("Add API", () => editApi(view)),
    next: "An editor adds an OpenAPI document, and its operations become tools that agents can be granted.",
  });
}
