// Chooses a model among those of the team's providers, or by typing its name.

import { h } from "../lib/dom.js";
import { price } from "../lib/format.js";
import { labelled, optionsOf, shownWhen, textField } from "./fields.js";

/** No model has this name, since it has no slash. */
const TYPED = "other";

/**
 * @param {string} label @param {Provider[]} providers @param {string | null | undefined} initial
 * @param {{type?: ModelType, none?: string, hint?: Child}} [options] `none` labels the empty choice, and allows it.
 * @returns {Field<string>}
 */
export function modelPicker(label, providers, initial, { type = "chat", none, hint } = {}) {
  const groups = providers.flatMap(({ name, models }) => {
    const options = models
      .filter((model) => model.type === type)
      .map(({ id, prices }) => {
        const priced = prices?.input != null ? ` · ${price(prices.input)} in, ${price(prices.output)} out` : "";
        return h("option", { value: `${name}/${id}` }, `${name}/${id}${priced}`);
      });
    return options.length ? h("optgroup", { label: name }, options) : [];
  });
  const select = h("select", {}, none && optionsOf([["", none]]), groups, optionsOf([[TYPED, "Another model…"]]));
  if (initial) select.value = [...select.options].some((option) => option.value === initial) ? initial : TYPED;

  const choice = { node: labelled(label, select, hint), value: () => select.value };
  const typed = textField(`${label} name`, select.value === TYPED ? initial : "", {
    required: true,
    mono: true,
    placeholder: "provider/model",
    hint: "A model that is not listed under its provider has its default prices if it is a known one, and otherwise no cost.",
  });
  return {
    node: h(
      "div",
      "stack",
      choice.node,
      shownWhen(choice, (value) => value === TYPED, typed.node),
    ),
    value: () => (select.value === TYPED ? typed.value() : select.value),
  };
}
