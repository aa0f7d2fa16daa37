"""A scripted Chat Completions server and an MCP server with one tool, `echo`, on one loopback port."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

OUTPUT_TOKENS = 5


class Peer(ThreadingHTTPServer):
    """The model calls `echo` with 1 KiB in each of `tool_turns` turns, then answers "done".

    An input that is JSON names one call instead, whose result is the answer.
    """

    request_queue_size = 128

    def __init__(self, tool_turns: int = 0) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tool_turns, self.calls = tool_turns, 0
        self.inputs: list[str] = []
        self.echoed: list[str] = []
        self.system = ""
        self.seconds_a_call, self.under_way, self.most_at_once = 0.0, 0, 0
        self.lock, self.gate = threading.Lock(), threading.Event()
        self.stream_gate = threading.Event()
        self.gate.set()
        self.stream_gate.set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.gate.set()
        self.stream_gate.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        """A caller that was killed takes no reply."""

    def complete(self, request: Json) -> Json:
        messages = request["messages"]
        text = next(message["content"] for message in messages if message["role"] == "user")
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        with self.lock:
            self.calls += 1
            self.inputs.append(text)
            self.system = messages[0]["content"] if messages[0]["role"] == "system" else ""
            self.under_way += 1
            self.most_at_once = max(self.most_at_once, self.under_way)
        self.gate.wait()
        time.sleep(self.seconds_a_call)
        with self.lock:
            self.under_way -= 1
        usage = {"prompt_tokens": 10, "completion_tokens": OUTPUT_TOKENS}
        return {**self.turn(text, messages), "usage": usage}

    def turn(self, text: str, messages: list[Json]) -> Json:
        if text.startswith("{"):
            last = messages[-1]
            return answer(last["content"]) if last["role"] == "tool" else call(0, **json.loads(text))
        turn = sum(message["role"] == "tool" for message in messages)
        if turn >= self.tool_turns:
            return answer("done")
        return call(turn, "tools__echo", {"text": os.urandom(512).hex()})


def task(name: str, **arguments: Any) -> str:
    """The input that has the model make this one call."""
    return json.dumps({"name": name, "arguments": arguments})


def answer(text: str) -> Json:
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


def call(turn: int, name: str, arguments: Json) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": f"call{turn}", "type": "function", "function": function}]
    return {"choices": [{"message": {"tool_calls": calls}, "finish_reason": "tool_calls"}]}


def serve_mcp(peer: Peer, method: str, parameters: Json) -> Json:
    match method:
        case "initialize":
            info = {"name": "echo", "version": "1"}
            return {
                "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
            }
        case "tools/list":
            return {"result": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            peer.echoed.append(parameters["arguments"]["text"])
            return {"result": {"content": [{"type": "text", "text": parameters["arguments"]["text"]}]}}
        case _:
            return {"error": {"code": -32601, "message": "no such method"}}


class Handler(BaseHTTPRequestHandler):
    server: Peer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request.get("stream"):
            self.stream(self.server.complete(request))
        elif self.path != "/mcp":
            self.reply(200, self.server.complete(request))
        elif "id" in request:
            outcome = serve_mcp(self.server, request["method"], request.get("params", {}))
            self.reply(200, {"jsonrpc": "2.0", "id": request["id"], **outcome})
        else:
            self.reply(202, {})

    def reply(self, status: int, body: Json) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def stream(self, completion: Json) -> None:
        """The whole message in one piece, and its end only when `stream_gate` is open."""
        (choice,) = completion["choices"]
        calls = [{"index": n, **each} for n, each in enumerate(choice["message"].get("tool_calls", []))]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        piece = {"choices": [{"index": 0, "delta": choice["message"] | {"tool_calls": calls}}]}
        self.wfile.write(f"data: {json.dumps(piece)}\n\n".encode())
        if not calls:
            self.server.stream_gate.wait()
        end = completion | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        self.wfile.write(f"data: {json.dumps(end)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: Any) -> None:
        pass
