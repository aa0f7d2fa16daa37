"""A run's AWS requests and cost, and each function's size, start-up and memory. See check --measure."""

import io
import math
import os
import re
import socket
import statistics
import subprocess
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
import stack
from peer import Peer, task
from runtime import BUILD, Invocation, instance, proxy_event

FUNCTIONS = [
    "Api",
    "Stream",
    "Worker",
    "Provider",
    "Sandbox",
    "Workspace",
    "Drain",
    "Trigger",
    "Housekeeping",
]
STARTS = 15
# MB zipped, ms until ready, and peak MB. The workspace holds CPython, and has 2 GB to run it in.
LIMITS, WORKSPACE_LIMITS = (10, 50, 64), (50, 50, 512)

# List prices in dollars, for x86_64. SQS has fair queuing, and storage has point-in-time recovery.
WRITE_UNIT, READ_UNIT, SQS_REQUEST, S3_LIST = 0.625e-6, 0.125e-6, 0.5e-6, 5e-6
INVOCATION, GB_SECOND, GB_MONTH = 0.2e-6, 0.0000167, 0.25 + 0.20
ITEM_OVERHEAD = 100


def zip_megabytes(function: str) -> float:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        files.write(BUILD / function / "bootstrap", "bootstrap")
    return archive.tell() / 1e6


def ready_milliseconds(function: str) -> float:
    """From starting the process until it connects to ask for its first event."""
    config = boto3.client("lambda").get_function_configuration(FunctionName=stack.resource(function))
    env = {**os.environ, **config["Environment"]["Variables"], "AWS_REGION": "us-east-1"}
    env |= {f"AWS_LAMBDA_FUNCTION_{name}": "1" for name in ("NAME", "MEMORY_SIZE", "VERSION")}
    with socket.create_server(("127.0.0.1", 0)) as runtime:
        runtime.settimeout(10)
        env["AWS_LAMBDA_RUNTIME_API"] = f"127.0.0.1:{runtime.getsockname()[1]}"
        started = time.perf_counter()
        with subprocess.Popen(BUILD / function / "bootstrap", env=env) as process:
            try:
                with runtime.accept()[0]:
                    elapsed = time.perf_counter() - started
                    process.kill()
            finally:
                process.kill()
    return elapsed * 1000


def peak_megabytes(pid: int) -> float:
    """With its child processes."""
    own = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return sum(map(int, own)) * 1024 / 1e6 + sum(map(peak_megabytes, stack.children(pid)))


def streams_peak_megabytes() -> float:
    """After one streamed chat."""
    with Peer() as peer, instance() as runtime:
        team = stack.Team(peer.url)
        team("agents", {"name": "a", "model": "test/m"})
        body = {"model": "a", "messages": [{"role": "user", "content": "go"}], "stream": True}
        headers = {"Authorization": f"Bearer {team.token}", "Content-Type": "application/json"}
        reply = Invocation(
            proxy_event("POST", f"/teams/{team.name}/openai/v1/chat/completions", body, headers)
        )
        runtime.waiting.put(reply)
        reply.read(b"[DONE]")
        return peak_megabytes(runtime.pid)


def requests_during(action: Callable[[], object], last: str = "") -> Counter[str]:
    """By kind, with the units that they are billed in. It waits until the log has `last`."""
    with open(BUILD.parent / "emulator.log") as log:
        log.seek(0, os.SEEK_END)
        action()
        lines, deadline = log.read(), time.monotonic() + 600
        while last not in lines:
            assert time.monotonic() < deadline, f"no {last}"
            time.sleep(0.1)
            lines += log.read()
    counts = Counter[str]()
    for kind, size in re.findall(r"REQUEST ((?:dynamodb|sqs|s3|events):\S+) (\d+)", lines):
        counts[kind] += 1
        if kind == "sqs:SendMessage":
            counts["SQS pieces"] += math.ceil(int(size) / 65536)
    for kind, units in re.findall(r"UNITS (\w+) (\d+)", lines):
        counts[f"{kind} units"] += int(units)
    return counts


@dataclass
class Life:
    """What one run asks of AWS, from its start until retention has deleted it."""

    model_calls: int
    running: Counter[str]
    stored_bytes: int
    deleting: Counter[str]


def life_of_a_run(tool_turns: int, budget: float | None = None) -> Life:
    """After one run to warm the functions. Nobody follows the run, since following is polling."""

    def housekeeping() -> Counter[str]:
        return requests_during(lambda: stack.invoke("Housekeeping", {}))

    def start() -> None:
        runs.append(team("runs", {"agent": "a", "input": "go"})["id"])

    runs: list[str] = []
    with Peer(tool_turns) as peer:
        team = stack.Team(peer.url)
        team("providers/test/models", {"id": "m", "prices": {"input": 1, "output": 1}})
        team("settings", {"monthly_budget_usd": budget}, "PATCH")
        team("mcp-servers", {"name": "tools", "url": f"{peer.url}/mcp"})
        limits = {"max_steps": tool_turns + 1, "token_budget": 100_000_000}
        team("agents", {"name": "a", "model": "test/m", "mcp_servers": [{"name": "tools"}], **limits})
        for _ in range(2):
            running = requests_during(start, last="REQUEST events:PutEvents")
            assert team(f"runs/{runs[-1]}")["status"] == "succeeded"
    warming, run = runs
    stack.age(warming)
    housekeeping()
    stored, idle = sum(map(stored_bytes, stack.items_of(run))), housekeeping()
    stack.age(run)
    deleting = housekeeping() - idle
    assert not stack.items_of(run)
    return Life(tool_turns + 1, running, stored, deleting)


def stored_bytes(item: dict[str, Any]) -> int:
    return ITEM_OVERHEAD + sum(len(name) + len(value) for name in item for value in item[name].values())


def table_dollars(counts: Counter[str]) -> float:
    return counts["write units"] * WRITE_UNIT + counts["read units"] * READ_UNIT


def dollars(life: Life) -> dict[str, float]:
    counts = life.running
    messages = counts["sqs:SendMessage"]
    # Each is sent and received by the piece, and then leased and deleted.
    queue_requests = 2 * counts["SQS pieces"] + 2 * messages
    return {
        "DynamoDB writes": counts["write units"] * WRITE_UNIT,
        "DynamoDB reads": counts["read units"] * READ_UNIT,
        "SQS": queue_requests * SQS_REQUEST,
        "Lambda, working": messages * (INVOCATION + 0.05 * 0.5 * GB_SECOND),
        "Lambda, waiting for the model": life.model_calls * 5 * 0.25 * GB_SECOND,
        "Storage, for 90 days": life.stored_bytes / 2**30 * 3 * GB_MONTH,
        "Retention": table_dollars(life.deleting) + life.deleting["s3:ListBucket"] * S3_LIST,
    }


def print_costs() -> None:
    def table(title: str, columns: Sequence[Mapping[str, float]], style: str) -> None:
        print(f"\n| {title} | 10 tool turns | 100 tool turns | 10, with a budget |\n|---|---|---|---|")
        for row in dict.fromkeys(row for column in columns for row in column):
            print(f"| {row} |", *(f"{column.get(row, 0):{style}} |" for column in columns))

    lives = short, _, budgeted = life_of_a_run(10), life_of_a_run(100), life_of_a_run(10, budget=1000)
    table("Running", [dict(sorted(life.running.items())) for life in lives], "d")
    table("Stored", [{"kB": life.stored_bytes / 1000} for life in lives], ".0f")
    table("Deleting", [dict(sorted(life.deleting.items())) for life in lives], "d")
    costs = [{row: 1000 * cost for row, cost in dollars(life).items()} for life in lives]
    table("Dollars for 1,000 runs", [cost | {"Total": sum(cost.values())} for cost in costs], ".3f")
    added = (table_dollars(budgeted.running) - table_dollars(short.running)) / short.model_calls
    print(f"\nA budget adds ${1000 * added:.4f} to 1,000 model calls.")


def exercise_the_rest() -> None:
    example = Path(__file__).parents[2] / "docs/examples/plugins/ollama.ts"
    with Peer() as peer:
        team = stack.Team(peer.url)
        team("plugins", {"source": example.read_text()})
        team("agents", {"name": "a", "model": "test/m", "workspace": True})
        run = team("runs", {"agent": "a", "input": task("bash", command="python3 -c 'print(6 * 7)'")})
        while not run["finished_at"]:
            run = team(f"runs/{run['id']}?wait=25")
        assert "42" in run["output"], run
    stack.invoke("Drain", {})


def main() -> None:
    # The schedules' own requests would be counted with the run's.
    for schedule in ("DrainMinute", "TriggerMinute", "HousekeepingMinute"):
        boto3.client("scheduler").delete_schedule(Name=stack.resource(schedule))
    print_costs()
    if os.environ.get("OA_TEST_DEBUG") == "true":
        return

    exercise_the_rest()
    print("\n| Function | Zip, MB | Ready, ms | Peak memory, MB |\n|---|---|---|---|")
    over = []
    for function in FUNCTIONS:
        ready = statistics.median(ready_milliseconds(function) for _ in range(STARTS))
        size, instances = zip_megabytes(function), stack.processes(function)
        peak = streams_peak_megabytes() if function == "Stream" else max(map(peak_megabytes, instances))
        print(f"| `{function.lower()}` | {size:.1f} | {ready:.0f} | {peak:.0f} |")
        limits = WORKSPACE_LIMITS if function == "Workspace" else LIMITS
        if any(found >= most for found, most in zip((size, ready, peak), limits, strict=True)):
            over.append(function)
    if over:
        raise SystemExit(f"too large or too slow to start: {', '.join(over)}")


if __name__ == "__main__":
    main()
