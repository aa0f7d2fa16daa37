"""The part that measures an end user's lists in a small team and in a large one.

The runs are made through the API, and none calls a model: each queues behind one that the vendor holds, and is
cancelled. Each has a thread of its own. The measured user's are spread evenly among other users'.
"""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack
from pathlib import Path

from bench import Bench, expect, row
from subjects import Oa
from teams import Team, team_on
from vendors import Vendor
from waits import until

SIZES = [("--team-runs", 100_000, "runs in the large team for `users`")]
SMALL, OWN, AT_ONCE, REPEATS = 1000, 20, 16, 200
USER = "measured"
MOST_MS = 50


async def fill(bench: Bench, runs: int) -> Path:
    """Gives the data folder."""
    vendor, numbers = Vendor(), iter(range(runs))
    own = {runs * share // OWN for share in range(OWN)}
    async with team_on(bench.oa(), vendor) as team:
        await team.limit(max_live_runs=1)
        held = await team.start("<hold>")
        await until(lambda: vendor.held)

        async def add_runs() -> None:
            for number in numbers:
                user = USER if number in own else f"user-{number // OWN}"
                await team.cancel(await team.start("Go.", user=user, thread=f"t{number}", on_busy="queue"))

        await asyncio.gather(*(add_runs() for _ in range(AT_ONCE)))
        await team.cancel(held)
        vendor.released.set()
    return team.oa.folder


class Reader:
    """The user, with a token of their own."""

    def __init__(self, oa: Oa, token: str) -> None:
        self.oa, self.headers = oa, {"authorization": f"Bearer {token}"}

    async def ms_to_list(self, kind: str) -> float:
        began = time.perf_counter()
        async with self.oa.http.get(f"{Team(self.oa).path}/{kind}", headers=self.headers) as reply:
            reply.raise_for_status()
            page = await reply.json()
        ms = 1000 * (time.perf_counter() - began)
        expect(f"the users of the {kind}", [item["user"] for item in page["items"]], [USER] * OWN)
        return ms

    async def kb_to_list(self, kind: str) -> float:
        before = self.oa.cost()
        await self.ms_to_list(kind)
        return (self.oa.cost() - before).read / 1000


async def users(bench: Bench) -> None:
    large = bench.options.team_runs
    folders = [await fill(bench, SMALL), await fill(bench, large)]
    async with AsyncExitStack() as stack:
        # New processes, so that a first list finds none of its pages in SQLite's cache.
        readers = []
        for folder in folders:
            oa = await stack.enter_async_context(bench.oa(folder, "--drain-every", "0"))
            minted = await Team(oa).call("POST", f"users/{USER}/tokens", {"agents": ["agent"]})
            readers.append(Reader(oa, minted["token"]))
        for kind in ("runs", "threads"):
            what = f"a user's {OWN} {kind} among {SMALL:,} and {large:,} runs"
            few, many = [await reader.kb_to_list(kind) for reader in readers]
            row(
                f"kB read for the first list of {what}",
                f"{few:.0f} and {many:.0f}",
                "",
                "under 3 times",
                many < 3 * few,
            )
            passes = [[await reader.ms_to_list(kind) for reader in readers] for _ in range(REPEATS)]
            few, many = map(statistics.median, zip(*passes, strict=True))
            row(
                f"ms for a warm list of {what}",
                f"{few:.2f} and {many:.2f}",
                "",
                f"under {MOST_MS}",
                many < MOST_MS,
            )
