// Labelled controls, each with the value that the API takes for it.

import { parseJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { json, messageOf } from "../lib/format.js";
import { filtered } from "./parts.js";

/** @typedef {{hint?: Child, required?: boolean, placeholder?: string, readonly?: boolean, mono?: boolean, rows?: number}} Look */
/** @typedef {Look & {min?: number, max?: number, step?: number}} NumberLook */

let made = 0;

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function labelled(label, control, hint) {
  control.id = `field-${++made}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    "field",
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {string} label @param {string | null | undefined} initial @param {Look} [look] @returns {Field<string>} */
export function textField(label, initial, { hint, mono, rows, ...rest } = {}) {
  // A one-line control would join the lines of a value that has several.
  if (/[\r\n]/.test(initial ?? "")) rows ??= 3;
  const shared = {
    ...rest,
    class: mono && "mono",
    spellcheck: mono && "false",
    autocomplete: "off",
    autocapitalize: !rows && "off",
  };
  const control = rows ? h("textarea", { ...shared, rows }) : h("input", { ...shared, type: "text" });
  control.value = initial ?? "";
  // Controls rewrite line ends, which must not count as an edit.
  const untouched = control.value;
  const lineEnd = initial?.includes("\r\n") && !/(?<!\r)\n/.test(initial) ? "\r\n" : "\n";
  const edited = () => (rows ? control.value.replaceAll("\n", lineEnd) : control.value.trim());
  return {
    node: labelled(label, control, hint),
    value: () => (control.value === untouched ? (initial ?? "") : edited()),
  };
}

/** A name cannot change once it is given. @param {{name: string} | undefined} old @param {string} placeholder */
export function nameField(old, placeholder) {
  return textField("Name", old?.name, {
    required: true,
    readonly: Boolean(old),
    placeholder,
    hint: !old && "Letters, digits, - and _.",
  });
}

/** @param {string} label @param {number | null | undefined} initial @param {NumberLook} [look] @returns {Field<number | undefined>} */
export function numberField(label, initial, { hint, step, ...rest } = {}) {
  const control = h("input", { ...rest, step: step ?? "any", type: "number", value: initial != null && json(initial) });
  const untouched = control.value;
  const edited = () => (control.value === "" ? undefined : control.valueAsNumber);
  return {
    node: labelled(label, control, hint),
    value: () => (control.value === untouched ? (initial ?? undefined) : edited()),
  };
}

/** A count of something. @param {string} label @param {number | null | undefined} initial @param {NumberLook} [look] */
export const wholeField = (label, initial, look) => numberField(label, initial, { min: 0, step: 1, ...look });

/** @param {(string | [string, string])[]} options Values, or pairs of a value and its label. @param {string | null} [chosen] */
export function optionsOf(options, chosen) {
  return options.map((option) => {
    const [value, label] = typeof option === "string" ? [option, option] : option;
    return h("option", { value, selected: value === chosen }, label);
  });
}

/** @param {string} label @param {(string | [string, string])[]} options @param {string | null} [initial] @param {Look} [look] @returns {Field<string>} */
export function selectField(label, options, initial, { hint, required, readonly } = {}) {
  const control = h("select", { required, disabled: readonly }, optionsOf(options, initial));
  return { node: labelled(label, control, hint), value: () => control.value };
}

/**
 * A choice in a toolbar, which acts at once.
 * @param {string} label @param {(string | [string, string])[]} options @param {string | undefined} chosen
 * @param {(value: string) => void} choose
 */
export function switcher(label, options, chosen, choose) {
  const select = h("select", { "aria-label": label }, optionsOf(options, chosen));
  select.addEventListener("change", () => choose(select.value));
  return select;
}

/**
 * A choice that leads to another address. Arrow keys make several in a row, each before the last one's page is drawn.
 * @param {string} label @param {(string | [string, string])[]} options @param {string | undefined} chosen
 * @param {(value: string) => string} hrefOf
 */
export const linkSwitcher = (label, options, chosen, hrefOf) =>
  switcher(label, options, chosen, (value) => (location.hash = hrefOf(value)));

/**
 * Text in a toolbar, which acts on Enter, or once it is cleared.
 * @param {string} label @param {string | null | undefined} initial @param {(value: string) => void} choose
 */
export function searchBox(label, initial, choose) {
  const input = h("input", { type: "search", "aria-label": label, placeholder: label, value: initial });
  input.addEventListener(
    "keydown",
    ({ key, isComposing }) => key === "Enter" && !isComposing && choose(input.value.trim()),
  );
  input.addEventListener("input", () => initial && !input.value && choose(""));
  return input;
}

/**
 * A page's filters, which live in its address. Using one also applies what is typed in the others.
 * @param {View} view @param {[string, string, (string | [string, string])[]?][]} filters Each is a key, a label, and any choices.
 */
export function filterBar(view, filters) {
  const apply = () => {
    location.hash = view.here(Object.fromEntries(filters.map(([key], index) => [key, controls[index].value.trim()])));
  };
  const controls = filters.map(([key, label, options]) => {
    const now = view.query.get(key) ?? "";
    return options ? switcher(label, options, now, apply) : searchBox(label, now, apply);
  });
  return h("div", "toolbar", controls);
}

/** @param {Child} label @param {boolean | undefined} initial @param {string} [hint] @returns {Field<boolean>} */
export function checkField(label, initial, hint) {
  const control = h("input", { type: "checkbox", checked: initial });
  return {
    node: h("label", "check", control, h("span", "grow", label, hint && h("small", {}, hint))),
    value: () => control.checked,
  };
}

/**
 * Undefined keeps the stored secret, and null clears it.
 * @param {string} label @param {boolean} isSet @param {Look} [look] @returns {Field<string | null | undefined>}
 */
export function secretField(label, isSet, { hint, required } = {}) {
  const placeholder = isSet && "Set. Leave empty to keep it.";
  const control = h("input", {
    type: "password",
    autocomplete: "new-password",
    placeholder,
    required: required && !isSet,
  });
  const clear = checkField("Remove the stored value", false);
  const node = labelled(label, control, hint);
  if (isSet && !required) node.append(clear.node);
  return { node, value: () => control.value.trim() || (clear.value() ? null : undefined) };
}

/** Empty is undefined. @param {string} label @param {unknown} initial @param {Look} [look] */
export function jsonField(label, initial, look) {
  const text = textField(label, initial == null ? "" : json(initial, look?.rows ? 2 : 0), { ...look, mono: true });
  const value = () => {
    try {
      return text.value().trim() ? parseJson(text.value(), true) : undefined;
    } catch (error) {
      throw new Error(`${label} is not JSON: ${messageOf(error)}`, { cause: error });
    }
  };
  return { node: text.node, value };
}

/** @param {string} label @param {Record<string, Scalar>} attributes @param {string} [hint] @returns {Field<File[]>} */
export function fileField(label, attributes, hint) {
  const control = h("input", { ...attributes, type: "file" });
  return { node: labelled(label, control, hint), value: () => [...(control.files ?? [])] };
}

/**
 * Keeps the order of `initial`, so that an untouched list is saved as it was.
 * @param {string} label @param {{name: string, description?: string}[]} options @param {string[]} initial
 * @param {Child} [whenNone] @returns {Field<string[]>}
 */
export function checklist(label, options, initial, whenNone) {
  const chosen = new Map(initial.map((name) => [name.toLowerCase(), name]));
  /** @param {{name: string, description?: string}} option */
  const row = ({ name, description }) => {
    const key = name.toLowerCase();
    const box = checkField(name, chosen.has(key), description);
    box.node.addEventListener("change", () => (box.value() ? chosen.set(key, name) : chosen.delete(key)));
    return box.node;
  };
  const list = options.length
    ? h(
        "div",
        "boxed",
        filtered(label.toLowerCase(), options, (rows) => h("div", "checklist", rows.map(row)), { isKept: false }),
      )
    : h("small", {}, whenNone);
  return { node: h("fieldset", "field", h("legend", {}, label), list), value: () => [...chosen.values()] };
}

/** Fields side by side. @param {...{node: HTMLElement}} fields */
export const across = (...fields) =>
  h(
    "div",
    "across",
    fields.map((field) => field.node),
  );

/** Shows `node` only while `wanted` holds of `field`. @template T @param {Field<T>} field @param {(value: T) => boolean} wanted @param {HTMLElement} node */
export function shownWhen(field, wanted, node) {
  // A disabled fieldset keeps hidden controls out of the browser's validation.
  const holder = h("fieldset", "stack", node);
  const update = () => (holder.hidden = holder.disabled = !wanted(field.value()));
  field.node.addEventListener("input", update);
  update();
  return holder;
}
