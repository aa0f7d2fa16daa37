"""The part that measures what slow, idle and numerous connections can make oa hold.

Each figure is of a new process, so that no earlier load sets its peak.
"""

import asyncio
import socket
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import aiohttp
from bench import MB, PATIENCE_SECONDS, Bench, expect, row
from growth_peers import random_text
from subjects import Oa
from teams import signed, team_on
from vendors import Endless, Vendor
from waits import seconds_for, until

BODY_BYTES, INPUT_BYTES, OPEN_FILES = 4_000_000, 900_000, 1024
STALL_SECONDS, SETTLE_SECONDS = 15, 5
MOST_MB = 100
SIZES = [
    ("--stalled", 200, "stalled webhook bodies for `clients`"),
    ("--connections", 2000, "idle connections for `clients`"),
    ("--endless", 20, "endless replies at once for `clients`"),
    ("--followers", 500, "followers of one run for `clients`"),
]


def memory_row(measure: str, size: int, idle: int, most: int = MOST_MB) -> None:
    added = (size - idle) / MB
    row(measure, f"{added:.0f} above {idle / MB:.0f}", target=f"under {most} above idle", met=added < most)


async def health(oa: Oa) -> float:
    """On a new connection, as a load balancer asks."""

    async def ask() -> None:
        async with aiohttp.request("GET", f"{oa.url}/healthz") as reply:
            reply.raise_for_status()

    return await seconds_for(ask(), patience=10)


async def connect(oa: Oa, sockets: ExitStack) -> socket.socket:
    address, client = urlsplit(oa.url), sockets.enter_context(socket.socket())
    client.setblocking(False)
    await asyncio.get_running_loop().sock_connect(client, (address.hostname, address.port))
    return client


async def stall(client: socket.socket, request: bytes) -> None:
    """Sends all but the last byte, and returns when oa gives up on it."""
    loop = asyncio.get_running_loop()
    with suppress(ConnectionError):
        await loop.sock_sendall(client, memoryview(request)[:-1])
        await loop.sock_recv(client, 1)


async def stalled_bodies(bench: Bench) -> None:
    count, body = bench.options.stalled, random_text(BODY_BYTES).encode()
    async with team_on(bench.oa(), Vendor()) as team:
        await team.run()
        idle, headers = team.oa.peak_bytes(), {"host": "oa", "content-length": len(body), **signed(body)}
        lines = [f"POST {team.webhook_path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        request = "\r\n".join(lines).encode() + body
        with ExitStack() as sockets:
            stalls = [
                asyncio.create_task(stall(await connect(team.oa, sockets), request)) for _ in range(count)
            ]
            slowest, deadline = 0.0, time.monotonic() + STALL_SECONDS
            while time.monotonic() < deadline:
                slowest = max(slowest, await health(team.oa))
                await asyncio.sleep(0.2)
            await team.succeed(await team.webhook("Go."))
            peak, dropped = team.oa.peak_bytes(), sum(task.done() for task in stalls)
            for task in stalls:
                task.cancel()
            await asyncio.wait(stalls)
    # oa reads 48 MiB of them at once, and a peak may include earlier ones that were just freed.
    memory_row(f"Peak MB with {count:,} stalled webhook bodies of 4 MB", peak, idle, most=150)
    row("Seconds for the slowest `/healthz` meanwhile", f"{slowest:.3f}", target="under 1", met=slowest < 1)
    row(f"Bodies that timed out in {STALL_SECONDS} s", f"{dropped:,}", target="some", met=dropped > 0)


async def idle_connections(bench: Bench) -> None:
    count, oa = bench.options.connections, bench.oa()
    oa.open_files = OPEN_FILES
    async with team_on(oa, Vendor()) as team:
        with ExitStack() as sockets:
            for number in range(count):
                if await seconds_for(connect(oa, sockets), patience=10) > 10:
                    raise RuntimeError(f"oa stopped accepting connections after {number:,}")
            seconds = await health(oa)
            measure = (
                f"Seconds for `/healthz` with {count:,} idle connections, at a limit of {OPEN_FILES:,} files"
            )
            row(measure, f"{seconds:.3f}", target="under 1", met=seconds < 1)
            began = time.perf_counter()
            await team.run("<turns 1>")
            seconds = time.perf_counter() - began
            row("Seconds for a run with a tool call meanwhile", f"{seconds:.2f}", target="succeeds", met=True)


async def endless_replies(bench: Bench) -> None:
    count, vendor = bench.options.endless, Endless()
    async with team_on(bench.oa(), vendor) as team:
        idle = team.oa.resident_bytes()
        for run in await team.start_many(count, stream=True):
            expect("the status of a run with an endless reply", (await team.ended(run))["status"], "failed")
        await until(lambda: not vendor.open)
        # An allocator gives memory back after a while.
        await asyncio.sleep(SETTLE_SECONDS)
        peak, kept = team.oa.peak_bytes(), team.oa.resident_bytes()
    each = vendor.written / vendor.accepted / MB
    memory_row(f"Peak MB for {count:,} endless replies at once, cut by {each:.0f} MB", peak, idle, 20 * count)
    memory_row(f"MB kept {SETTLE_SECONDS} s after they end", kept, idle)


async def follow(http: aiohttp.ClientSession, path: str, accept: str) -> None:
    """Asks again until a reply says that the run succeeded. It keeps none, for the benchmark's own memory."""
    wanted = b'"succeeded"'
    while True:
        has_ended, tail = False, b""
        async with http.get(path, headers={"accept": accept}, raise_for_status=True) as reply:
            async for chunk in reply.content.iter_any():
                has_ended = has_ended or wanted in tail + chunk
                tail = (tail + chunk)[-len(wanted) :]
        if has_ended:
            return


async def followers(bench: Bench, kind: str, suffix: str, accept: str) -> None:
    count, vendor = bench.options.followers, Vendor()
    async with team_on(bench.oa(), vendor) as team:
        oa, run = team.oa, await team.start(random_text(INPUT_BYTES, "<hold>"))
        await until(lambda: vendor.held)
        idle, unlimited = oa.peak_bytes(), aiohttp.TCPConnector(limit=0)
        async with (
            aiohttp.ClientSession(oa.url, headers=oa.http.headers, connector=unlimited) as http,
            asyncio.timeout(PATIENCE_SECONDS),
            asyncio.TaskGroup() as tasks,
        ):
            for _ in range(count):
                tasks.create_task(follow(http, f"{team.path}/runs/{run}{suffix}", accept))
            await asyncio.sleep(SETTLE_SECONDS)
            vendor.released.set()
            await team.succeed(run)
        peak = oa.peak_bytes()
    memory_row(f"Peak MB for {count:,} {kind} of a run with a 900 kB input", peak, idle)


async def clients(bench: Bench) -> None:
    await stalled_bodies(bench)
    await idle_connections(bench)
    await endless_replies(bench)
    await followers(bench, "event streams", "/events", "text/event-stream")
    await followers(bench, "`?wait=` polls", "?wait=25", "application/json")
