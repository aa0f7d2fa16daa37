"""`oa dev` with one team, whose model `scripted/any` does as its input says."""

import json
import threading
from contextlib import ExitStack
from socketserver import TCPServer
from typing import Any

from check import TEAM, Check
from web import Handler, Reply, Server, send

MODEL = "scripted/any"


class Model(Handler):
    """Makes the calls in the latest input, a JSON object of arguments by tool, and answers with their results.

    To call one tool several times, the input is a list of `[tool, arguments]`. It refuses any other input.
    """

    def do_POST(self) -> None:
        messages = json.loads(self.body())["messages"]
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
                for n, (name, arguments) in enumerate(script.items() if isinstance(script, dict) else script)
            ]
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        self.reply(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})


class Scripted(Check):
    def __init__(self, binary: str, stack: ExitStack) -> None:
        super().__init__(binary, stack)
        self.start_oa()
        settings = {"baseUrl": self.host(Server(Model))}
        self.api("providers", {"name": "scripted", "kind": "openai-compatible", "settings": settings})

    def host(self, server: TCPServer) -> str:
        """Runs the server in a thread, and gives its URL."""
        self.stack.enter_context(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_address[1]}"

    def request(self, method: str, path: str, body: object = None, token: str | None = None) -> Reply:
        """To a route of the team, as the operator unless `token` is given."""
        headers = {
            "authorization": f"Bearer {token or self.env['OA_TOKEN']}",
            "content-type": "application/json",
        }
        content = None if body is None else json.dumps(body).encode()
        return send(method, f"{self.env['OA_SERVER']}/teams/{TEAM}/{path}", content, headers)

    def api(self, path: str, body: object = None, token: str | None = None) -> Any:
        return self.request("GET" if body is None else "POST", path, body, token).json()
