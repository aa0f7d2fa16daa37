// Says that the page's token was refused. It opens no dialog itself, which would take the keyboard in mid-word.

import { h } from "../lib/dom.js";
import { button } from "./parts.js";

/** Goes once there is a new token. @param {"notice" | "toast"} kind */
export function tokenNotice(kind) {
  const renew = button("Sign in again", () => dispatchEvent(new Event("token-wanted")));
  const node = h("div", `${kind} bad refused-token`, h("span", "grow", "Your token is no longer accepted."), renew);
  addEventListener("token-replaced", () => node.remove(), { once: true });
  return node;
}
