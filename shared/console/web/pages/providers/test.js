// The smallest call to a provider, which is what ends its alert.

import { h } from "../../lib/dom.js";
import { modelName, words } from "../../lib/format.js";
import { textField } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { toast } from "../../ui/parts.js";

/** @param {View} view @param {Provider} provider @param {string} model */
export async function testModel(view, provider, model) {
  /** @type {Schemas["TestResult"]} */
  const { error } = await view.api.send("POST", ["providers", provider.name, "test"], { model });
  if (error) throw new Error(`${model} failed: ${words(error.kind)}.\n${error.message}`);
  toast(`${model} answered.`);
}

/** The agents that call a provider, each with the model. @param {View} view @param {Provider} provider */
export async function callersOf(view, { name }) {
  /** @type {Agent[]} */
  const agents = await view.api.all(["agents"]);
  const prefix = `${name.toLowerCase()}/`;
  return agents.flatMap((agent) => {
    const models = [agent.model, agent.parser_model ?? ""].map(modelName);
    const model = models.find((each) => each.toLowerCase().startsWith(prefix));
    return model ? { agent: agent.name, model: model.slice(prefix.length) } : [];
  });
}

/** Asks which model, since agents can call one that is not listed. @param {View} view @param {Provider} provider */
export async function testProvider(view, provider) {
  const [caller] = await callersOf(view, provider);
  const model = textField("Model id", caller?.model ?? provider.models[0]?.id, {
    required: true,
    mono: true,
    hint: caller ? `The agent ${caller.agent} calls this one.` : "As the vendor spells it.",
  });
  const action = () => testModel(view, provider, model.value());
  formDialog(
    { title: `Test ${provider.name}`, submit: "Test", action, done: view.reload, undo: view.reload },
    h("p", {}, "This makes one small call, which the vendor charges for."),
    model.node,
  );
}
