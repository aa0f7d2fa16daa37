"""The client that the conformance suite starts for an `auth/` scenario. Start it with tests/peers/conformance.

It signs a team in to the suite's server, and has a scripted model call the server's tool.
"""

import json
import os
import sys
from contextlib import ExitStack

from browser import Browser
from check import expect
from conformance_client import Client
from scripted import MODEL

SERVER = "mcp-servers/suite"
# The client id that `basic-cimd` expects. Nothing fetches it.
METADATA_URL = "https://conformance-test.local/client-metadata.json"


def fields_for(scenario: str) -> dict[str, str]:
    if scenario == "auth/basic-cimd":
        return {"client_metadata_url": METADATA_URL}
    if scenario == "auth/pre-registration":
        context = json.loads(os.environ["MCP_CONFORMANCE_CONTEXT"])
        return {field: context[field] for field in ("client_id", "client_secret")}
    return {}


def play(client: Client, scenario: str, url: str) -> None:
    browser = Browser("member")
    client.api("mcp-servers", {"name": "suite", "url": url, "auth": "oauth", **fields_for(scenario)})
    if scenario == "auth/scope-retry-limit":
        # No scope is ever enough, and the suite counts how often oa asks.
        browser.try_login(client, SERVER)
        expect("the tools", client.tools(), {})
        return
    expect("the count of tools after the login", browser.login(client, SERVER)["tool_count"], 1)
    client.api("agents", {"name": "caller", "model": MODEL, "mcp_servers": [{"name": "suite"}]})
    if scenario == "auth/scope-step-up":
        refusal = client.api(f"{client.start({'test-tool': {}})}?wait=25")["output"]
        expect(f"whether {refusal} says to log in again", "login" in refusal.replace(" ", ""), True)
        browser.login(client, SERVER)
    client.call("test-tool", {}, "test")


if __name__ == "__main__":
    with ExitStack() as exits:
        play(Client(os.environ["OA"], exits), os.environ["MCP_CONFORMANCE_SCENARIO"], sys.argv[-1])
