// AI Providers: the team's providers with their models, and its plugins.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { confirmDelete } from "../ui/forms.js";
import { addButton, badge, button, card, empty, linksTo, muted, notice, page, rowButton, tag } from "../ui/parts.js";
import { editModel, modelTable } from "./providers/models.js";
import { pluginTable, publishPlugin } from "./providers/plugins.js";
import { editProvider } from "./providers/provider.js";
import { callersOf, testProvider } from "./providers/test.js";

/** @param {View} view */
export default async function providers(view) {
  /** @type {[Provider[], ProviderKind[], PublishedPlugin[]]} */
  const [all, kinds, plugins] = await Promise.all([
    view.api.all(["providers"]),
    view.api.all(["provider-kinds"]),
    view.api.all(["plugins"]),
  ]);
  const isAdmin = view.can("admin");
  const add = isAdmin && addButton("Add provider", () => editProvider(view, kinds));

  /** @param {Provider} provider */
  const providerCard = (provider) => {
    const { name, alert, models, supplied } = provider;
    const kind = kinds.find(({ kind_id }) => kind_id.toLowerCase() === provider.kind.toLowerCase());
    const title = [
      name,
      muted(kind?.label ?? provider.kind),
      supplied && tag("from the operator"),
      alert && badge(words(alert.kind), "bad"),
    ];
    const actions = isAdmin && [
      rowButton("Delete", name, () => deleteProvider(view, provider)),
      (alert || !models.length) && rowButton("Test", name, () => testProvider(view, provider)),
      kind && rowButton("Edit", name, () => editProvider(view, [kind], provider)),
      button("Add model", () => editModel(view, provider, kind), { icon: "plus", name: `Add model to ${name}` }),
    ];
    const none = h(
      "p",
      "pad muted",
      `Agents can already use ${name}/MODEL. Add a model to list it in pickers, and to see or set its prices.`,
    );
    const remedy = isAdmin
      ? "Fix the cause, such as its key under Edit, then press Test."
      : "An admin can fix and test it.";
    const failing = alert && notice("bad", `The alert stays until one of its calls succeeds. ${remedy}`);
    return card(title, actions, failing, models.length ? modelTable(view, provider, kind) : none);
  };

  const next = "An admin adds a vendor's key or a local server. For any other vendor, publish a plugin first.";
  return page(
    {
      title: "AI Providers",
      about: "Where the team's models come from. Prices are per million tokens.",
      actions: [isAdmin && button("Publish plugin", () => publishPlugin(view)), all.length > 0 && add],
    },
    all.length ? all.map(providerCard) : empty("provider", "No providers yet", next, add),
    plugins.length > 0 && card("Plugins", null, pluginTable(view, plugins)),
  );
}

/** @param {View} view @param {Provider} provider */
async function deleteProvider(view, provider) {
  const agents = (await callersOf(view, provider)).map(({ agent }) => agent);
  const affected = agents.length
    ? ["These agents can then no longer run: ", linksTo(view, "agents", agents), "."]
    : "No agent calls it.";
  confirmDelete(view, ["providers", provider.name], h("p", {}, "Its keys and models go with it. ", affected));
}
