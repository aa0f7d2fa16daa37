// A provider's models and their prices.

import { h } from "../../lib/dom.js";
import { money, words } from "../../lib/format.js";
import { across, numberField, selectField, textField } from "../../ui/fields.js";
import { confirmDelete, formDialog } from "../../ui/forms.js";
import { muted, rowButton, table, toast } from "../../ui/parts.js";

/** @type {[keyof Schemas["Prices"], string][]} */
const PRICES = [
  ["input", "Input"],
  ["output", "Output"],
  ["cache_read", "Cache read"],
  ["cache_write", "Cache write"],
];

/** @param {View} view @param {Provider} provider @param {ProviderKind | undefined} kind */
export function modelTable(view, provider, kind) {
  /** @param {Model} model */
  const test = async ({ id }) => {
    const { error } = await view.api.send("POST", ["providers", provider.name, "test"], { model: id });
    if (error) toast(`${id} failed: ${words(error.kind)}.\n${error.message}`, "bad");
    else toast(`${id} answered.`);
    await view.reload();
  };
  /** @param {Model} model */
  const buttons = (model) => [
    rowButton("Test", model.id, () => test(model)),
    rowButton("Edit", model.id, () => editModel(view, provider, kind, model)),
    rowButton("Delete", model.id, () =>
      confirmDelete(view, ["providers", provider.name, "models", model.id], "Calls to it will have no price."),
    ),
  ];
  /** @type {Column<Model>[]} */
  const columns = [
    { title: "Model", class: "fill", cell: (model) => h("code", "clip", model.id) },
    { title: "Type", class: "minor", cell: (model) => muted(model.type) },
    ...PRICES.map(([key, title]) => ({
      title,
      class: "minor number price",
      cell: (/** @type {Model} */ model) => money(model.prices?.[key]),
    })),
    { title: "Actions", class: "buttons", cell: (model) => view.can("admin") && buttons(model) },
  ];
  return table(columns, provider.models);
}

/** @param {View} view @param {Provider} provider @param {ProviderKind | undefined} kind @param {Model} [old] */
export function editModel(view, provider, kind, old) {
  const id = textField("Model id", old?.id, {
    required: true,
    mono: true,
    readonly: Boolean(old),
    hint: "As the vendor spells it.",
  });
  const type = selectField("Type", kind?.model_types ?? ["chat"], old?.type);
  const contextWindow = numberField("Context window", old?.context_window, {
    hint: "In tokens. A conversation is summarised when it has filled 80% of them.",
  });
  const prices = PRICES.map(([key, label]) => ({ key, ...numberField(label, old?.prices?.[key]) }));
  const action = async () => {
    const given = prices.map(({ key, value }) => [key, value()]).filter(([, price]) => price !== undefined);
    const model = {
      ...old,
      id: id.value(),
      type: type.value(),
      context_window: contextWindow.value(),
      prices: given.length ? Object.fromEntries(given) : undefined,
    };
    const list = ["providers", provider.name, "models"];
    await (old ? view.api.change("PUT", [...list, old.id], old, model) : view.api.send("POST", list, model));
    await view.reload();
  };
  formDialog(
    { title: old ? `Edit ${old.id}` : `Add a model to ${provider.name}`, submit: old ? "Save" : "Add", action },
    across(id, type),
    contextWindow.node,
    h("p", "muted", "Prices are in US dollars per million tokens. Without them, calls count tokens but no cost."),
    across(...prices.slice(0, 2)),
    across(...prices.slice(2)),
  );
}
