"""Starts the peers and `oa dev`, and runs agents on llama.cpp and on Ollama.

The model is tiny, so this proves wire formats and not judgement. Start it with tests/peers/run.
"""

import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TEAM = "peers"
# The path that each kind's `baseUrl` ends in.
KINDS = {"anthropic": "", "openai-compatible": "/v1", "openai": "/v1"}
# Unless a request asks for more, Ollama cuts its prompt to this many tokens.
OLLAMA_CONTEXT = 4096
QUESTION = "What is the capital of France?"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_up(port: int, health: str) -> bool:
    try:
        if health:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"http://127.0.0.1:{port}{health}", timeout=5).close()
        else:
            socket.create_connection(("127.0.0.1", port), timeout=5).close()
    except OSError:
        return False
    return True


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"FAILED: {what} is {found!r}, not {wanted!r}")


class Check:
    def __init__(self, binary: str, stack: ExitStack) -> None:
        self.binary, self.stack = binary, stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # None of the caller's vendor keys or saved contexts.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "PLACEHOLDER_KEY": "placeholder"}
        self.env["OA_TOKEN"] = self.env["OA_ADMIN_TOKEN"] = secrets.token_hex(24)
        self.processes: dict[int, subprocess.Popen[bytes]] = {}

    def serve(self, *command: str | Path, health: str = "", port: int | None = None) -> str:
        """Starts a server on the port that `{port}` stands for, and gives its URL once it is up."""
        port = port or free_port()
        words = [word if isinstance(word, Path) else word.replace("{port}", str(port)) for word in command]
        log = self.folder / f"{port}.log"
        with log.open("a") as output:
            process = subprocess.Popen(words, env=self.env, stdout=output, stderr=output)
        self.processes[port] = process
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)
        deadline = time.monotonic() + 120
        while not is_up(port, health):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"FAILED: {command[0]} did not start\n{log.read_text()}")
            time.sleep(0.1)
        return f"http://127.0.0.1:{port}"

    def start_oa(self) -> None:
        self.oa_port = free_port()
        self.serve_oa()
        self.oa("teams", "create", TEAM)

    def serve_oa(self) -> None:
        dev = (self.binary, "dev", "--listen", "127.0.0.1:{port}", "--data", self.folder / "data")
        self.env["OA_SERVER"] = self.serve(*dev, health="/healthz", port=self.oa_port)

    def kill_oa(self) -> None:
        self.processes[self.oa_port].kill()
        self.processes[self.oa_port].wait()

    def oa(self, *args: str, body: object = None) -> Any:
        file = [] if body is None else ["-f", "-"]
        command = [self.binary, *args, *file, "-o", "json"]
        done = subprocess.run(
            command, check=False, input=json.dumps(body), env=self.env, capture_output=True, text=True
        )
        expect(f"the exit status of {shlex.join(command)} ({done.stderr.strip()})", done.returncode, 0)
        return json.loads(done.stdout)

    def run(self, agent: str, text: str, follow: bool) -> Any:
        """Gives the run once it has ended. Following a run also has the model stream."""
        flags = ["--follow"] if follow else []
        shown = textwrap.shorten(text, 60)
        print(f"\n$ oa {shlex.join(['runs', 'start', TEAM, agent, shown, *flags])}", flush=True)
        command = [self.binary, "runs", "start", TEAM, agent, text, *flags]
        subprocess.run(command, env=self.env, stderr=subprocess.STDOUT, check=True)
        run = self.oa("runs", "get", TEAM, self.oa("runs", "list", TEAM)[0]["id"])
        while run["finished_at"] is None:
            run = self.oa("runs", "get", TEAM, run["id"], "--wait", "25")
        if not follow:
            print(f"{run['status']}: {run['output'] or run['error']}")
        return run

    def echo(self, agent: str, word: str, follow: bool) -> None:
        run = self.run(agent, f"Echo the word {word}", follow)
        expect("the status", run["status"], "succeeded")
        events = self.oa("runs", "events", TEAM, run["id"])
        calls = [event["arguments"] for event in events if event["type"] == "tool_call"]
        results = [event["output"] for event in events if event["type"] == "tool_result"]
        expect("the calls", calls, [{"message": word}])
        expect("the results", results, [f"Echo: {word}"])
        expect("whether the answer has the word", word in run["output"], True)
        expect("whether tokens were counted", run["usage"]["output_tokens"] > 0, True)


def on_llama(check: Check, tools: Path) -> None:
    llama = check.serve(
        *(
            tools / "llama/bin/llama-server",
            "--host",
            "127.0.0.1",
            "--port",
            "{port}",
            "--offline",
            "--no-ui",
        ),
        *("--threads", "1", "--parallel", "1", "--ctx-size", "4096", "--model", tools / "smollm2.gguf"),
        *("--chat-template-file", HERE / "chat.jinja"),
        health="/health",
    )
    everything = tools / "everything/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
    node = check.serve(
        "env", "PORT={port}", "node", "--import", HERE / "loopback.mjs", everything, "streamableHttp"
    )
    sdk = HERE / "sdk_server.py"
    servers: dict[str, tuple[str, dict[str, object]]] = {
        "everything": ("2025-11-25", {"url": f"{node}/mcp"}),
        "sdk": ("2026-07-28", {"url": check.serve(sys.executable, sdk, "{port}") + "/mcp"}),
        "everything-stdio": ("2025-11-25", {"command": ["node", str(everything), "stdio"]}),
        "sdk-stdio": ("2026-07-28", {"command": [sys.executable, str(sdk)]}),
    }
    for name, (protocol, endpoint) in servers.items():
        server = check.oa("mcp-servers", "create", TEAM, body={"name": name, **endpoint})
        print(f"{name}: revision {server['protocol']}, tool count {server['tool_count']}")
        expect("the revision", server["protocol"], protocol)
    for kind, path in KINDS.items():
        settings = {"baseUrl": llama + path, "apiKey": {"env": "PLACEHOLDER_KEY"}}
        check.oa("providers", "create", TEAM, body={"name": kind, "kind": kind, "settings": settings})
        for (name, _), follow in zip(servers.items(), [True, False, False, True], strict=True):
            agent = {
                "name": f"{kind}-{name}",
                "model": {"name": f"{kind}/smollm2", "temperature": 0, "max_tokens": 100},
                "max_steps": 3,
                "mcp_servers": [{"name": name, "allow": ["echo"]}],
            }
            check.oa("agents", "create", TEAM, body=agent)
            check.echo(f"{kind}-{name}", "garden", follow)


def start_ollama(check: Check, tools: Path) -> str:
    """Gives the URL of an Ollama that has the model `smollm2`, and keeps its files under the check's HOME."""
    ollama = tools / "ollama/bin/ollama"
    settings = (
        "OLLAMA_HOST=127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD=1",
        f"OLLAMA_CONTEXT_LENGTH={OLLAMA_CONTEXT}",
    )
    url = check.serve("env", *settings, ollama, "serve", health="/api/version")
    template = (HERE / "chat.gotmpl").read_text()
    modelfile = check.folder / "Modelfile"
    modelfile.write_text(f'FROM "{tools}/smollm2.gguf"\nPARAMETER num_thread 1\nTEMPLATE """{template}"""\n')
    command: list[str | Path] = [ollama, "create", "smollm2", "--file", modelfile]
    env = {**check.env, "OLLAMA_HOST": url}
    done = subprocess.run(command, check=False, env=env, capture_output=True, text=True)
    expect(f"the exit status of ollama create ({done.stderr.strip()})", done.returncode, 0)
    return url


def after_filler(sentences: int) -> str:
    """Each sentence is about 8 tokens in 17 bytes, which is denser than an estimate from the size assumes."""
    return " ".join(f"Box {n} is full." for n in range(sentences)) + f"\n\n{QUESTION}"


def on_ollama(check: Check, tools: Path) -> None:
    provider = {"name": "ollama", "kind": "ollama", "settings": {"baseUrl": start_ollama(check, tools)}}
    check.oa("providers", "create", TEAM, body=provider)
    server = {"name": "local", "command": [sys.executable, str(HERE / "sdk_server.py")]}
    check.oa("mcp-servers", "create", TEAM, body=server)
    model = {"name": "ollama/smollm2", "temperature": 0, "max_tokens": 100}
    grants = [{"name": "local", "allow": ["echo"]}]
    caller = {"name": "ollama-tools", "model": model, "max_steps": 3, "mcp_servers": grants}
    check.oa("agents", "create", TEAM, body=caller)
    # Past its first sentence, the model would ramble on to `max_tokens`.
    check.oa("agents", "create", TEAM, body={"name": "ollama-plain", "model": {**model, "stop": ["."]}})

    def answers(text: str, follow: bool) -> Any:
        run = check.run("ollama-plain", text, follow)
        expect("the status", run["status"], "succeeded")
        expect("whether the answer has Paris", "Paris" in run["output"], True)
        return run

    for follow in (True, False):
        answers(QUESTION, follow)
        check.echo("ollama-tools", "garden", follow)

    usage = answers(after_filler(550), follow=False)["usage"]
    print(f"usage: {usage}")
    expect(f"whether it read over {OLLAMA_CONTEXT} tokens", usage["input_tokens"] > OLLAMA_CONTEXT, True)
    # Two requests that were each cut would add up to as many.
    expect("whether that took one request", usage["input_tokens"] < 2 * OLLAMA_CONTEXT, True)

    # The model holds 8,192 tokens.
    run = check.run("ollama-plain", after_filler(1200), follow=False)
    expect("the status", run["status"], "failed")
    expect("the error", run["error"]["code"], "context_overflow")


PARTS = {"llama": on_llama, "ollama": on_ollama}


def main(check: Check, tools: Path, only: list[str]) -> None:
    if unknown := set(only).difference(PARTS):
        sys.exit(f"not one of {', '.join(PARTS)}: {', '.join(sorted(unknown))}")
    check.start_oa()
    for part in only or PARTS:
        PARTS[part](check, tools)
    print(f"\npassed: {', '.join(only or PARTS)}")


if __name__ == "__main__":
    with ExitStack() as exits:
        main(Check(sys.argv[1], exits), Path(sys.argv[2]), sys.argv[3:])
