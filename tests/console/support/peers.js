// A scripted model and an MCP server, on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @import { ServerResponse } from "node:http" */
/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */

/** @typedef {{role: string, content: string | null}} Message */
/** @typedef {{think?: string, say?: (string | Promise<unknown>)[], calls?: [string, object | string][], status?: number, error?: string}} Turn A promise in `say` holds the stream. */

/** @template Body @param {TestContext} t @param {(body: Body, response: ServerResponse, sent: string) => unknown} answer */
async function serve(t, answer) {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const sent = await text(request);
    await answer(JSON.parse(sent), response, sent);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`;
}

/** @param {ServerResponse} response @param {number} status @param {object} body */
const reply = (response, status, body) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));

/** A promise that the test resolves. */
export function gate() {
  let open = () => {};
  const opened = new Promise((resolve) => (open = () => resolve(null)));
  return { opened, open };
}

/**
 * Speaks Chat Completions.
 * @param {TestContext} t
 * @param {(turn: {step: number, system: string, messages: Message[], temperature?: number}) => Turn} script `step` counts from 0.
 */
export function scriptedModel(t, script) {
  return serve(
    t,
    async (/** @type {{messages: Message[], stream?: boolean, temperature?: number}} */ body, response) => {
      const { messages, stream, temperature } = body;
      const step = messages.filter(({ role }) => role === "assistant").length;
      const system = messages.find(({ role }) => role === "system")?.content ?? "";
      const { think, say = [], calls = [], status, error } = script({ step, system, messages, temperature });
      if (status) return reply(response, status, { error: { message: error } });
      const tool_calls = calls.map(([name, given], index) => ({
        index,
        id: `call_${step}_${index}`,
        type: "function",
        function: { name, arguments: typeof given === "string" ? given : JSON.stringify(given) },
      }));
      const finish_reason = calls.length ? "tool_calls" : "stop";
      const usage = { prompt_tokens: 1200 + 400 * step, completion_tokens: 80 };
      if (!stream) {
        await Promise.all(say);
        const content = say.filter((part) => typeof part === "string").join("");
        return reply(response, 200, {
          choices: [{ message: { role: "assistant", content, tool_calls }, finish_reason }],
          usage,
        });
      }
      const send = (/** @type {object} */ chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
      response.writeHead(200, { "content-type": "text/event-stream" });
      if (think) send({ choices: [{ index: 0, delta: { reasoning_content: think } }] });
      for (const part of say) {
        if (typeof part === "string") send({ choices: [{ index: 0, delta: { content: part } }] });
        else await part;
      }
      send({ choices: [{ index: 0, delta: { tool_calls }, finish_reason }], usage });
      response.end("data: [DONE]\n\n");
    },
  );
}

/**
 * @param {TestContext} t @param {Record<string, {description: string, result: string | Promise<string>}>} tools
 * @param {string} [instructions]
 */
export async function mcpServer(t, tools, instructions) {
  /** @typedef {{name: string, arguments: object}} Call */
  /** @type {Call[]} */
  const calls = [];
  /** The same as they were sent, with every digit. @type {string[]} */
  const bodies = [];
  const url = await serve(
    t,
    async (/** @type {{id?: number, method: string, params: Call}} */ { id, method, params }, response, sent) => {
      const answer = (/** @type {object} */ result) => reply(response, 200, { jsonrpc: "2.0", id, result });
      if (id === undefined) return response.writeHead(202).end();
      if (method === "initialize") {
        return answer({
          protocolVersion: "2025-06-18",
          capabilities: { tools: {} },
          serverInfo: { name: "test", version: "1" },
          instructions,
        });
      }
      if (method === "tools/list") {
        return answer({
          tools: Object.entries(tools).map(([name, { description }]) => ({
            name,
            description,
            inputSchema: { type: "object" },
          })),
        });
      }
      if (method !== "tools/call")
        return reply(response, 200, { jsonrpc: "2.0", id, error: { code: -32601, message: "no such method" } });
      bodies.push(sent);
      calls.push({ name: params.name, arguments: params.arguments });
      answer({ content: [{ type: "text", text: await tools[params.name].result }] });
    },
  );
  return { url: `${url}/mcp`, calls, bodies };
}

/**
 * A server of revision 2026-07-28 with the one tool `book`, whose calls and tasks `script` answers.
 * @param {TestContext} t @param {(method: string, params: {inputResponses?: object}) => object} script
 */
export async function suspendingServer(t, script) {
  const cached = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
  /** @type {Record<string, object>} */
  const fixed = {
    "server/discover": { ...cached, supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
    "tools/list": { ...cached, tools: [{ name: "book", inputSchema: { type: "object" } }] },
  };
  const url = await serve(
    t,
    (/** @type {{id: number, method: string, params: object}} */ { id, method, params }, response) =>
      reply(response, 200, { jsonrpc: "2.0", id, result: fixed[method] ?? script(method, params) }),
  );
  return `${url}/mcp`;
}
