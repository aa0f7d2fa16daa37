// Asks for a new token in place, when going to the sign-in page would lose what was typed.

import { h } from "../lib/dom.js";
import { savedToken, saveToken } from "../lib/session.js";
import { announceSuccessor } from "../lib/tabs.js";
import { formDialog } from "../ui/forms.js";
import { toast } from "../ui/parts.js";
import { tokenField } from "./entrance.js";

/** @param {View} view @param {boolean} outlivesTab As the old token did, which another tab may have forgotten since. */
export function askForToken({ api, me }, outlivesTab) {
  const field = tokenField();
  const action = async () => {
    const { token, identity } = await field.checked();
    if (identity.team !== me.team || identity.name !== me.name) {
      throw new Error(`That token is not ${me.name}'s. To use it, copy what you typed, and sign out.`);
    }
    announceSuccessor(api.token, token);
    if (savedToken() !== token) saveToken(token, outlivesTab && !savedToken());
  };
  const node = formDialog(
    { title: "Sign in again", submit: "Sign in", dismiss: "Not now", action },
    h("p", {}, "What you typed stays on the page."),
    field.node,
  );
  /** Another tab may be given the token first, or may be someone else's. @param {Event} event */
  const finish = (event) => {
    if (!(event instanceof CustomEvent) || event.detail !== api.token) return;
    node.close();
    toast("Signed in. What you typed has not been saved or sent yet.");
  };
  addEventListener("token-replaced", finish);
  node.addEventListener("close", () => removeEventListener("token-replaced", finish));
}
