"""Each function's size, start-up and memory, and the AWS requests of a run. infra/aws/check --measure runs it."""

import io
import os
import re
import socket
import statistics
import subprocess
import time
import zipfile
from collections import Counter
from pathlib import Path

import boto3
import stack
from peer import Peer

BUILD = Path(os.environ["OA_TEST_BUILD"])
FUNCTIONS = ["Api", "Worker", "Provider", "Sandbox", "Drain", "Trigger", "Housekeeping"]
STARTS = 15
ZIP_MEGABYTES, READY_MILLISECONDS, PEAK_MEGABYTES = 10, 50, 64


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


def peak_megabytes(function: str) -> float:
    """Of the function's largest instance, with its child processes."""

    def peak(pid: int) -> int:
        own = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        return sum(map(int, own)) + sum(map(peak, stack.children(pid)))

    return max(map(peak, stack.processes(function))) * 1024 / 1e6


def requests_of_a_run(tool_turns: int) -> Counter[str]:
    """After one run to warm the functions. Nobody follows the run, since following is polling."""
    with Peer(tool_turns) as peer, open(BUILD.parent / "emulator.log") as log:
        team = stack.Team(peer.url)
        team("mcp-servers", {"name": "tools", "url": f"{peer.url}/mcp"})
        limits = {"max_steps": tool_turns + 1, "token_budget": 100_000_000}
        team("agents", {"name": "a", "model": "test/m", "mcp_servers": [{"name": "tools"}], **limits})
        for _ in range(2):
            log.seek(0, os.SEEK_END)
            run, lines = team("runs", {"agent": "a", "input": "go"}), ""
            stack.eventually(lambda: peer.calls > tool_turns, seconds=600)
            while "REQUEST events:PutEvents" not in lines:
                time.sleep(0.1)
                lines += log.read()
            assert team(f"runs/{run['id']}")["status"] == "succeeded"
            peer.calls = 0
    return Counter(re.findall(r"REQUEST (\S+)", lines))


def exercise_the_rest() -> None:
    example = Path(__file__).parents[2] / "docs/examples/plugins/ollama.ts"
    stack.Team("http://127.0.0.1")("plugins", {"source": example.read_text()})
    for function in ("Drain", "Housekeeping"):
        boto3.client("lambda").invoke(FunctionName=stack.resource(function), Payload="{}")


def main() -> None:
    # The schedules' own requests would be counted with the run's.
    for schedule in ("DrainMinute", "TriggerMinute", "HousekeepingMinute"):
        boto3.client("scheduler").delete_schedule(Name=stack.resource(schedule))
    short, long = requests_of_a_run(10), requests_of_a_run(100)
    print("| Request | 10 tool turns | 100 tool turns |\n|---|---|---|")
    for action in sorted(short | long):
        print(f"| `{action}` | {short[action]} | {long[action]} |")

    exercise_the_rest()
    print("\n| Function | Zip, MB | Ready, ms | Peak memory, MB |\n|---|---|---|---|")
    over = []
    for function in FUNCTIONS:
        ready = statistics.median(ready_milliseconds(function) for _ in range(STARTS))
        size, peak = zip_megabytes(function), peak_megabytes(function)
        print(f"| `{function.lower()}` | {size:.1f} | {ready:.0f} | {peak:.0f} |")
        if size >= ZIP_MEGABYTES or ready >= READY_MILLISECONDS or peak >= PEAK_MEGABYTES:
            over.append(function)
    if over:
        raise SystemExit(f"too large or too slow to start: {', '.join(over)}")


if __name__ == "__main__":
    main()
