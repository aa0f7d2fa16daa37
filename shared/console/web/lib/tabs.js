// What the console's tabs in one browser tell each other: that a token was rotated, or that a role has changed.

import { replaceToken } from "./session.js";

/** A tab that closes in the middle of a rotation never reports its end. */
const LONGEST_ROTATION = 10_000;

/** @typedef {{rotating: true} | {from: string, to?: string} | {roles: true}} News */

const channel = new BroadcastChannel("oa");
/** @type {Map<string, string>} */
const successors = new Map();
/** @type {Promise<unknown> | undefined} */
let rotation;
let endRotation = () => {};

/** @param {News} news */
function hear(news) {
  if ("roles" in news) dispatchEvent(new Event("roles-changed"));
  else if ("rotating" in news) {
    rotation = new Promise((resolve) => setTimeout((endRotation = () => resolve(null)), LONGEST_ROTATION));
  } else {
    if (news.to && news.to !== news.from) {
      successors.set(news.from, news.to);
      replaceToken(news.from, news.to);
    }
    if (news.to) dispatchEvent(new CustomEvent("token-replaced", { detail: news.to }));
    endRotation();
  }
}
channel.addEventListener("message", (event) => hear(event.data));

/** @param {News} news */
function tell(news) {
  hear(news);
  channel.postMessage(news);
}

export const announceRoles = () => tell({ roles: true });

/** Moves every tab that holds the token `from` to `to`. @param {string} from @param {string} to */
export const announceSuccessor = (from, to) => tell({ from, to });

/** What `token` has been rotated to, or else itself. @param {string} token @returns {string} */
export const newest = (token) => (successors.has(token) ? newest(successors.get(token) ?? "") : token);

/** The old token is refused a moment before the new one is known, so a refusal waits for this. */
export const rotationOver = () => rotation;

/** Moves every tab that holds the token `from` to the one that `rotate` gives. @param {string} from @param {() => Promise<Member>} rotate */
export async function rotateOwn(from, rotate) {
  tell({ rotating: true });
  /** @type {Member | undefined} */
  let member;
  try {
    return (member = await rotate());
  } finally {
    tell({ from, to: member?.token ?? undefined });
  }
}
