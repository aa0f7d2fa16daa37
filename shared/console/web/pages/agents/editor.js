// The form that defines an agent, with its grants.

import { h } from "../../lib/dom.js";
import {
  across,
  checkField,
  checklist,
  jsonField,
  nameField,
  numberField,
  selectField,
  shownWhen,
  textField,
  wholeField,
} from "../../ui/fields.js";
import { form, guarded, locking } from "../../ui/forms.js";
import { modelPicker } from "../../ui/model-picker.js";
import { pageEditor } from "../../ui/page-editor.js";
import { button, group, link, toastSaved } from "../../ui/parts.js";
import { backtest } from "./backtest.js";
import { definitionOf } from "./definition.js";
import { apiGrants, serverGrants } from "./grants.js";

/** @param {View} view @param {Agent} [old] @param {(saved: Agent) => void} [changed] */
export default async function editor(view, old, changed) {
  const lists = ["providers", "mcp-servers", "apis", "skills", "agents", "loops"];
  const [providers, servers, apis, skills, agents, loops] = await Promise.all(
    lists.map((list) => view.api.all([list])),
  );
  const model = modelFields(view, providers, old?.model);
  const parserModel = typeof old?.parser_model === "string" ? { name: old.parser_model } : old?.parser_model;
  const parserName = modelPicker("Parser model", providers, parserModel?.name, { none: "The agent's own" });
  const patternHint = h("span");
  const fields = {
    name: nameField(old, "triage"),
    description: textField("Description", old?.description, {
      hint: "What it is for. Search and other agents find it by this.",
    }),
    instructions: textField("Instructions", old?.instructions, { rows: 7 }),
    model,
    pattern: selectField(
      "Pattern",
      loops.map(({ name }) => name),
      old?.pattern,
      { hint: patternHint },
    ),
    mcp_servers: serverGrants(view, servers, old?.mcp_servers ?? []),
    apis: apiGrants(view, apis, old?.apis ?? []),
    skills: checklist("Skills", skills, old?.skills ?? [], [
      "The team has none yet. ",
      link(view.href(["skills"]), "Add a skill"),
    ]),
    web: checkField("Search and read the web", old?.web, "Adds web_search and web_fetch."),
    decide: checkField("Ask the team's decision model", old?.decide, "Adds decide."),
    workspace: checkField("Work on files, with bash and Python", old?.workspace, "Adds bash. It has no network."),
    speak: checkField("Record speech", old?.speak, "Adds speak, on the team's speech model."),
    memory: selectField(
      "Keeps notes",
      [
        ["none", "None"],
        ["user", "On each user, shared with the team's other agents"],
        ["agent", "Of its own, which a user's run can only read"],
      ],
      old?.memory,
      { hint: "Adds remember, recall and forget." },
    ),
    ask_user: checkField("Ask a person questions", old?.ask_user, "Adds ask_user."),
    sleep: checkField("Sleep for up to 30 days", old?.sleep, "Adds sleep."),
    client_tools: checkField("Take tools from its caller", old?.client_tools, "Whoever starts a run answers them."),
    wait_seconds: wholeField("Longest wait, in seconds", old?.wait_seconds, {
      placeholder: "604800",
      hint: "For an approval, an answer, a client's tool or a server's task. The model is told when it expires.",
    }),
    tool_selection: selectField(
      "Tools offered to the model",
      [
        ["auto", "All, or the best fits when it has over 40"],
        ["all", "All of them"],
        ["graph", "The 12 that best fit the task, and a search"],
      ],
      old?.tool_selection,
    ),
    delegation: selectField(
      "May delegate to",
      [
        ["none", "No one"],
        ["listed", "Listed agents"],
        ["team", "Any agent in the team"],
      ],
      old?.delegation,
    ),
    delegates: checklist("Delegates", agents, old?.delegates ?? [], "The team has no other agents yet."),
    max_steps: wholeField("Most steps", old?.max_steps, { min: 1, placeholder: "25" }),
    steer_continuations: wholeField("Extra rounds for late messages", old?.steer_continuations, { placeholder: "1" }),
    token_budget: wholeField("Token budget", old?.token_budget, { placeholder: "1000000" }),
    tree_token_budget: wholeField("Budget with delegates", old?.tree_token_budget, {
      placeholder: "5 times the token budget",
    }),
    max_cost_usd: numberField("Most cost, USD", old?.max_cost_usd, {
      min: 0,
      placeholder: "No limit",
      hint: "With its delegates. Their models need prices.",
    }),
    retry_seconds: wholeField("Longest outage, in seconds", old?.retry_seconds, {
      placeholder: "900",
      hint: "For so long, a call is tried again while its vendor is down or limits its rate.",
    }),
    output_schema: jsonField("Output schema", old?.output_schema, {
      rows: 3,
      hint: "A JSON Schema. Leave it empty for an answer in prose.",
    }),
    parser: checkField("Fit a prose answer to the schema with a second model call", old?.parser),
    parser_model: { value: () => (parserName.value() ? { ...parserModel, name: parserName.value() } : undefined) },
  };
  const explain = () =>
    (patternHint.textContent = loops.find(({ name }) => name === fields.pattern.value())?.description);
  fields.pattern.node.addEventListener("change", explain);
  explain();

  const body = h(
    "fieldset",
    { class: "groups", disabled: !view.can("editor") },
    group(
      "Purpose",
      "Who the agent is, and what it is told.",
      fields.name.node,
      fields.description.node,
      fields.instructions.node,
    ),
    group("Model", "What thinks, and the loop that it works in.", model.node, fields.pattern.node),
    group(
      "Grants",
      "The agent can use nothing else. A grant that you take away also stops in live runs.",
      [fields.mcp_servers, fields.apis, fields.skills].map(({ node }) => node),
      across(fields.web, fields.decide),
      across(fields.workspace, fields.speak),
      fields.tool_selection.node,
    ),
    group("Memory", "A run starts with the notes that best fit its task.", fields.memory.node),
    group(
      "Delegation",
      "A delegate sees only its task, and uses its own model and grants.",
      fields.delegation.node,
      shownWhen(fields.delegation, (to) => to === "listed", fields.delegates.node),
    ),
    group(
      "Waiting",
      "A run that waits holds no compute.",
      across(fields.ask_user, fields.sleep, fields.client_tools),
      fields.wait_seconds.node,
    ),
    group(
      "Limits",
      "A run that needs more fails, and can be retried.",
      across(fields.max_steps, fields.steer_continuations),
      across(fields.token_budget, fields.tree_token_budget),
      across(fields.max_cost_usd, fields.retry_seconds),
    ),
    group(
      "Answer",
      "With a schema, only an answer that fits it succeeds.",
      fields.output_schema.node,
      fields.parser.node,
      shownWhen(fields.parser, Boolean, parserName.node),
    ),
  );
  if (!view.can("editor")) return body;

  const values = () => Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, field.value()]));
  if (!old) {
    const create = async () => {
      /** @type {Agent} */
      const saved = await view.api.send("POST", ["agents"], values());
      toastSaved(`Saved ${saved.name} as version ${saved.version}.`, saved);
      view.unsaved = false;
      view.go(["agents", saved.name]);
    };
    return form({ submit: "Create agent", action: () => locking(body, create) }, guarded(view, body));
  }
  /** @param {Agent} saved @param {Agent} was */
  const done = (saved, was) => {
    const isNew = saved.version !== was.version;
    toastSaved(isNew ? `Saved ${saved.name} as version ${saved.version}.` : "Nothing changed.", saved);
    changed?.(saved);
  };
  /** @type {HTMLElement} */
  const beside = button("Backtest", () => node.reportValidity() && backtest(view, old.name, request()));
  const edit = { old, values, requestOf: definitionOf, done, beside };
  const { node, request } = pageEditor(view, ["agents", old.name], edit, body);
  return node;
}

/** @param {View} view @param {Provider[]} providers @param {string | ModelChoice} [choice] @returns {Field<object>} */
function modelFields(view, providers, choice) {
  const old = typeof choice === "string" ? { name: choice } : choice;
  const hint = !providers.length && ["A run needs a provider. ", link(view.href(["providers"]), "Add one")];
  const name = modelPicker("Model", providers, old?.name, { hint });
  const maxTokens = wholeField("Most tokens in a reply", old?.max_tokens, { placeholder: "8192" });
  const thinking = selectField("Thinking", ["default", "off", "low", "medium", "high"], old?.thinking);
  const [temperature, topP] = [numberField("Temperature", old?.temperature), numberField("Top p", old?.top_p)];
  const stop = jsonField("Stop sequences", old?.stop, { placeholder: '["END"]' });
  const options = h("div", "stack", across(maxTokens, thinking), across(temperature, topP), stop.node);
  return {
    node: h(
      "div",
      "stack",
      name.node,
      h(
        "details",
        { class: "more", open: Object.keys(old ?? {}).length > 1 },
        h("summary", {}, "Model options"),
        options,
      ),
    ),
    value: () => ({
      ...old,
      name: name.value(),
      max_tokens: maxTokens.value(),
      thinking: thinking.value() === "default" && !old?.thinking ? undefined : thinking.value(),
      temperature: temperature.value(),
      top_p: topP.value(),
      stop: stop.value(),
    }),
  };
}
