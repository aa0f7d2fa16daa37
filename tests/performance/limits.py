"""The parts that measure a team's own limits: its budget, and `max_live_runs`."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable

from bench import PATIENCE_SECONDS, Bench, expect, row
from growth_peers import random_text
from teams import Team, team_on
from vendors import Vendor
from waits import until, until_full

BUDGET_DOLLARS, LIVE_RUNS = 1, 10
# `usage` may be this late.
USAGE_SECONDS = 60
EXACT = 1e-6
SIZES = [
    ("--burst", 200, "webhooks, runs or turns for `budget`, `queue` and `outage`, from 20 to 999"),
    ("--cancels", 100, "runs that `budget` starts and cancels"),
    ("--starts", 1000, "starts whose CPU time `queue` measures"),
]


async def recorded(team: Team, vendor: Vendor, tolerance: float) -> tuple[float, bool]:
    """What `usage` says once it is steady, and whether that came to agree with the vendor in time."""
    deadline, dollars = time.monotonic() + USAGE_SECONDS, None
    while True:
        earlier, dollars = dollars, await team.recorded_dollars()
        agrees = abs(dollars - vendor.dollars) <= tolerance * vendor.dollars
        if (agrees and dollars == earlier) or time.monotonic() > deadline:
            return dollars, agrees
        await asyncio.sleep(1)


async def until_stopped(team: Team, vendor: Vendor) -> None:
    """Until no run is running, and the vendor has had no request for a second."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            before = vendor.accepted
            await asyncio.sleep(1)
            if not await team.all("runs", status="running") and vendor.accepted == before:
                return


async def capped(
    bench: Bench, load: str, calls: int, start: Callable[[Team], Awaitable[list[str]]], **agent: object
) -> None:
    # Slow enough for the calls of a burst to overlap.
    vendor = Vendor(seconds=0.02)
    async with team_on(bench.oa(), vendor, None, **agent) as team:
        await team.limit(monthly_budget_usd=BUDGET_DOLLARS)
        runs = await start(team)
        await until_stopped(team, vendor)
        most = BUDGET_DOLLARS + vendor.dearest_call
        row(
            f"Dollars served under a ${BUDGET_DOLLARS} budget: {load}",
            f"{vendor.dollars:.2f}, in {vendor.accepted:,} calls",
            target=f"at most one call past it, which is {most:.2f}",
            met=BUDGET_DOLLARS <= vendor.dollars <= most,
        )
        dollars, agrees = await recorded(team, vendor, EXACT)
        row("What `usage` says while the runs live", f"{dollars:.2f}", target="the same", met=agrees)

        began = time.perf_counter()
        await team.limit(monthly_budget_usd=1_000_000)
        await team.succeed(*runs)
        seconds = time.perf_counter() - began
        expect("the count of the vendor's calls", vendor.accepted, calls)
        dollars, agrees = await recorded(team, vendor, EXACT)
        outcome = f"all finish in {seconds:.1f} s; ${vendor.dollars:.2f} served, ${dollars:.2f} recorded"
        row("Once the budget is raised", outcome, target="all succeed, all recorded", met=agrees)


async def cancelled(bench: Bench, kind: str, vendor: Vendor, tag: str, tolerance: float) -> None:
    """Each run is cancelled once the vendor has accepted its request."""
    count = bench.options.cancels
    async with team_on(bench.oa(), vendor) as team:
        for number in range(count):
            run = await team.start(random_text(40_000, f"<run {number}>{tag}"))
            await until(lambda: vendor.accepted > number)  # noqa: B023
            await team.cancel(run)
        await until(lambda: not vendor.open)
        dollars, agrees = await recorded(team, vendor, tolerance)
    row(
        f"Dollars for {count:,} runs started and cancelled, on a vendor that {kind}",
        f"{vendor.dollars:.2f} billed, {dollars:.2f} recorded",
        target="the same" if tolerance == EXACT else f"within {tolerance:.0%}",
        met=agrees,
    )


async def budget(bench: Bench) -> None:
    count = bench.options.burst
    await capped(bench, f"{count:,} webhooks", count, lambda team: team.webhooks(count))
    await capped(
        bench, f"one run of {count:,} turns", count + 1, lambda team: team.start_many(1, f"<turns {count}>")
    )
    await capped(
        bench,
        f"{count:,} runs left waiting",
        2 * count,
        lambda team: team.start_many(count, "<ask>", on_busy="queue"),
        ask_user=True,
    )
    await cancelled(bench, "answers in 2 s", Vendor(seconds=2), "", EXACT)
    # oa has to estimate a call that it cuts.
    await cancelled(bench, "never answers", Vendor(), "<hold>", 0.05)


async def cpu_of_starts(bench: Bench, **settings: int) -> float:
    """Up to when the vendor holds every run's request, so that all are live at the last start."""
    count, vendor = bench.options.starts, Vendor()
    async with team_on(bench.oa(), vendor) as team:
        await team.limit(**settings)
        await team.run()
        before = team.oa.cost()
        runs = await team.start_many(count, "<hold>")
        await until_full(lambda: vendor.held, count)
        cost = team.oa.cost() - before
        vendor.released.set()
        await team.succeed(*runs)
    return cost.cpu_seconds


async def queue(bench: Bench) -> None:
    count, vendor = bench.options.burst, Vendor(seconds=0.25)
    async with team_on(bench.oa(), vendor) as team:
        await team.limit(max_live_runs=LIVE_RUNS)
        began = time.perf_counter()
        await team.succeed(*await team.webhooks(count))
        seconds = time.perf_counter() - began
    ran = len(vendor.numbered_attempts())
    row(
        f"{count:,} webhooks with `max_live_runs: {LIVE_RUNS}`, on a model that takes 0.25 s",
        f"{ran:,} ran in {seconds:.1f} s, at most {vendor.most_open} at once",
        target=f"all run once, at most {LIVE_RUNS} at once",
        met=ran == vendor.accepted == count and vendor.most_open <= LIVE_RUNS,
    )

    passes = [
        (await cpu_of_starts(bench), await cpu_of_starts(bench, max_live_runs=1_000_000))
        for _ in range(bench.options.passes)
    ]
    times = list(zip(*passes, strict=True))
    shown = [f"{statistics.median(t):.2f} ({min(t):.2f} to {max(t):.2f})" for t in times]
    ratio = statistics.median(times[1]) / statistics.median(times[0])
    row(f"CPU seconds for {bench.options.starts:,} starts with no limit", shown[0])
    target = f"under 2 times that; it is {ratio:.1f}"
    row("With a large `max_live_runs`", shown[1], target=target, met=ratio < 2)
