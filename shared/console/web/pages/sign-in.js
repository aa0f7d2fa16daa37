// The last step of an OAuth sign-in. Anyone can send a link that ends here, so a code is posted only after a click,
// and whose sign-in it completes is read from the API and never from the link.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { forgetCallback, savedCallback } from "../lib/session.js";
import { form } from "../ui/forms.js";
import { button, card, empty, facts, link, muted, notice, page, toastSaved } from "../ui/parts.js";

/**
 * @typedef {object} Subject What a code would sign in, and to what.
 * @property {string} whose
 * @property {string} server
 * @property {string} effect
 * @property {Role} role
 * @property {string[]} post
 * @property {string[]} next The page to go on to.
 * @property {[string, Child][]} [details]
 * @property {string | false} [over] Why it can no longer be completed.
 */

/** @param {View} view */
export default async function signIn(view) {
  const callback = savedCallback();
  const subject = callback.get("team") === view.team && (await subjectOf(view, callback));
  if (!subject) {
    const next = "One begins at a server's page, or at a run that waits for it.";
    return page({ title: "Sign-in" }, empty("member", "No sign-in is under way", next));
  }
  const { whose, server, effect, role, post, next, details = [], over } = subject;
  const leave = () => {
    forgetCallback();
    view.go(next);
  };
  const code = callback.get("code");
  const failure = !code && `The sign-in did not succeed: ${(callback.get("error") ?? "no code came").slice(0, 200)}.`;
  const obstacle = failure || over || (!view.can(role) && `Someone with the ${role} role must complete it.`);
  const action = async () => {
    toastSaved(`Signed ${whose} in to ${server}.`, await view.api.send("POST", post, { code }));
    leave();
  };
  const body = obstacle
    ? [notice("warn", obstacle), h("div", "actions", button("Go back", leave))]
    : form(
        { submit: `Sign in ${whose}`, beside: button("Discard", leave), action },
        h("p", {}, effect),
        h("p", {}, muted("If you did not just sign in there for this purpose, discard it.")),
      );
  const about = facts([["For", h("strong", { dir: "auto" }, whose)], ["Server", h("code", {}, server)], ...details]);
  return page(
    { title: obstacle ? "Sign-in not completed" : "Complete this sign-in?" },
    h("div", "split", card(null, null, about, h("div", "pad stack", body))),
  );
}

/** @param {View} view @param {URLSearchParams} callback */
function subjectOf(view, callback) {
  const [wait, kind, name] = ["wait", "kind", "name"].map((key) => callback.get(key));
  if (wait) return ofUser(view, wait);
  return name && (kind === "mcp-servers" || kind === "apis") && ofTeam(view, kind, name);
}

/** @param {View} view @param {string} id @returns {Promise<Subject | undefined>} */
async function ofUser(view, id) {
  /** @type {Wait} */
  const wait = await view.api.get(["waits", id]);
  if (wait.kind !== "sign_in") return undefined;
  /** @type {Run} */
  const run = await view.api.get(["runs", wait.root_run]);
  return {
    whose: `the user ${run.user}`,
    server: wait.server ?? "",
    effect: "This user's runs will act as the account that you just signed in with, now and later.",
    role: "runner",
    post: ["waits", wait.id],
    next: ["runs", run.id],
    details: [["Asked by", link(view.href(["runs", run.id]), `a run of ${run.agent}`)]],
    over: wait.status !== "pending" && `The run no longer waits for it: ${words(wait.status)}.`,
  };
}

/** @param {View} view @param {"mcp-servers" | "apis"} kind @param {string} given @returns {Promise<Subject>} */
async function ofTeam(view, kind, given) {
  /** @type {Server | HttpApi} */
  const { name, auth, url } = await view.api.get([kind, given]);
  return {
    whose: `the team ${view.team}`,
    server: name,
    effect:
      auth === "oauth_user"
        ? "The account that you just signed in with will only list the tools. Each user signs in to call them."
        : "Every agent that is granted its tools will act as the account that you just signed in with.",
    role: "editor",
    post: [kind, name, "login", "complete"],
    next: [kind === "apis" ? "apis" : "servers", name],
    details: [["Address", url && h("code", {}, url)]],
  };
}
