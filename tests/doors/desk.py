"""`oa dev` with the agent `desk`, its scripted model and MCP server, and a proxy that loses replies."""

import json
import re
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from typing import Any

from check import TEAM
from scripted import Scripted
from web import Handler, Server, send

INSTRUCTIONS = "Keep the house rules."
PATIENCE = 60
# A PNG of one pixel.
IMAGE = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Gates:
    """Named events, which either side may mention first."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.events: dict[str, threading.Event] = defaultdict(threading.Event)

    def __getitem__(self, name: str) -> threading.Event:
        with self.lock:
            return self.events[name]


class Model(Server):
    """Obeys the last paragraph of the latest message.

    A JSON list of `[tool, arguments]` has it make those calls, one a turn, and answer `got RESULTS`. Anything
    else it repeats as `heard TEXT`, and if that begins with `hold`, it stops after `heard ` until released.
    """

    def __init__(self) -> None:
        super().__init__(Turn)
        self.requests: list[Any] = []
        self.holding, self.released = Gates(), Gates()

    def saw(self, words: str) -> list[Any]:
        """The messages of each request that had these words."""
        return [each["messages"] for each in self.requests if words in json.dumps(each["messages"])]

    def release(self, words: str) -> None:
        self.released[words].set()


class Turn(Handler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.body())
        self.server.requests.append(request)
        messages = request["messages"]
        latest = max(index for index, message in enumerate(messages) if message["role"] == "user")
        said = text_of(messages[latest]).strip().split("\n\n")[-1]
        results = [text_of(message) for message in messages[latest:] if message["role"] == "tool"]
        calls = json.loads(said) if said.startswith("[[") else []
        # What llm-comply asks.
        if place := re.fullmatch(r"What is the weather in (.*)\?", said):
            calls = [["get_weather", {"location": place[1]}]]
        deltas: list[dict[str, Any]] = [{"content": "heard "}, {"content": said}]
        if len(results) < len(calls):
            name, arguments = calls[len(results)]
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"call_{len(messages)}", "type": "function", "function": function}
            deltas = [{"tool_calls": [call]}]
        elif calls:
            deltas = [{"content": "got "}, {"content": " ".join(results)}]
        # A check may have killed oa.
        with suppress(ConnectionError):
            self.answer(deltas, said, request.get("stream", False))

    def answer(self, deltas: list[dict[str, Any]], said: str, is_streamed: bool) -> None:
        reason = "tool_calls" if "tool_calls" in deltas[0] else "stop"
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        if is_streamed:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.frame({"choices": [{"index": 0, "delta": deltas[0]}]})
        if said.startswith("hold"):
            self.server.holding[said].set()
            self.server.released[said].wait(2 * PATIENCE)
        if is_streamed:
            for delta in deltas[1:]:
                self.frame({"choices": [{"index": 0, "delta": delta}]})
            self.frame({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage})
            self.wfile.write(b"data: [DONE]\n\n")
        else:
            message = {"role": "assistant", **deltas[0], "content": "".join(map(text_of, deltas))}
            self.reply(200, {"choices": [{"message": message, "finish_reason": reason}], "usage": usage})

    def frame(self, chunk: object) -> None:
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


class Shop(Server):
    """An MCP server with the one tool `refund`."""

    def __init__(self) -> None:
        super().__init__(ShopCall)
        self.calls: list[Any] = []


class ShopCall(Handler):
    server: Shop

    def do_POST(self) -> None:
        request = json.loads(self.body())
        result: dict[str, Any] = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        if request["method"] == "tools/call":
            self.server.calls.append(request["params"]["arguments"])
            result["content"] = [{"type": "text", "text": "refunded"}]
        elif request["method"] == "tools/list":
            result["tools"] = [{"name": "refund", "inputSchema": {"type": "object"}}]
        else:
            result |= {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        self.reply(200, {"jsonrpc": "2.0", "id": request.get("id"), "result": result})


class Lossy(Server):
    """Passes requests on to oa, and hangs up in place of the reply to each first try."""

    def __init__(self, oa: str) -> None:
        super().__init__(Relay)
        self.oa = oa
        self.lost = 0


class Relay(Handler):
    server: Lossy

    def do_POST(self) -> None:
        reply = send("POST", self.server.oa + self.path, self.body(), dict(self.headers))
        if self.headers["x-stainless-retry-count"] == "0":
            self.server.lost += 1
        else:
            self.reply_bytes(reply.status, [("content-type", reply.headers["content-type"])], reply.body)


class Desk(Scripted):
    def __init__(self, binary: str, stack: ExitStack) -> None:
        super().__init__(binary, stack)
        self.model, self.shop, self.lossy = Model(), Shop(), Lossy(self.env["OA_SERVER"])
        settings = {"baseUrl": self.host(self.model)}
        self.api("providers", {"name": "obedient", "kind": "openai-compatible", "settings": settings})
        self.api("mcp-servers", {"name": "shop", "url": self.host(self.shop)})
        agent = {"name": "desk", "model": "obedient/any", "instructions": INSTRUCTIONS}
        grant = {"name": "shop", "ask": ["refund"]}
        self.api("agents", {**agent, "ask_user": True, "client_tools": True, "mcp_servers": [grant]})
        self.token: str = self.api("members", {"name": "app", "role": "runner"})["token"]
        self.team_url = f"{self.env['OA_SERVER']}/teams/{TEAM}"
        self.openai_url = f"{self.team_url}/openai/v1"
        self.lossy_url = f"{self.host(self.lossy)}/teams/{TEAM}/openai/v1"

    def crash_while_holding(self, words: str) -> None:
        assert self.model.holding[words].wait(PATIENCE), f"the model was never sent `{words}`"
        self.kill_oa()
        self.model.release(words)
        self.serve_oa()

    def runs_of(self, words: str) -> list[Any]:
        return [run for run in self.api("runs?root=true&limit=200")["items"] if words in run["input"]]
