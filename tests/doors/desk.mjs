// The stage that knock.py has set, as a Node script reaches it.

import assert from "node:assert/strict";

/** @type {Record<"control" | "teamUrl" | "lossyUrl" | "token" | "image" | "instructions", string>} */
export const desk = JSON.parse(process.env.DESK ?? "");

/** Does one of the actions in knock.py's `remote_control`. @param {string} action */
export async function control(action, argument = "") {
  const reply = await fetch(`${desk.control}/${action}`, { method: "POST", body: argument });
  assert.equal(reply.status, 200);
  return JSON.parse(await reply.text()).value;
}

/** The messages of each request to the model that had these words. @param {string} words @returns {Promise<{role: string, content: string}[][]>} */
export const saw = (words) => control("saw", words);

/** @param {string} words @returns {Promise<{status: string}[]>} */
export const runsOf = (words) => control("runs", words);
