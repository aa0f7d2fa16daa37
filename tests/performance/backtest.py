"""The part that backtests a team's runs: on the folder that made them, and with one instruction changed.

The runs take the five patterns, a delegation and a turn of a thread in rotation. Each calls the tool. The vendor
and the tool server say what a backtest called, so its own report is never the only evidence.
"""

import asyncio
import json
import re
from collections import Counter
from pathlib import Path

from aiohttp import web
from bench import MB, Bench, expect, row
from growth_peers import calling
from subjects import ENVIRONMENT, Json, Oa
from teams import Team
from vendors import PRICES, Vendor, event

SIZES = [("--past-runs", 1000, "runs for `backtest`")]
PATTERNS = ["react", "plan", "rewoo", "reflection", "code"]
# `lead` delegates to `helper`, and `chat` has threads.
ROOTS = [*PATTERNS, "lead", "chat"]
AT_ONCE, TURNS_OF_A_THREAD = 8, 5
MOST_SECONDS = 60


def script(agent: str, tag: str) -> list[Json]:
    """The model's replies in one run."""
    echo, done = calling("peer__echo", {"text": tag}), {"content": "done"}
    steps = [{"tool": "peer__echo", "args": {"text": text}} for text in (tag, "#E1")]
    code = f"return await tools.peer__echo({{text: `{tag} ${{Math.random()}} ${{Date.now()}}`}});"
    return {
        "react": [calling("peer__echo", {"text": tag}, {"text": "beside it"}), echo, done],
        "plan": [{"content": "Echo it."}, echo, done],
        "rewoo": [calling("submit_plan", {"steps": steps}), done],
        "reflection": [echo, done, calling("submit_critique", {"approved": True, "critique": "Right."})],
        "code": [calling("run_code", {"code": code}), done],
        "lead": [calling("delegate", {"agent": "helper", "task": tag}), done],
    }.get(agent, [echo, done])


class Scripted(Vendor):
    def __init__(self) -> None:
        super().__init__()
        # Requests, by agent and run.
        self.asked: Counter[tuple[str, str]] = Counter()

    async def reply(self, request: web.Request, body: str) -> web.StreamResponse:
        agent, messages = re.findall(r"<agent (\w+)>", body)[0], json.loads(body)["messages"]
        # A thread's earlier turns come before the run's own input.
        at, tag = [
            (at, tag)
            for at, message in enumerate(messages)
            if message["role"] == "user"
            for tag in re.findall(r"<run \d+>", json.dumps(message))
        ][-1]
        self.asked[agent, tag] += 1
        message = script(agent, tag)[sum(message["role"] == "assistant" for message in messages[at:])]
        for index, call in enumerate(message.get("tool_calls", [])):
            call["index"] = index
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        reply = event(message, "tool_calls" if "tool_calls" in message else "stop", usage=usage)
        return web.Response(body=reply + b"data: [DONE]\n\n", content_type="text/event-stream")


class Folder:
    """A team as files, and the commands that are run on it."""

    def __init__(self, path: Path, oa: Oa, vendor: Vendor) -> None:
        self.path, self.oa = path, oa
        models = [{"id": "model", "prices": PRICES}]
        settings = {"baseUrl": vendor.url}
        self.write("providers", "peer", kind="openai-compatible", settings=settings, models=models)
        self.write("mcp-servers", "peer", url=f"{oa.peers}/mcp")
        for pattern in PATTERNS:
            self.agent(pattern, pattern=pattern)
        self.agent("lead", delegation="listed", delegates=["helper"])
        self.agent("helper")
        self.agent("chat")

    def write(self, folder: str, name: str, **fields: object) -> None:
        (self.path / folder).mkdir(exist_ok=True)
        (self.path / folder / f"{name}.json").write_text(json.dumps({"name": name, **fields}))

    def agent(self, name: str, advice: str = "", **fields: object) -> None:
        common = {"model": "peer/model", "mcp_servers": [{"name": "peer"}]}
        self.write("agents", name, instructions=f"<agent {name}>{advice}", **common, **fields)

    async def command(self, verb: str, *flags: str) -> bytes:
        process = await asyncio.create_subprocess_exec(
            self.oa.binary,
            *(verb, Team(self.oa).name, "-f", str(self.path), *flags),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={"HOME": str(self.path), "OA_SERVER": self.oa.url, "OA_TOKEN": ENVIRONMENT["OA_ADMIN_TOKEN"]},
        )
        printed, said = await process.communicate()
        expect(f"the exit status of `oa {verb}` ({said.decode()})", process.returncode, 0)
        return printed

    async def backtest(self) -> tuple[Json, float, str]:
        """Gives the report, its seconds, and its times as a row shows them."""
        before = self.oa.cost()
        report = json.loads(await self.command("eval", "--since", "1d", "-o", "json"))
        cost = self.oa.cost() - before
        return report, cost.seconds, f"{cost.seconds:.1f} ({cost.cpu_seconds:.1f} of the server's CPU)"


async def fill(team: Team, runs: int) -> None:
    batch = len(ROOTS) * TURNS_OF_A_THREAD
    firsts = iter(range(0, runs, batch))

    async def add_runs() -> None:
        for first in firsts:
            for number in range(first, min(first + batch, runs)):
                agent = ROOTS[number % len(ROOTS)]
                thread = {"thread": f"t{first}"} if agent == "chat" else {}
                await team.succeed(await team.start(f"<run {number}>", agent=agent, **thread))

    await asyncio.gather(*(add_runs() for _ in range(AT_ONCE)))


async def backtest(bench: Bench) -> None:
    runs = bench.options.past_runs
    async with Scripted() as vendor, bench.oa() as oa:
        team, folder = Team(oa), Folder(bench.folder(), oa, vendor)
        await folder.command("apply")
        before = await bench.count("echoes")
        await fill(team, runs)
        asked, echoes = vendor.asked.copy(), await bench.count("echoes")
        calls = {"react": 3, "rewoo": 2}
        wanted = sum(calls.get(ROOTS[number % len(ROOTS)], 1) for number in range(runs))
        expect("the number of the runs' tool calls", echoes - before, wanted)

        async def check(report: Json, requests: Counter[tuple[str, str]]) -> None:
            expect("the verdicts", Counter(run["verdict"] for run in report["runs"]), {"same": runs})
            expect("what the vendor was asked", vendor.asked, requests)
            expect("the number of tool calls", await bench.count("echoes") - echoes, 0)

        vendor.asked.clear()
        report, seconds, shown = await folder.backtest()
        await check(report, Counter())
        expect("the cost", report["spent_usd"], 0)
        row(
            f"Seconds to backtest {runs:,} mixed runs, of {asked.total():,} model and {wanted:,} tool calls",
            f"{shown}; all the same, with no call",
            target=f"under {MOST_SECONDS}",
            met=seconds < MOST_SECONDS,
        )

        # `helper` answers as it did, so not even `lead` needs its model.
        folder.agent("helper", " Be brief.")
        touched = Counter({key: count for key, count in asked.items() if key[0] == "helper"})
        report, _, shown = await folder.backtest()
        await check(report, touched)
        row(
            "Seconds with one child's instructions changed",
            f"{shown}; {touched.total():,} model calls, in {len(touched):,} runs",
            target="only that child's calls",
            met=True,
        )
        row("Peak MB over the runs and both backtests", f"{oa.peak_bytes() / MB:.0f}")
