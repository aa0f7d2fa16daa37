// AG-UI's own client at the door. It refuses events that are out of order, and accepts a stream that is cut.

import assert from "node:assert/strict";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { control, desk, runsOf, saw } from "./desk.mjs";

/** @import { ResumeEntry, RunFinishedEvent } from "@ag-ui/client" */

const tools = [{ name: "lookup", description: "Finds an order.", parameters: { type: "object" } }];

/** @param {HttpAgent} agent @param {ResumeEntry[]} [resume] */
async function outcomeOf(agent, resume) {
  /** @type {{type: string}[]} */
  const events = [];
  await agent.runAgent({ tools, resume }, { onEvent: ({ event }) => void events.push(event) });
  assert.equal(events.at(-1)?.type, "RUN_FINISHED", JSON.stringify(events));
  return /** @type {RunFinishedEvent} */ (events.at(-1)).outcome;
}

/** @param {HttpAgent} agent @param {string} reason @param {ResumeEntry[]} [resume] */
async function interruptOf(agent, reason, resume) {
  const outcome = await outcomeOf(agent, resume);
  assert.ok(outcome?.type === "interrupt", JSON.stringify(outcome));
  assert.deepEqual(
    outcome.interrupts.map((interrupt) => interrupt.reason),
    [reason],
  );
  return outcome.interrupts[0];
}

/** Answers a client tool and a question, and gives the approval that follows. @param {string} token @param {string} order */
async function upToTheApproval(token, order) {
  const headers = { authorization: `Bearer ${token}` };
  const agent = new HttpAgent({ url: `${desk.teamUrl}/agents/desk/ag-ui`, headers });
  const calls = [
    ["lookup", { order }],
    ["ask_user", { question: "Which colour?" }],
    ["shop__refund", { order }],
  ];
  agent.addMessage({ id: "first", role: "user", content: JSON.stringify(calls) });
  await outcomeOf(agent);
  const [call] = agent.messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  assert.deepEqual([call.function.name, JSON.parse(call.function.arguments)], ["lookup", { order }]);

  agent.addMessage({ id: "result", role: "tool", toolCallId: call.id, content: "shipped" });
  const question = await interruptOf(agent, "input_required");
  assert.equal(question.message, "Which colour?");
  const approval = await interruptOf(agent, "confirmation", [
    { interruptId: question.id, status: "resolved", payload: { answer: "blue" } },
  ]);
  assert.ok(!JSON.stringify(await control("refunds")).includes(order));
  return { agent, approval };
}

/** @param {HttpAgent} agent @param {string} order */
async function assertAnswered(agent, order) {
  assert.equal(agent.messages.at(-1)?.content, "got shipped blue refunded");
  assert.deepEqual((await control("refunds")).at(-1), { order });
  assert.equal((await saw(order)).length, 4);
  assert.deepEqual(
    (await runsOf(order)).map(({ status }) => status),
    ["succeeded"],
  );
}

test("a member completes a run with a client tool, a question and an approval in it", async () => {
  const { agent, approval } = await upToTheApproval(await control("member", "admin"), "A1");
  const outcome = await outcomeOf(agent, [
    { interruptId: approval.id, status: "resolved", payload: { approved: true } },
  ]);
  assert.deepEqual(outcome, { type: "success" });
  await assertAnswered(agent, "A1");
});

test("an end user goes on once a member has approved, and is shown no result of the agent's tools", async () => {
  const { agent, approval } = await upToTheApproval(await control("user", "customer"), "B2");
  await control("approve", approval.id);
  assert.deepEqual(await outcomeOf(agent, [{ interruptId: approval.id, status: "resolved" }]), { type: "success" });
  await assertAnswered(agent, "B2");
  assert.deepEqual(
    agent.messages.filter(({ role }) => role === "tool").map(({ content }) => content),
    ["shipped", "done", "done"],
  );
});
