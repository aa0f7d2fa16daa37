"""The client that the MCP conformance suite starts, with its server's URL. Start it with tests/peers/conformance.

A scripted model calls the scenario's tools through `oa dev`, and each question is answered through the API.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from check import expect
from scripted import MODEL, Scripted


class Client(Scripted):
    def connect(self, url: str, revision: str) -> None:
        expect("the revision", self.api("mcp-servers", {"name": "suite", "url": url})["protocol"], revision)
        self.api("agents", {"name": "caller", "model": MODEL, "mcp_servers": [{"name": "suite"}]})

    def tools(self) -> dict[str, Any]:
        return {tool["name"]: tool for tool in self.api("mcp-servers/suite/tools")["items"]}

    def start(self, calls: Mapping[str, object]) -> str:
        """Starts a run that calls each tool with its arguments, and gives its path."""
        script = json.dumps({f"suite__{tool}": arguments for tool, arguments in calls.items()})
        return f"runs/{self.api('runs', {'agent': 'caller', 'input': script})['id']}"

    def finish(self, path: str, results: list[str]) -> None:
        run = self.api(f"{path}?wait=25")
        expect(f"the status (error: {run['error']})", run["status"], "succeeded")
        expect("the results", json.loads(run["output"]), results)

    def call(self, tool: str, arguments: object, result: str) -> None:
        self.finish(self.start({tool: arguments}), [result])

    def questions(self, count: int) -> list[Any]:
        deadline = time.monotonic() + 25
        while len(waits := self.api("waits?kind=question")["items"]) < count and time.monotonic() < deadline:
            time.sleep(0.1)
        expect("the count of questions", len(waits), count)
        return list(waits)


def no_tools(client: Client) -> None:
    expect("the tools", client.tools(), {})


def tools_call(client: Client) -> None:
    client.call("add_numbers", {"a": 2, "b": 3}, "The sum of 2 and 3 is 5")


def sse_retry(client: Client) -> None:
    client.call("test_reconnection", {}, "Reconnection test completed successfully")


def request_state(client: Client) -> None:
    asking = client.start({"test_mrtr_echo_state": {}, "test_mrtr_no_state": {}})
    questions = client.questions(2)
    # While the questions are open, so that the suite would see their state leak into other calls.
    client.call("test_mrtr_unrelated", {}, "unrelated-ok")
    client.call("test_mrtr_no_result_type", {}, "no-result-type-test-ok")
    for question in questions:
        expect("the fields of a question", list(question["schema"]["properties"]), ["confirmed"])
        client.api(f"waits/{question['id']}", {"answer": {"confirmed": True}})
    client.finish(asking, ["echo-state-ok", "no-state-ok"])


def standard_headers(client: Client) -> None:
    for tool in ("my-hyphenated-tool", "test_headers"):
        client.call(tool, {}, "Headers test completed")


def custom_headers(client: Client) -> None:
    for call in json.loads(os.environ["MCP_CONFORMANCE_CONTEXT"])["toolCalls"]:
        client.call(call["name"], call["arguments"], "Custom headers test completed")


def invalid_tool_headers(client: Client) -> None:
    expect("the tools", list(client.tools()), ["valid_tool"])
    client.call("valid_tool", {"region": "north"}, "Tool call received")


def outside_ref(client: Client) -> None:
    expect("whether the tool is set aside", bool(client.tools()["lookup_user"].get("set_aside")), True)


def schema_preservation(client: Client) -> None:
    schema = client.tools()["json_schema_2020_12_tool"]["input_schema"]
    client.call("json_schema_echo", {"schema": schema}, "echoed")


SCENARIOS: dict[str, Callable[[Client], None]] = {
    "initialize": no_tools,
    "request-metadata": no_tools,
    "tools_call": tools_call,
    "sse-retry": sse_retry,
    "sep-2322-client-request-state": request_state,
    "http-standard-headers": standard_headers,
    "http-custom-headers": custom_headers,
    "http-invalid-tool-headers": invalid_tool_headers,
    "json-schema-ref-no-deref": outside_ref,
    "json-schema-2020-12-preservation": schema_preservation,
}

if __name__ == "__main__":
    with ExitStack() as exits:
        started = Client(os.environ["OA"], exits)
        started.connect(sys.argv[-1], os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"])
        SCENARIOS[os.environ["MCP_CONFORMANCE_SCENARIO"]](started)
