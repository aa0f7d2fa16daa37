// The team's settings.

import { address } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { across, checkField, numberField, secretField, selectField, shownWhen, textField } from "../ui/fields.js";
import { askFirst, formDialog } from "../ui/forms.js";
import { modelPicker } from "../ui/model-picker.js";
import { pageEditor } from "../ui/page-editor.js";
import { button, copyable, group, page, toast } from "../ui/parts.js";

const DEFAULT_RETENTION = 90;
const DAY = 86_400_000;

/** @param {View} view */
export default async function settings(view) {
  /** @type {[Settings, Provider[]]} */
  const [old, providers] = await Promise.all([view.api.get(["settings"]), view.api.all(["providers"])]);
  const { operator } = view.me;
  const fields = fieldsOf(view, providers, old);

  const body = h(
    "fieldset",
    { class: "groups", disabled: !view.can("admin") },
    group(
      "Models",
      "Those that belong to the team and not to one agent.",
      fields.default_model.node,
      fields.decision_model.node,
      fields.embedding_model.node,
      across(fields.transcription_model, fields.speech_model),
    ),
    group("Web search", "What web_search asks, for agents that are granted the web.", fields.search.node),
    group(
      "Limits",
      "At a limit, triggers and retries queue their runs, and other starts are refused. Live runs wait while the budget is spent. Under a budget, every model needs a price.",
      across(fields.monthly_budget_usd, fields.max_live_runs),
      fields.retention_days.node,
    ),
    group(
      "MCP endpoint",
      "An editor or another agent calls the team's agents here, with a member's token.",
      copyable(view.api.url(["mcp"])),
    ),
    operator &&
      group(
        "Operator",
        "Only the operator's token can do these.",
        fields.bedrock_role.node,
        h(
          "div",
          {},
          button("Delete this team", () => deleteTeam(view)),
        ),
      ),
  );
  if (!view.can("admin")) return page({ title: "Settings" }, body);
  const { node } = pageEditor(
    view,
    ["settings"],
    {
      old,
      values: () => valuesOf(fields),
      requestOf: (settings) => valuesOf(fieldsOf(view, providers, settings)),
      // Only what changed is sent, so that a limit of the operator's is not saved as the admin's own.
      method: "PATCH",
      check: (request, was) =>
        confirmRetention(was.retention_days, Number(request.retention_days ?? DEFAULT_RETENTION)),
      done: () => toast("Saved the settings."),
      // The hints follow what is saved, and a secret leaves its field.
      redraws: true,
    },
    body,
  );
  return page({ title: "Settings" }, node);
}

/** @param {Record<string, Field<unknown>>} fields */
const valuesOf = (fields) =>
  Object.fromEntries(
    Object.entries(fields).map(([key, { value }]) => [key, value() === "" ? null : (value() ?? null)]),
  );

/** @param {number} was @param {number} now */
function confirmRetention(was, now) {
  if (now >= was) return undefined;
  const oldest = new Date(Date.now() - now * DAY).toLocaleDateString("en", { dateStyle: "long" });
  return askFirst(
    { title: `Keep runs for ${plural(now, "day")} in place of ${count(was)}?`, submit: "Save, and delete older runs" },
    h(
      "p",
      {},
      `Every run that finished before ${oldest} is deleted for good, with its files and its part of a thread.`,
    ),
  );
}

/** @param {View} view @param {Provider[]} providers @param {Settings} old */
function fieldsOf({ me: { operator } }, providers, old) {
  /** @param {string} label @param {keyof Limits} key */
  const limit = (label, key) => {
    const ceiling = old.operator_limits[key];
    const hint = operator
      ? old[key] !== ceiling && `An admin has lowered it to ${old[key]}, and the lower figure holds.`
      : ceiling !== null && `The operator's limit is ${ceiling}.`;
    return numberField(label, operator ? ceiling : old[key], {
      min: 0,
      step: key === "max_live_runs" ? 1 : undefined,
      placeholder: "No limit",
      hint,
    });
  };
  return {
    default_model: modelPicker("Default model", providers, old.default_model, {
      none: "None",
      hint: "The built-in hub agent runs on it.",
    }),
    decision_model: modelPicker("Decision model", providers, old.decision_model, {
      type: "decision",
      none: "None",
      hint: "It answers the decide tool.",
    }),
    embedding_model: modelPicker("Embedding model", providers, old.embedding_model, {
      type: "embedding",
      none: "None",
      hint: "Lets search match meaning as well as words.",
    }),
    transcription_model: modelPicker("Transcription model", providers, old.transcription_model, {
      type: "transcription",
      none: "None",
      hint: "Writes out the audio that an agent's model cannot hear.",
    }),
    speech_model: modelPicker("Speech model", providers, old.speech_model, {
      type: "speech",
      none: "None",
      hint: "It answers the speak tool.",
    }),
    search: searchFields(old),
    monthly_budget_usd: limit("Monthly budget, USD", "monthly_budget_usd"),
    max_live_runs: limit("Most live runs", "max_live_runs"),
    retention_days: numberField("Days that finished runs are kept", old.retention_days, {
      min: 1,
      max: 3650,
      step: 1,
      placeholder: String(DEFAULT_RETENTION),
    }),
    bedrock_role: checkField("Let this team call Bedrock as the stack's own AWS role", old.bedrock_role),
  };
}

/** @param {Settings} old @returns {Field<object | null>} */
function searchFields({ search, secrets_set }) {
  const kind = selectField(
    "Search engine",
    [
      ["", "None"],
      ["brave", "Brave"],
      ["tavily", "Tavily"],
      ["searxng", "SearXNG"],
    ],
    search?.kind,
  );
  const url = textField("Search URL", search?.url, { mono: true, hint: "Required for SearXNG." });
  const key = secretField("Search API key", secrets_set.length > 0);
  return {
    node: h("div", "stack", kind.node, shownWhen(kind, Boolean, across(key, url))),
    value: () => (kind.value() ? { kind: kind.value(), url: url.value() || undefined, api_key: key.value() } : null),
  };
}

/** @param {View} view */
function deleteTeam(view) {
  const name = textField("Type the team's name to confirm", "", { required: true });
  const action = async () => {
    if (name.value() !== view.team) throw new Error(`The team's name is ${view.team}.`);
    await view.api.send("DELETE", []);
  };
  const done = () => {
    view.unsaved = false;
    location.hash = address(["-"]);
  };
  const warning = h("p", {}, "Its agents, runs, providers, secrets and members are deleted for good.");
  formDialog(
    { title: `Delete ${view.team}?`, submit: "Delete team", kind: "danger", action, done, undo: done },
    warning,
    name.node,
  );
}
