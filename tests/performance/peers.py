"""A scripted Chat Completions server and an MCP server with one tool, `echo`, on one loopback port.

The model `turns-N` calls `echo` with 1 KiB in each of N turns, and then answers. `slow` answers after
2 seconds. Both do as little as they can, since their time counts against whoever calls them.
"""

import asyncio
import base64
import json
import random
import re
import socket
from typing import Any

import growth_peers
import uvloop
from aiohttp import web

SLOW_SECONDS = 2
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
ECHO = {
    "name": "echo",
    "description": "Gives its text back.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
MODEL = re.compile(rb'"model": ?"(?:turns-(\d+)|slow)"')
TOOL = re.compile(rb'"name": ?"(\w*echo)"')
STREAM = re.compile(rb'"stream": ?true')

# Random, so that compression cannot flatter what is stored.
noise = random.Random(0)
counts = {"echoes": 0, "waiting": 0, "most_waiting": 0}


async def complete(request: web.Request) -> web.Response:
    body = await request.read()
    model, tool = MODEL.search(body), TOOL.search(body)
    assert model and tool
    if model[1] is None:
        counts["waiting"] += 1
        counts["most_waiting"] = max(counts["most_waiting"], counts["waiting"])
        await asyncio.sleep(SLOW_SECONDS)
        counts["waiting"] -= 1
    turn = body.count(b'"tool_call_id"')
    message: dict[str, Any] = {"role": "assistant", "content": "done"}
    if turn < int(model[1] or 0):
        arguments = json.dumps({"text": base64.b64encode(noise.randbytes(768)).decode()})
        function = {"name": tool[1].decode(), "arguments": arguments}
        call = {"index": 0, "id": f"call_{turn}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    reply = {"id": f"reply_{turn}", "created": 0, "model": "scripted", "usage": USAGE}
    if not STREAM.search(body):
        return web.json_response(
            {**reply, "object": "chat.completion", "choices": [{**choice, "message": message}]}
        )
    chunk = {**reply, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
    return web.Response(
        text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream"
    )


async def mcp(request: web.Request) -> web.Response:
    call = json.loads(await request.read())
    if "id" not in call:
        return web.Response(status=202)
    answer: dict[str, Any]
    match call["method"]:
        case "tools/call":
            counts["echoes"] += 1
            answer = {"result": {"content": [{"type": "text", "text": call["params"]["arguments"]["text"]}]}}
        case "tools/list":
            answer = {"result": {"tools": [ECHO]}}
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}}
            answer = {"result": {"protocolVersion": "2025-11-25", **about}}
        case _:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
    return web.json_response({"jsonrpc": "2.0", "id": call["id"], **answer})


async def report(_: web.Request) -> web.Response:
    return web.json_response({**counts, **growth_peers.counts})


def main() -> None:
    app = web.Application(client_max_size=64 << 20)
    app.add_routes(
        [web.post("/v1/chat/completions", complete), web.post("/mcp", mcp), web.get("/counts", report)]
    )
    app.add_routes(growth_peers.routes)
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, backlog=4096, print=None, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main()
