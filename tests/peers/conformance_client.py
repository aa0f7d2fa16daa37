"""The client that the MCP conformance suite starts, with its server's URL. Start it with tests/peers/conformance.

A scripted model calls the scenario's tools through `oa dev`, and each question is answered through the API.
"""

import json
import os
import sys
import threading
import time
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from check import TEAM, Check, expect

# Each tool, with what it gives in the end.
ASKING = {"test_mrtr_echo_state": "echo-state-ok", "test_mrtr_no_state": "no-state-ok"}
PLAIN = {"test_mrtr_unrelated": "unrelated-ok", "test_mrtr_no_result_type": "no-result-type-test-ok"}


class Model(BaseHTTPRequestHandler):
    """Calls the tools that the latest input names, in one turn, and answers with their results as JSON."""

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        latest = max(index for index, message in enumerate(messages) if message["role"] == "user")
        results = [message["content"] for message in messages[latest:] if message["role"] == "tool"]
        message: dict[str, Any] = {"role": "assistant", "content": json.dumps(results) if results else None}
        if not results:
            names = [word for word in messages[latest]["content"].split() if "__" in word]
            message["tool_calls"] = [
                {
                    "id": f"call_{latest}_{n}",
                    "type": "function",
                    "function": {"name": name, "arguments": "{}"},
                }
                for n, name in enumerate(names)
            ]
        choice = {"index": 0, "message": message, "finish_reason": "stop" if results else "tool_calls"}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Client(Check):
    def api(self, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            f"{self.env['OA_SERVER']}/teams/{TEAM}/{path}",
            None if body is None else json.dumps(body).encode(),
            {"authorization": f"Bearer {self.env['OA_TOKEN']}", "content-type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
            return json.load(reply)

    def call(self, tools: dict[str, str]) -> str:
        """Starts a run that calls the tools, and gives its path."""
        text = " ".join(f"suite__{tool}" for tool in tools)
        return f"runs/{self.api('runs', {'agent': 'caller', 'input': text})['id']}"

    def finish(self, path: str, tools: dict[str, str]) -> None:
        run = self.api(f"{path}?wait=25")
        expect(f"the status (error: {run['error']})", run["status"], "succeeded")
        expect("the results", json.loads(run["output"]), list(tools.values()))

    def questions(self, count: int) -> list[Any]:
        deadline = time.monotonic() + 25
        while len(waits := self.api("waits?kind=question")["items"]) < count and time.monotonic() < deadline:
            time.sleep(0.1)
        expect("the count of questions", len(waits), count)
        return list(waits)


def main(client: Client, url: str) -> None:
    model = client.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Model))
    threading.Thread(target=model.serve_forever, daemon=True).start()
    client.stack.callback(model.shutdown)
    dev = (client.binary, "dev", "--listen", "127.0.0.1:{port}", "--data", client.folder / "data")
    client.env["OA_SERVER"] = client.serve(*dev, health="/healthz")

    client.oa("teams", "create", TEAM)
    expect("the revision", client.api("mcp-servers", {"name": "suite", "url": url})["protocol"], "2026-07-28")
    settings = {"baseUrl": f"http://127.0.0.1:{model.server_port}"}
    client.api("providers", {"name": "scripted", "kind": "openai-compatible", "settings": settings})
    client.api("agents", {"name": "caller", "model": "scripted/any", "mcp_servers": [{"name": "suite"}]})

    asking = client.call(ASKING)
    questions = client.questions(len(ASKING))
    # While the questions are open, so that the suite would see their state leak into other calls.
    client.finish(client.call(PLAIN), PLAIN)
    for question in questions:
        expect("the fields of a question", list(question["schema"]["properties"]), ["confirmed"])
        client.api(f"waits/{question['id']}", {"answer": {"confirmed": True}})
    client.finish(asking, ASKING)


if __name__ == "__main__":
    with ExitStack() as exits:
        main(Client(os.environ["OA"], exits), sys.argv[-1])
