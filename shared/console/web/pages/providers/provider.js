// Adding or editing a provider, with the settings form drawn from its kind's manifest.

import { fill, h } from "../../lib/dom.js";
import { editDialog } from "../../ui/editing.js";
import { across, checkField, numberField, secretField, selectField, textField } from "../../ui/fields.js";
import { toast } from "../../ui/parts.js";

/** The hosts that a kind's secrets can reach. @param {Manifest} manifest */
export const reach = ({ egress }) =>
  egress.map((to) => (typeof to === "string" ? to : `the host in ${to.setting}`)).join(", ") || "no host";

/** @param {View} view @param {ProviderKind[]} kinds @param {Provider} [old] */
export function editProvider(view, kinds, old) {
  editDialog(view, ["providers"], {
    adding: "Add provider",
    old,
    fieldsOf: (provider) => providerFields(kinds, provider),
    done: ({ name, alert }) => alert && toast(`Press Test beside ${name}: its alert ends when a call succeeds.`),
  });
}

/** @param {ProviderKind[]} kinds @param {Provider} [old] */
function providerFields(kinds, old) {
  const choice = selectField(
    "Kind",
    kinds.map(({ kind_id, label }) => [kind_id, label]),
    undefined,
    { readonly: Boolean(old) },
  );
  const name = textField("Name", old?.name, {
    readonly: Boolean(old),
    hint: !old && "Agents name its models NAME/MODEL. Leave it empty to use the kind's name.",
  });
  const holder = h("div", "stack");
  const chosen = () => kindFields(kinds.find(({ kind_id }) => kind_id === choice.value()) ?? kinds[0], old);
  let fields = chosen();
  fill(holder, fields.node);
  // A key that was typed for one vendor is never carried over to another.
  choice.node.addEventListener("change", () => fill(holder, (fields = chosen()).node));

  return {
    node: h("div", "stack", choice.node, name.node, holder),
    value: () => ({ name: name.value() || choice.value(), kind: choice.value(), ...fields.value() }),
  };
}

/** @param {ProviderKind} kind @param {Provider | undefined} old @returns {Field<object>} */
function kindFields(kind, old) {
  const settings = kind.settings.map((setting) => ({ key: setting.key, ...settingField(setting, old) }));
  const timeouts = /** @type {const} */ ([
    ["complete", "Completion", "30"],
    ["decision", "Decision", "10"],
    ["fetch", "Each fetch", "10"],
  ]).map(([key, label, placeholder]) => ({ key, ...numberField(label, old?.timeouts[key], { placeholder }) }));
  /** @param {(Field<unknown> & {key: string})[]} fields */
  const values = (fields) => Object.fromEntries(fields.map(({ key, value }) => [key, value()]));
  const ofPlugin = [
    h("details", "more", h("summary", {}, "Timeouts, in seconds"), across(...timeouts)),
    h("small", {}, `This plugin can reach ${reach(kind)}.`),
  ];
  return {
    node: h(
      "div",
      "stack",
      settings.map(({ node }) => node),
      kind.plugin && ofPlugin,
    ),
    value: () => ({ settings: values(settings), timeouts: values(timeouts) }),
  };
}

/** A setting that is left alone is not sent, and so follows its default. @param {Setting} setting @param {Provider | undefined} old @returns {Field<unknown>} */
function settingField({ key, title, type, options = [], default: fallback, required }, old) {
  const stored = old && Object.hasOwn(old.settings, key) ? old.settings[key] : undefined;
  const look = { required: required && fallback == null, placeholder: fallback?.toString() };
  if (type === "secret") return secretField(title, old?.secrets_set.includes(key) ?? false, look);
  if (type === "number") return numberField(title, /** @type {number | undefined} */ (stored), look);
  if (type === "boolean") {
    const box = checkField(title, Boolean(stored ?? fallback));
    return {
      node: box.node,
      value: () => (stored === undefined && box.value() === fallback ? undefined : box.value()),
    };
  }
  const unset = fallback == null ? "Not set" : `${fallback} (default)`;
  const field =
    type === "enum"
      ? selectField(title, [["", unset], ...options], stored?.toString(), look)
      : textField(title, stored?.toString(), look);
  return { node: field.node, value: () => field.value() || undefined };
}
