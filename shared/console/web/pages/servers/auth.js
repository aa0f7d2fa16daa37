// Whom a server's calls act for, and the team's own sign-in to it.

import { webUrl } from "../../lib/address.js";
import { h } from "../../lib/dom.js";
import { across, secretField, selectField, shownWhen, textField } from "../../ui/fields.js";
import { formDialog } from "../../ui/forms.js";
import { button, toast } from "../../ui/parts.js";

/** @type {Record<Server["auth"], string>} */
const KINDS = {
  token: "A stored token, or none",
  caller: "The token that each run brings",
  oauth: "OAuth: one sign-in for the team",
  oauth_user: "OAuth: each user's own sign-in",
  client_credentials: "OAuth: client credentials",
};

export const signsIn = (/** @type {string} */ auth) => auth === "oauth" || auth === "oauth_user";
const hasClient = (/** @type {string} */ auth) => signsIn(auth) || auth === "client_credentials";

/** @param {Server | HttpApi} server @returns {[string, Child][]} */
export const authFacts = ({ url, auth, client_id, scopes, user_header }) => [
  ["Authorization", url && KINDS[auth]],
  ["Client id", client_id],
  ["Scopes", scopes.join(" ")],
  ["User header", user_header],
];

/** @param {Server | HttpApi} [old] @returns {Field<object>} */
export function authFields(old) {
  const isSet = (/** @type {string} */ secret) => old?.secrets_set.includes(secret) ?? false;
  const auth = selectField("Authorization", Object.entries(KINDS), old?.auth);
  const tokenHint = h("span");
  const token = secretField("Bearer token", isSet("token"), { hint: tokenHint });
  const explain = () =>
    (tokenHint.textContent = ["caller", "oauth_user"].includes(auth.value()) ? "Used only to list the tools." : "");
  auth.node.addEventListener("change", explain);
  explain();
  const userHeader = textField("User header", old?.user_header, {
    mono: true,
    hint: "Carries the id of the run's user, which is otherwise not sent.",
  });
  const client = {
    client_id: textField("Client id", old?.client_id, { mono: true, hint: "Empty lets oa register for a sign-in." }),
    issuer: textField("Issuer", old?.issuer, { mono: true }),
    authorization_url: textField("Authorization URL", old?.authorization_url, { mono: true }),
    token_url: textField("Token URL", old?.token_url, { mono: true }),
    client_metadata_url: textField("Client metadata URL", old?.client_metadata_url, { mono: true }),
  };
  const secret = secretField("Client secret", isSet("client_secret"));
  const scopes = textField("Scopes", old?.scopes.join(" "), { mono: true, hint: "Separated by spaces." });
  const { client_id, ...endpoints } = client;
  const more = h(
    "details",
    { class: "more", open: Object.values(endpoints).some((field) => field.value()) },
    h("summary", {}, "Addresses that cannot be discovered"),
    h(
      "div",
      "stack",
      Object.values(endpoints).map(({ node }) => node),
    ),
  );
  const clientValues = () => ({
    ...Object.fromEntries(Object.entries(client).map(([key, field]) => [key, field.value() || undefined])),
    client_secret: secret.value(),
    scopes: scopes.value().split(/\s+/).filter(Boolean),
  });
  return {
    node: h(
      "div",
      "stack",
      auth.node,
      shownWhen(auth, hasClient, h("div", "stack", across(client_id, secret), scopes.node, more)),
      across(token, userHeader),
    ),
    value: () => ({
      auth: auth.value(),
      token: token.value(),
      user_header: userHeader.value() || undefined,
      ...(hasClient(auth.value()) ? clientValues() : { client_secret: isSet("client_secret") ? null : undefined }),
    }),
  };
}

/** @param {View} view @param {string[]} path @param {Server | HttpApi} server */
export function loginButtons(view, path, { name, auth }) {
  const login = async () => {
    const url = webUrl((await view.api.send("POST", [...path, "login"], {})).url);
    if (!url) throw new Error("The server's sign-in page is not a web address.");
    location.assign(url);
  };
  const action = async () => {
    await view.api.send("DELETE", [...path, "login"]);
    toast(`The team is signed out of ${name}.`);
  };
  const logout = () =>
    formDialog(
      { title: `Sign the team out of ${name}?`, submit: "Sign the team out", kind: "danger", action },
      h("p", {}, `Its tools cannot be ${auth === "oauth" ? "called" : "listed again"} until an editor signs in.`),
    );
  return signsIn(auth) && [button("Sign the team out", logout), button("Sign in", login, { icon: "member" })];
}
