// OpenAI's Node client at the door. python_client.py does the same with the one for Python.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import OpenAI from "openai";
import { control, desk, runsOf, saw } from "./desk.mjs";

const model = "desk";
const client = new OpenAI({ baseURL: `${desk.teamUrl}/openai/v1`, apiKey: desk.token, maxRetries: 0 });
const lookup = { name: "lookup", description: "Finds an order.", parameters: { type: "object" } };

/** @template Content @param {Content} content */
const user = (content) => ({ role: /** @type {const} */ ("user"), content });
/** @param {string} order */
const lookingUp = (order) => JSON.stringify([["lookup", { order }]]);
/** @param {string} given */
const ship = (given) => `${JSON.parse(given).order} shipped`;

test("it lists agents", async () => {
  const { data } = await client.models.list();
  assert.deepEqual(
    data.map(({ id }) => id),
    [model],
  );
  await assert.rejects(client.models.retrieve("nobody"), OpenAI.NotFoundError);
});

test("it chats, and leaves the instructions in place", async () => {
  const reply = await client.chat.completions.create({
    model,
    messages: [{ role: "system", content: "Be brief." }, user("hello")],
  });
  assert.equal(reply.choices[0].message.content, "heard hello");
  const [[system, note]] = await saw("Be brief.");
  assert.ok(system.content.startsWith(desk.instructions));
  assert.deepEqual([note.role, note.content.endsWith("Be brief.")], ["user", true]);
});

test("it streams a chat while the model writes", async () => {
  const stream = client.chat.completions.stream({ model, messages: [user("hold chat")] });
  assert.equal((await new Promise((resolve) => stream.on("content", resolve))).trim(), "heard");
  await control("release", "hold chat");
  assert.equal(await stream.finalContent(), "heard hold chat");
});

test("it streams a response while the model writes", async () => {
  const stream = client.responses.stream({ model, input: "hold response" });
  const first = await new Promise((resolve) => stream.on("response.output_text.delta", resolve));
  assert.equal(first.delta.trim(), "heard");
  await control("release", "hold response");
  assert.equal((await stream.finalResponse()).output_text, "heard hold response");
});

test("its own tool loop answers a tool in a streamed chat", async () => {
  const runner = client.chat.completions.runTools({
    model,
    stream: true,
    messages: [user(lookingUp("A1"))],
    tools: [{ type: "function", function: { ...lookup, function: ship } }],
  });
  assert.equal(await runner.finalContent(), "got A1 shipped");
  assert.deepEqual([(await saw("A1")).length, (await runsOf("A1")).length], [2, 1]);
});

test("it answers a tool in a response", async () => {
  /** @type {OpenAI.Responses.Tool[]} */
  const tools = [{ type: "function", strict: false, ...lookup }];
  const first = await client.responses.create({ model, tools, input: lookingUp("B2") });
  const [call] = first.output;
  assert.ok(call.type === "function_call");
  const second = await client.responses.create({
    model,
    tools,
    previous_response_id: first.id,
    input: [{ type: "function_call_output", call_id: call.call_id, output: "lost" }],
  });
  assert.deepEqual([second.output_text, (await runsOf("B2")).length], ["got lost", 1]);
});

test("it sends an image", async () => {
  await client.chat.completions.create({
    model,
    messages: [
      {
        role: "user",
        content: [
          { type: "text", text: "a picture" },
          { type: "image_url", image_url: { url: desk.image } },
        ],
      },
    ],
  });
  assert.ok(JSON.stringify(await saw("a picture")).includes(desk.image));
});

test("it continues a response", async () => {
  const first = await client.responses.create({ model, input: "at first" });
  await client.responses.create({ model, input: "and then", previous_response_id: first.id });
  const [[, ...rest]] = await saw("and then");
  assert.deepEqual(
    rest.map(({ content }) => content),
    ["at first", "heard at first", "and then"],
  );
});

test("a retry starts no second run", async () => {
  const lossy = client.withOptions({ baseURL: desk.lossyUrl, maxRetries: 1 });
  const chat = await lossy.chat.completions.create({ model, messages: [user("lost chat")] });
  assert.equal(chat.choices[0].message.content, "heard lost chat");
  const stream = lossy.responses.stream({ model, input: "lost response" });
  assert.equal((await stream.finalResponse()).output_text, "heard lost response");
  assert.equal(await control("lost"), 2);
  for (const words of ["lost chat", "lost response"]) {
    assert.deepEqual([(await saw(words)).length, (await runsOf(words)).length], [1, 1]);
  }
});

test("it fetches a background response after a crash", async () => {
  let response = await client.responses.create({ model, input: "hold background", background: true });
  const isLive = () => response.status === "queued" || response.status === "in_progress";
  assert.ok(isLive());
  await control("crash", "hold background");
  while (isLive()) {
    await setTimeout(50);
    // A connection that was kept from before the crash may be tried first.
    response = await client.responses.retrieve(response.id, {}, { maxRetries: 2 });
  }
  assert.deepEqual([response.status, response.output_text], ["completed", "heard hold background"]);
});
