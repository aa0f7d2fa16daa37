// A provider's models and their prices.

import { h } from "../../lib/dom.js";
import { count, messageOf, price } from "../../lib/format.js";
import { editDialog } from "../../ui/editing.js";
import { across, numberField, selectField, shownWhen, textField, wholeField } from "../../ui/fields.js";
import { confirmDelete } from "../../ui/forms.js";
import { muted, rowButton, table, toast } from "../../ui/parts.js";
import { testModel } from "./test.js";

/** @type {[keyof Schemas["Prices"], string][]} */
const PRICES = [
  ["input", "Input"],
  ["output", "Output"],
  ["cache_read", "Cache read"],
  ["cache_write", "Cache write"],
];

/** The types of model that are not priced by tokens. @type {Record<string, [keyof Schemas["Prices"], string]>} */
const UNITS = {
  transcription: ["minute", "USD for a minute of audio"],
  speech: ["characters", "USD for a million characters"],
};

/** A model's own prices replace the defaults as a whole. @param {Model} model */
const pricesInForce = (model) => model.prices ?? model.defaults?.prices;

/** @param {Model} model */
function typeWithPrice(model) {
  const { minute, characters } = pricesInForce(model) ?? {};
  if (minute != null) return `${model.type}, ${price(minute)} a minute`;
  return characters == null ? model.type : `${model.type}, ${price(characters)} a million characters`;
}

/** For a narrow window, which has no columns of prices. @param {Model} model */
function inBrief(model) {
  const { input, output } = pricesInForce(model) ?? {};
  return input == null ? typeWithPrice(model) : `${price(input)} in, ${price(output)} out`;
}

/** @param {Model} model */
function windowInForce(model) {
  const tokens = model.context_window ?? model.defaults?.context_window;
  return tokens ? count(tokens) : "–";
}

/** @param {View} view @param {Provider} provider @param {ProviderKind | undefined} kind */
export function modelTable(view, provider, kind) {
  /** @param {Model} model */
  const test = async ({ id }) => {
    await testModel(view, provider, id).catch((error) => toast(messageOf(error), "bad"));
    await view.reload();
  };
  /** @param {Model} model */
  const buttons = (model) => [
    rowButton("Test", model.id, () => test(model)),
    rowButton("Edit", model.id, () => editModel(view, provider, kind, model)),
    rowButton("Delete", model.id, () =>
      confirmDelete(
        view,
        ["providers", provider.name, "models", model.id],
        model.defaults?.prices
          ? "Calls to it will have its default prices."
          : "Calls to it will have no price, and are refused under a limit in dollars.",
      ),
    ),
  ];
  /** @type {Column<Model>[]} */
  const columns = [
    {
      title: "Model",
      class: "fill",
      cell: (model) => [h("code", "clip", model.id), h("small", "narrow wrap", inBrief(model))],
    },
    { title: "Type", class: "minor", cell: (model) => muted(typeWithPrice(model)) },
    { title: "Window", class: "minor number", cell: windowInForce },
    ...PRICES.map(([key, title]) => ({
      title,
      class: "minor number price",
      cell: (/** @type {Model} */ model) => price(pricesInForce(model)?.[key]),
    })),
    { title: "Priced by", class: "minor price", cell: (model) => muted(model.price_source ?? "no one") },
    { title: "Actions", class: "buttons", cell: (model) => view.can("admin") && buttons(model) },
  ];
  return table(columns, provider.models);
}

/** @param {View} view @param {Provider} provider @param {ProviderKind | undefined} kind @param {Model} [old] */
export function editModel(view, provider, kind, old) {
  const fieldsOf = (/** @type {Model | undefined} */ model) => modelFields(kind, model);
  editDialog(view, ["providers", provider.name, "models"], {
    adding: `Add a model to ${provider.name}`,
    old,
    fieldsOf,
  });
}

/** @param {ProviderKind | undefined} kind @param {Model} [old] */
function modelFields(kind, old) {
  const id = textField("Model id", old?.id, {
    required: true,
    mono: true,
    readonly: Boolean(old),
    hint: "As the vendor spells it.",
  });
  const type = selectField("Type", kind?.model_types ?? ["chat"], old?.type);
  // Defaults are shown and never filled in: saved as the model's own, they would no longer follow the data set.
  const defaults = old?.defaults;
  const contextWindow = wholeField("Context window", old?.context_window, {
    placeholder: defaults?.context_window?.toString(),
    hint: "In tokens. A conversation is summarised when it has filled 80% of them.",
  });
  const prices = PRICES.map(([key, label]) => ({ key, ...numberField(label, old?.prices?.[key], { min: 0 }) }));
  const units = Object.entries(UNITS).map(([of, [key, label]]) => ({
    of,
    key,
    ...numberField(label, old?.prices?.[key], { min: 0 }),
  }));
  const standard = PRICES.flatMap(([key, label]) => {
    const usd = defaults?.prices?.[key];
    return usd == null ? [] : [`${label.toLowerCase()} ${price(usd)}`];
  });
  const whenEmpty = standard.length
    ? `Leave all four empty for its defaults: ${standard.join(", ")}.`
    : old
      ? "This model has no defaults, so without them its calls count tokens but no cost."
      : "Leave all four empty for its defaults, if it is a known model.";
  const own = () => {
    const fields = [...prices, ...units.filter(({ of }) => of === type.value())];
    const given = fields.map(({ key, value }) => [key, value()]).filter(([, usd]) => usd !== undefined);
    return given.length ? Object.fromEntries(given) : undefined;
  };
  // The API takes half a price, but a limit in dollars then refuses the model.
  const check = () => {
    const given = own();
    if (given && given.input === undefined && !(type.value() in UNITS)) {
      throw new Error("Give an input price too, even if it is 0.");
    }
    if (given && given.output === undefined && type.value() === "chat") {
      throw new Error("A chat model needs an output price too, even if it is 0.");
    }
  };
  const value = () => ({
    ...old,
    price_source: undefined,
    defaults: undefined,
    id: id.value(),
    type: type.value(),
    context_window: contextWindow.value(),
    prices: own(),
  });
  const node = h(
    "div",
    "stack",
    across(id, type),
    contextWindow.node,
    h(
      "p",
      "muted",
      `Prices are in US dollars per million tokens. ${whenEmpty} A cache price that is left out is the input price.`,
    ),
    across(...prices.slice(0, 2)),
    across(...prices.slice(2)),
    ...units.map(({ of, node }) => shownWhen(type, (chosen) => chosen === of, node)),
  );
  return { node, value, check };
}
