// An MCP server behind OAuth, on loopback. Its sign-in page lets anyone in at once, or nobody.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { mcpServer } from "./peers.js";

/** @import { AddressInfo } from "node:net" */

/** Its one tool is `orders`. `bearers` has the token of each call, and they count from `token-1`. @param {import("node:test").TestContext} t */
export async function oauthServer(t) {
  const inner = await mcpServer(t, { orders: { description: "Lists orders", result: "order 7" } });
  const state = { url: "", origin: "", refuses: false, issued: 0, bearers: /** @type {string[]} */ ([]) };
  const server = createServer(async (request, response) => {
    const { origin } = state;
    const { pathname, searchParams } = new URL(request.url ?? "", origin);
    const body = await text(request);
    /** @param {number} status @param {object} value @param {object} [headers] */
    const reply = (status, value, headers) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
    if (pathname.startsWith("/.well-known/oauth-protected-resource")) {
      return reply(200, { resource: state.url, authorization_servers: [origin] });
    }
    if (pathname === "/.well-known/oauth-authorization-server") {
      return reply(200, {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      });
    }
    if (pathname === "/register") return reply(201, { ...JSON.parse(body), client_id: "registered" });
    if (pathname === "/authorize") {
      const query = new URLSearchParams(state.refuses ? "error=access_denied" : "code=granted");
      query.set("state", searchParams.get("state") ?? "");
      return reply(302, {}, { location: `${searchParams.get("redirect_uri")}?${query}` });
    }
    if (pathname === "/token") return reply(200, { access_token: `token-${++state.issued}`, token_type: "Bearer" });
    if (pathname !== "/mcp" || request.method !== "POST") return reply(pathname === "/mcp" ? 405 : 404, {});
    const bearer = request.headers.authorization?.replace("Bearer ", "");
    if (!bearer) {
      const challenge = `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
      return reply(401, {}, { "www-authenticate": challenge });
    }
    if (JSON.parse(body).method === "tools/call") state.bearers.push(bearer);
    const answer = await fetch(inner.url, { method: "POST", body });
    response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  state.origin = `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`;
  state.url = `${state.origin}/mcp`;
  return state;
}
