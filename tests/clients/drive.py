"""Starts an `oa dev` with a scripted model, and points outside clients at it."""

import argparse
import asyncio
import hashlib
import importlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

TEAM = "platform"
PROGRAMS = Path(sys.executable).parent


class Peer(BaseHTTPRequestHandler):
    """A model that repeats its task and calls no tool, an MCP server, and a sink for notifications."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply: dict[str, Any] = {}
        if self.path.endswith("/chat/completions"):
            message = {"role": "assistant", "content": f"did {request['messages'][-1]['content']}"}
            reply = {"choices": [{"message": message, "finish_reason": "stop"}]}
        elif "jsonrpc" in request:
            result: dict[str, Any] = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            if request["method"] == "tools/list":
                result |= {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}
            else:
                result |= {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            reply = {"jsonrpc": "2.0", "id": request.get("id"), "result": result}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class Stage:
    server: str
    peer: str
    # An admin's, since the operator's could register a generated command as a server and run it.
    token: str
    run: str
    folder: Path


@contextmanager
def staged(oa: Path) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory() as name, ThreadingHTTPServer(("127.0.0.1", 0), Peer) as peer:
        threading.Thread(target=peer.serve_forever, daemon=True).start()
        folder, peer_url, operator = Path(name), f"http://127.0.0.1:{peer.server_port}", secrets.token_hex()
        log = folder / "log"
        command = [str(oa), "dev", "--listen", "127.0.0.1:0", "--allow-net", "127.0.0.1/32", "--data", "data"]
        environment = {"HOME": name, "OA_ADMIN_TOKEN": operator, "OLLAMA_HOST": peer_url}
        with (
            log.open("w") as sink,
            subprocess.Popen(command, cwd=folder, env=environment, stderr=sink) as dev,
        ):
            try:
                while "listening on " not in log.read_text():
                    assert dev.poll() is None, log.read_text()
                    time.sleep(0.05)
                server = log.read_text().split("listening on ")[1].split()[0]
                yield Stage(server, peer_url, *furnish(server, operator, peer_url), folder)
                assert dev.poll() is None and "panicked" not in log.read_text(), log.read_text()
            finally:
                dev.terminate()


def furnish(server: str, operator: str, peer: str) -> tuple[str, str]:
    """Gives the team one of each thing, named `sample`. Returns an admin's token and a run's id."""
    api = httpx2.Client(base_url=server, headers={"authorization": f"Bearer {operator}"}, trust_env=False)

    def post(path: str, **body: object) -> Any:
        return api.post(f"/teams/{TEAM}/{path}", json=body).raise_for_status().json()

    api.post("/teams", json={"name": TEAM}).raise_for_status()
    skill = b"---\nname: sample\ndescription: A sample.\n---\n"
    sha256 = hashlib.sha256(skill).hexdigest()
    api.put(f"/teams/{TEAM}/files/{sha256}", content=skill).raise_for_status()
    post("skills", files={"SKILL.md": sha256})
    post("providers", name="sample", kind="openai-compatible", settings={"baseUrl": peer})
    post("providers/sample/models", id="sample")
    post("mcp-servers", name="sample", url=peer)
    post("agents", name="sample", description="Repeats its task", model="sample/sample")
    post("triggers", name="sample", agent="sample", input="{{event}}")
    post("members", name="sample", role="viewer")
    return post("members", name="client", role="admin")["token"], post("runs", agent="sample", input="x")[
        "id"
    ]


async def speak_mcp(stage: Stage, mode: str, revision: str) -> None:
    headers = {"authorization": f"Bearer {stage.token}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
        transport = streamable_http_client(f"{stage.server}/teams/{TEAM}/mcp", http_client=http)
        async with Client(transport, mode=mode) as client:
            assert client.protocol_version == revision, client.protocol_version
            tools = {tool.name: tool.description for tool in (await client.list_tools()).tools}
            assert tools["sample"] == "Repeats its task", tools
            answer = await client.call_tool("sample", {"input": "this"})
            assert not answer.is_error and answer.content[0].text == "did this", answer
            early = await client.call_tool("sample", {"input": "that", "wait": 0})
            answer = await client.call_tool("oa__wait", {"run": early.structured_content["run"]})
            assert answer.content[0].text == "did that", answer
    print(f"ok: the MCP SDK listed {sorted(tools)} and called them over revision {revision}")


def check_mcp(stage: Stage, _: argparse.Namespace) -> None:
    asyncio.run(speak_mcp(stage, "auto", "2026-07-28"))
    asyncio.run(speak_mcp(stage, "legacy", "2025-11-25"))


def check_generated(stage: Stage, _: argparse.Namespace) -> None:
    (stage.folder / "generator.json").write_text('{"post_hooks": []}')
    options = ["--meta=none", "--output-path=generated", "--config=generator.json", "--fail-on-warning"]
    generate = [str(PROGRAMS / "openapi-python-client"), "generate", f"--url={stage.server}/openapi.json"]
    subprocess.run([*generate, *options], cwd=stage.folder, check=True)
    sys.path.append(str(stage.folder))

    def module(name: str) -> Any:
        return importlib.import_module(f"generated.{name}")

    client, models = module("client").AuthenticatedClient(stage.server, stage.token), module("models")
    agent = models.AgentRequest(name="generated", model="sample/sample")
    assert module("api.agents.create_agent").sync(TEAM, client=client, body=agent).version == 1
    request = models.RunRequest(agent="generated", input_="this")
    run = module("api.runs.start_run").sync(TEAM, client=client, body=request)
    run = module("api.runs.get_run").sync(TEAM, run.id, client=client, wait=25)
    assert (run.status, run.output) == (models.Status.SUCCEEDED, "did this"), run
    events = module("api.runs.list_run_events").sync(TEAM, run.id, client=client).items
    assert [type(event) for event in events] == [
        models.EventStarted,
        models.EventModelReply,
        models.EventFinished,
    ], events
    print(f"ok: a generated client defined an agent and ran {run.id}")


def check_fuzz(stage: Stage, arguments: argparse.Namespace) -> None:
    command = [
        str(PROGRAMS / "schemathesis"),
        "run",
        f"{stage.server}/openapi.json",
        f"--header=Authorization: Bearer {stage.token}",
        "--checks=not_a_server_error,content_type_conformance,response_schema_conformance",
        "--phases=examples,coverage,fuzzing",
        f"--max-examples={arguments.examples}",
        f"--seed={arguments.seed}",
        "--suppress-health-check=all",
        "--warnings=off",
    ]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).resolve().with_name("fuzz_hooks.py"))}
    known = {"FUZZ_TEAM": TEAM, "FUZZ_PEER": stage.peer, "FUZZ_RUN": stage.run}
    subprocess.run(command, cwd=stage.folder, env=os.environ | hooks | known, check=True)
    print("ok: Schemathesis found no 5xx, and no reply that misses its schema")


def main() -> None:
    checks = {"mcp": check_mcp, "generated": check_generated, "fuzz": check_fuzz}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oa", type=Path, required=True)
    parser.add_argument("--examples", type=int, default=20, help="random requests for each operation")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; all when left out")
    arguments = parser.parse_args()
    for name in arguments.checks or checks:
        with staged(arguments.oa.resolve()) as stage:
            checks[name](stage, arguments)


if __name__ == "__main__":
    main()
