"""Runs one workload on oa and on LangGraph, turn about, and prints the figures as a Markdown table.

The workload is an agent with one MCP tool, whose scripted model calls it with 1 KiB in each of N turns
and then answers. A turn's time is the wall time of the runs over their model calls: the median of the
passes, after a run to warm up. Both sides save every step to SQLite in the system's temporary folder.
The parts from `thread` on measure oa alone, on workloads of their own.
"""

import argparse
import asyncio
import os
import platform
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

import backtest
import clients
import growth
import limits
import streams
import trouble
import users
from bench import MB, Bench, add_sizes, row
from subjects import ENVIRONMENT, BudgetedOa, LangGraph, Subject


class Benchmark(Bench):
    def subjects(self) -> list[Subject]:
        return [self.oa()] if self.options.alone else [self.oa(), LangGraph(self.peers, self.folder())]

    async def ms_a_turn(self, subject: Subject, turns: int, at_once: int) -> float:
        before = await self.count("echoes")
        seconds = await subject.time(turns, at_once)
        if (echoes := await self.count("echoes") - before) != turns * at_once:
            raise RuntimeError(f"{type(subject).__name__} made {echoes} tool calls, not {turns * at_once}")
        return 1000 * seconds / ((turns + 1) * at_once)

    async def race(
        self, subjects: list[Subject], measure: str, turns: int, at_once: int, factor: int
    ) -> None:
        for subject in subjects:
            await subject.time(turns, 1)
        repeats = 5 if turns * at_once < 100 else 1
        passes = [
            [await self.ms_a_turn(subject, turns, at_once) for subject in subjects]
            for _ in range(self.options.passes * repeats)
        ]
        times = list(zip(*passes, strict=True))
        shown = [f"{statistics.median(t):.2f} ({min(t):.2f} to {max(t):.2f})" for t in times]
        if self.options.alone:
            row(measure, shown[0])
        else:
            ratio = statistics.median(times[1]) / statistics.median(times[0])
            row(measure, shown[0], shown[1], f"{factor} times less; it is {ratio:.1f}", ratio >= factor)

    async def turns(self) -> None:
        async with AsyncExitStack() as stack:
            subjects = [await stack.enter_async_context(subject) for subject in self.subjects()]
            await self.race(subjects, "ms a turn, 10 turns", 10, 1, factor=6)
            async with BudgetedOa(self.peers, self.folder(), self.options.oa) as budgeted:
                measure = "ms a turn, 10 turns, with a budget"
                await self.race([budgeted, *subjects[1:]], measure, 10, 1, factor=4)
                if not (await budgeted.call("GET", "/teams/bench/usage"))["month_cost_usd"]:
                    raise RuntimeError("the team with a budget was charged nothing")
            await self.race(subjects, "ms a turn, 100 turns", 100, 1, factor=12)
            await self.race(subjects, "ms a turn, 10 turns, 32 runs at once", 10, 32, factor=8)
            peaks = [f"{subject.peak_bytes() / MB:.0f}" for subject in subjects] + [""]
            row("Peak MB over those runs", peaks[0], peaks[1])

    async def stored_by(self, turns: int, runs: int) -> list[float]:
        """Less what a subject stores for its first run, which includes its tables and definitions."""
        sizes = []
        for base, loaded in zip(self.subjects(), self.subjects(), strict=True):
            for subject, count in [(base, 1), (loaded, 1 + runs)]:
                async with subject:
                    await subject.time(turns, count)
            sizes.append((loaded.stored_bytes() - base.stored_bytes()) / runs / MB)
        return sizes

    async def storage(self) -> None:
        short, long = await self.stored_by(10, runs=10), await self.stored_by(100, runs=2)
        theirs = [f"{sizes[1]:.3f}" if sizes[1:] else "" for sizes in (short, long)]
        row("MB stored for a run of 10 turns", f"{short[0]:.3f}", theirs[0])
        is_linear = long[0] < 12 * short[0]
        row(
            "MB stored for a run of 100 turns",
            f"{long[0]:.3f}",
            theirs[1],
            "under 0.5, linear",
            long[0] < 0.5 and is_linear,
        )

    async def crowd(self) -> None:
        runs = self.options.crowd
        async with self.oa() as oa:
            await oa.define("crowd", "slow")
            await oa.define("other", "turns-0")
            began = time.perf_counter()
            started = await asyncio.gather(*(oa.begin("crowd", "slow") for _ in range(runs)))
            asked = time.perf_counter()
            await oa.run("other", "turns-0")
            other = time.perf_counter() - asked
            await asyncio.gather(*(oa.finish("crowd", run) for run in started))
            seconds, peak = time.perf_counter() - began, oa.peak_bytes() / MB
        outcome = f"all in {seconds:.1f} s, up to {await self.count('most_waiting'):,} at the model together"
        row(f"{runs:,} runs at once on a model that takes 2 s", outcome, target="all succeed", met=True)
        row("Peak MB meanwhile", f"{peak:.0f}", target="under 150", met=peak < 150)
        row(
            "Seconds for another team's whole run meanwhile",
            f"{other:.2f}",
            target="starts within 1",
            met=other < 1,
        )

    async def ms_to_ready(self, make: Callable[[], Subject]) -> float:
        """The first start is left out: it fills the page cache, and Python's cache of bytecode."""
        seconds = []
        for _ in range(1 + self.options.passes):
            async with make() as subject:
                seconds.append(subject.seconds_to_ready)
        return 1000 * statistics.median(seconds[1:])

    async def start(self) -> None:
        ours = await self.ms_to_ready(self.oa)
        theirs = "" if self.options.alone else f"{await self.ms_to_ready(lambda: self.subjects()[1]):.0f}"
        row("ms from start to ready", f"{ours:.0f}", theirs, "under 100", ours < 100)

    async def history(self) -> None:
        runs, folder = self.options.finished, self.folder()
        async with self.oa(folder) as oa:
            for done in range(0, runs, 50):
                await oa.time(0, min(50, runs - done))
            await oa.time(10, 1)
            turn = statistics.median(
                [await self.ms_a_turn(oa, 10, 1) for _ in range(self.options.passes * 5)]
            )
            row(f"ms a turn, 10 turns, after {runs:,} runs", f"{turn:.2f}")
            row("Peak MB over those runs", f"{oa.peak_bytes() / MB:.0f}")
        ready = await self.ms_to_ready(lambda: self.oa(folder))
        row(
            f"ms from start to ready with {runs:,} finished runs",
            f"{ready:.0f}",
            target="under 1,000",
            met=ready < 1000,
        )

    async def scale(self) -> None:
        """oa alone, at ten times the turns and the runs."""
        async with self.oa() as oa:
            await oa.time(10, 1)
            row("ms a turn, 999 turns", f"{await self.ms_a_turn(oa, 999, 1):.2f}")
            row("ms a turn, 10 turns, 320 runs at once", f"{await self.ms_a_turn(oa, 10, 320):.2f}")
            row("Peak MB over those runs", f"{oa.peak_bytes() / MB:.0f}")


PARTS: dict[str, Callable[[Benchmark], Awaitable[None]]] = {
    part.__name__: part
    for part in (
        Benchmark.turns,
        Benchmark.storage,
        Benchmark.crowd,
        Benchmark.start,
        Benchmark.scale,
        Benchmark.history,
        growth.thread,
        growth.attachments,
        growth.waiting,
        growth.script,
        limits.budget,
        limits.queue,
        trouble.outage,
        trouble.cancel,
        trouble.fairness,
        clients.clients,
        users.users,
        backtest.backtest,
        streams.streams,
    )
}


async def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/performance/run", description=__doc__)
    parser.add_argument("--oa", type=Path, required=True, help="the binary to measure")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    parser.add_argument("--alone", action="store_true", help="leave LangGraph out")
    parser.add_argument("--passes", type=int, default=5, help="how often each time is measured (default 5)")
    parser.add_argument(
        "--crowd", type=int, default=1000, help="runs at once on the slow model (default 1000)"
    )
    parser.add_argument("--finished", type=int, default=100_000, help="runs for `history` (default 100000)")
    for module in (growth, limits, trouble, clients, users, backtest):
        add_sizes(parser, module.SIZES)
    options = parser.parse_args()

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, load {os.getloadavg()[0]:.1f}\n"
    )
    print("| | oa | LangGraph | Target | |\n|---|---|---|---|---|")
    script = Path(__file__).with_name("peers.py")
    peers = await asyncio.create_subprocess_exec(
        sys.executable, script, stdout=asyncio.subprocess.PIPE, env=ENVIRONMENT
    )
    try:
        assert peers.stdout
        url = (await peers.stdout.readline()).decode().strip()
        with tempfile.TemporaryDirectory() as scratch:
            for part in options.only:
                await PARTS[part](Benchmark(options, url, Path(scratch)))
    finally:
        peers.kill()
        await peers.wait()


if __name__ == "__main__":
    asyncio.run(main())
