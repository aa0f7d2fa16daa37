"""`oa dev` with one team, whose model `scripted/any` does as its input says."""

import json
import threading
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from check import TEAM, Check

MODEL = "scripted/any"


class Model(BaseHTTPRequestHandler):
    """Makes the calls in the latest input, a JSON object of arguments by tool, and answers with their results.

    It refuses any other input.
    """

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        latest = max(index for index, message in enumerate(messages) if message["role"] == "user")
        try:
            script = json.loads(messages[latest]["content"])
        except ValueError:
            self.reply(400, {"error": {"message": "The input is not a script."}})
            return
        results = [message["content"] for message in messages[latest:] if message["role"] == "tool"]
        message: dict[str, Any] = {"role": "assistant", "content": json.dumps(results)}
        if script and not results:
            message["content"] = None
            message["tool_calls"] = [
                {
                    "id": f"call_{latest}_{n}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(arguments)},
                }
                for n, (name, arguments) in enumerate(script.items())
            ]
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        self.reply(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})

    def reply(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Scripted(Check):
    def __init__(self, binary: str, stack: ExitStack) -> None:
        super().__init__(binary, stack)
        self.start_oa()
        settings = {"baseUrl": self.host(ThreadingHTTPServer(("127.0.0.1", 0), Model))}
        self.api("providers", {"name": "scripted", "kind": "openai-compatible", "settings": settings})

    def host(self, server: TCPServer) -> str:
        """Runs the server in a thread, and gives its URL."""
        self.stack.enter_context(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_address[1]}"

    def api(self, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            f"{self.env['OA_SERVER']}/teams/{TEAM}/{path}",
            None if body is None else json.dumps(body).encode(),
            {"authorization": f"Bearer {self.env['OA_TOKEN']}", "content-type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
            return json.load(reply)
