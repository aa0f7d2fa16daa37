"""How soon live text reaches a client, and what a crowd of followers costs."""

import asyncio
import json
import socket
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
from aiohttp import web
from bench import MB, Bench, expect, row
from subjects import Json, Oa
from waits import until

SAMPLES = 30
FIRST, LAST = "opening", "closing"
CHAT = "/teams/live/openai/v1/chat/completions"
ASKING: Json = {"model": "held", "messages": [{"role": "user", "content": "go"}], "stream": True}


class Vendor:
    """Writes each of its two pieces when it is let. It shares the clients' process, and so their clock."""

    url: str

    def __init__(self) -> None:
        self.gates = {FIRST: asyncio.Event(), LAST: asyncio.Event()}
        self.asked, self.wrote_at = 0, 0.0

    def hold(self) -> None:
        self.asked = 0
        for gate in self.gates.values():
            gate.clear()

    async def complete(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        reply = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await reply.prepare(request)
        self.asked += 1
        for text, reason in ((FIRST, None), (LAST, "stop")):
            chunk = {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": reason}]}
            await self.gates[text].wait()
            self.wrote_at = time.perf_counter()
            await reply.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await reply.write(b"data: [DONE]\n\n")
        return reply


@asynccontextmanager
async def staged(bench: Bench) -> AsyncIterator[tuple[Oa, Vendor, aiohttp.ClientSession]]:
    vendor, app, listener = Vendor(), web.Application(), socket.create_server(("127.0.0.1", 0), backlog=4096)
    vendor.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app.add_routes([web.post("/chat/completions", vendor.complete)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        async with bench.oa() as oa:
            await oa.define("live", "turns-0")
            provider = {"name": "held", "kind": "openai-compatible", "settings": {"baseUrl": vendor.url}}
            await oa.call("POST", "/teams/live/providers", provider)
            await oa.call("POST", "/teams/live/agents", {"name": "held", "model": "held/any"})
            unbounded = aiohttp.TCPConnector(limit=0)
            async with aiohttp.ClientSession(headers=oa.http.headers, connector=unbounded) as http:
                yield oa, vendor, http
    finally:
        await runner.cleanup()


async def arrival(reply: aiohttp.ClientResponse) -> float:
    """When the first piece came."""
    async for line in reply.content:
        if FIRST.encode() in line:
            return time.perf_counter()
    raise RuntimeError(f"a stream ended without its text, with the status {reply.status}")


async def finish(reply: aiohttp.ClientResponse) -> None:
    expect("whether a stream had its last piece", LAST.encode() in await reply.content.read(), True)


async def first_token_ms(vendor: Vendor, http: aiohttp.ClientSession, url: str) -> list[float]:
    times = []
    for _ in range(SAMPLES):
        vendor.hold()
        async with http.post(url, json=ASKING) as reply:
            await until(lambda: vendor.asked)
            vendor.gates[FIRST].set()
            times.append(1000 * (await arrival(reply) - vendor.wrote_at))
            vendor.gates[LAST].set()
            await finish(reply)
    return times


async def start_ms(oa: Oa) -> float:
    times = []
    for _ in range(SAMPLES):
        began = time.perf_counter()
        run = await oa.begin("live", "turns-0")
        times.append(1000 * (time.perf_counter() - began))
        await oa.finish("live", run)
    return statistics.median(times)


async def streams(bench: Bench) -> None:
    async with staged(bench) as (oa, vendor, http):
        direct = statistics.median(await first_token_ms(vendor, http, f"{vendor.url}/chat/completions"))
        added = [each - direct for each in await first_token_ms(vendor, http, oa.url + CHAT)]
        median = statistics.median(added)
        shown = f"{median:.1f} ({min(added):.1f} to {max(added):.1f})"
        row("ms added from the vendor's first token to the client", shown, target="under 20", met=median < 20)
        await crowd(oa, vendor, http, bench.options.followers)


async def crowd(oa: Oa, vendor: Vendor, http: aiohttp.ClientSession, followers: int) -> None:
    """Each has a run of its own. The runs are started first, so that their memory is not counted."""
    vendor.hold()
    start = {"agent": "held", "input": "go", "stream": True}
    runs = await asyncio.gather(*(oa.call("POST", "/teams/live/runs", start) for _ in range(followers)))
    await until(lambda: vendor.asked == followers)
    alone, before = await start_ms(oa), oa.resident_bytes()
    async with AsyncExitStack() as stack:
        urls = (f"{oa.url}/teams/live/runs/{run['id']}/events" for run in runs)
        requests = (http.get(url, headers={"accept": "text/event-stream"}) for url in urls)
        replies = await asyncio.gather(*map(stack.enter_async_context, requests))
        began = time.perf_counter()
        vendor.gates[FIRST].set()
        slowest = max(await asyncio.gather(*map(arrival, replies))) - began
        followed, more = await start_ms(oa), (oa.resident_bytes() - before) / MB
        vendor.gates[LAST].set()
        await asyncio.gather(*map(finish, replies))
    row(f"MB more with {followers:,} followers", f"{more:.0f}", target="under 100", met=more < 100)
    row("ms until all have a piece that their models write at once", f"{1000 * slowest:.0f}")
    shown = f"{followed:.1f}, and {alone:.1f} without them"
    row("ms for a start meanwhile", shown, target="under twice as long", met=followed < 2 * alone)
