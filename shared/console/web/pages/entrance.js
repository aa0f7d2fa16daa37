// Signing in, and choosing a team.

import { address } from "../lib/address.js";
import { Api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { messageOf } from "../lib/format.js";
import { saveToken } from "../lib/session.js";
import { logo } from "../shell.js";
import { checkField, labelled, textField } from "../ui/fields.js";
import { form } from "../ui/forms.js";
import { button, filtered, link } from "../ui/parts.js";

/** @param {string} title @param {Child} about @param {...Child} body */
const entrance = (title, about, ...body) =>
  h(
    "main",
    "entrance",
    logo(),
    h("h1", { tabindex: -1 }, title),
    h("p", "muted", about),
    h("div", "card pad stack", body),
  );

export function tokenField() {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const hint = [
    "A team's admin gives out members' tokens. ",
    h("code", {}, "oa dev"),
    " prints where the operator's is kept.",
  ];
  const checked = async () => {
    const token = input.value.trim();
    if (!/^[ -~]+$/.test(token))
      throw new Error("That is not a token: it has characters that no token has. Copy it again.");
    /** @type {Identity} */
    const identity = await new Api(token).get(["whoami"]).catch((cause) => {
      // The refusal is of this field, and not of the page's own token.
      throw new Error(messageOf(cause), { cause });
    });
    return { token, identity };
  };
  return { node: labelled("Token", input, hint), checked };
}

/** @param {() => unknown} then */
export function signIn(then) {
  const field = tokenField();
  const stay = checkField("Stay signed in on this browser", false);
  const action = async () => {
    saveToken((await field.checked()).token, stay.value());
    await then();
  };
  return entrance(
    "Sign in to oa",
    "On-demand agents for your team.",
    form({ submit: "Sign in", action }, field.node, stay.node),
  );
}

/** @param {Api} api @param {Identity} me @param {() => void} signOut */
export async function chooseTeam(api, me, signOut) {
  /** @type {Schemas["Team"][]} */
  const teams = await api.all(["teams"]);
  const name = textField("New team", "", { required: true, placeholder: "platform" });
  const action = async () => {
    const team = await api.send("POST", ["teams"], { name: name.value() });
    location.hash = address([team.name, "runs"]);
  };
  const list = filtered("teams", teams, (rows) =>
    h(
      "div",
      "teams",
      rows.map((team) => link(address([team.name, "runs"]), team.name)),
    ),
  );
  const leave = button("Sign out", signOut);
  return entrance(
    teams.length ? "Choose a team" : "Create your first team",
    "A team has its own agents, providers, runs and members.",
    teams.length > 0 && h("div", "boxed", list),
    me.operator ? form({ submit: "Create team", action, beside: leave }, name.node) : leave,
  );
}
