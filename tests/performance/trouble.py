"""The parts that measure oa when a vendor limits its rate, goes down or hangs."""

import asyncio
import time
from itertools import pairwise

from bench import Bench, expect, row
from teams import Team, team_on
from vendors import Failing, RateLimited, Vendor
from waits import seconds_for, until, until_full

REQUESTS_A_SECOND, RUNS_IN_AN_OUTAGE = 5, 20
SIZES = [
    ("--down", 120, "seconds for which the vendor of `outage` is down"),
    ("--hung", 1100, "runs that `cancel` cancels"),
    ("--plugin-calls", 400, "slow plugin calls for `fairness`"),
]
RELAY = """
globalThis.manifest = {
  modelProvider: { kindId: "relay", displayName: "Relay" },
  egress: [{ setting: "baseUrl" }],
  settings: [{ key: "baseUrl", title: "URL", type: "string", required: true }],
};
globalThis.modelProvider.complete = async (request) => {
  const url = `${host.settings.get("baseUrl")}/chat/completions`;
  const { body } = await host.fetch({ method: "POST", url, body: JSON.stringify(request.messages) });
  const text = JSON.parse(body.split("\\n")[0].slice("data: ".length)).choices[0].delta.content;
  const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };
  return { schemaVersion: 1, assistant: { text, toolCalls: [] }, usage, stopReason: "stop" };
};
"""


async def outlive(team: Team, vendor: Vendor, count: int, measure: str) -> None:
    began = time.perf_counter()
    await team.succeed(*await team.start_many(count))
    seconds, attempts = time.perf_counter() - began, vendor.numbered_attempts()
    pause = min((later - earlier for times in attempts for earlier, later in pairwise(times)), default=0)
    row(
        measure,
        f"all {count:,} in {seconds:.0f} s; {sum(map(len, attempts)):,} attempts, "
        f"up to {max(map(len, attempts))} for a run, at least {pause:.1f} s apart",
        target="all succeed, with attempts at least 1 s apart",
        # oa counts time in whole milliseconds.
        met=pause >= 0.99,
    )


async def rate_limited(bench: Bench) -> None:
    count, vendor = bench.options.burst, RateLimited(REQUESTS_A_SECOND)
    async with team_on(bench.oa(), vendor) as team:
        measure = f"{count:,} runs on a vendor that allows {REQUESTS_A_SECOND} requests a second"
        await outlive(team, vendor, count, measure)


async def down(bench: Bench) -> None:
    seconds, vendor = bench.options.down, Failing()
    async with team_on(bench.oa(), vendor) as team:
        # A provider that has never answered gets only five attempts.
        await team.run()
        vendor.down_until = time.monotonic() + seconds
        measure = f"{RUNS_IN_AN_OUTAGE} runs on a vendor that is down for {seconds} s, with `Retry-After: 0`"
        await outlive(team, vendor, RUNS_IN_AN_OUTAGE, measure)


async def outage(bench: Bench) -> None:
    """Side by side, since both mostly wait."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(rate_limited(bench))
        tasks.create_task(down(bench))


async def cancel(bench: Bench) -> None:
    count, vendor = bench.options.hung, Vendor()
    async with team_on(bench.oa(), vendor) as team:
        runs = await team.start_many(count, "<hold>")
        held = await until_full(lambda: vendor.held, count)
        await asyncio.gather(*map(team.cancel, runs))
        acknowledged = time.monotonic()
        closed, following = await asyncio.gather(
            seconds_for(until(lambda: not vendor.held)), seconds_for(team.run())
        )
        # A request that was waiting for a socket would begin now.
        await asyncio.sleep(3)
        late = sum(at > acknowledged for times in vendor.numbered_attempts() for at in times)
        row(
            f"Requests begun after {count:,} runs on a hung vendor were cancelled",
            f"{late:,}, with {held:,} under way before",
            target="none",
            met=late == 0,
        )
        row("Seconds until their sockets are all closed", f"{closed:.1f}", target="under 10", met=closed < 10)
        row("Seconds for the team's next run", f"{following:.2f}", target="under 10", met=following < 10)
        expect("the count of cancelled runs", len(await team.all("runs", status="cancelled")), count)


async def fairness(bench: Bench) -> None:
    """The vendor holds the slow calls for as long as the other team's runs take."""
    count, vendor = bench.options.plugin_calls, Vendor()
    async with team_on(bench.oa(None, "--allow-net", "127.0.0.1/32"), vendor, RELAY) as crowd:
        other = Team(crowd.oa, "other")
        await other.define(vendor, RELAY)
        await other.run()
        alone = await seconds_for(other.run())
        runs = await crowd.start_many(count, "<hold>")
        held = await until_full(lambda: vendor.held, count)
        # The first is the slowest, since the crowd has taken every warm sandbox.
        seconds = await seconds_for(other.run())
        row(
            f"Seconds for another team's plugin run during {count:,} slow plugin calls",
            f"{seconds:.2f}, with {held:,} under way; {alone:.2f} alone",
            target="under 1",
            met=seconds < 1,
        )
        vendor.released.set()
        await crowd.succeed(*runs)
