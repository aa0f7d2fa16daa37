"""The parts that measure oa alone as one thing grows: a thread, a request, the waiting runs or a script."""

import asyncio
import base64
import hashlib
import json
import os
import resource
import statistics
import time
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from urllib.parse import urlencode

from bench import MB, PATIENCE_SECONDS, Bench, expect, row
from growth_peers import IMAGE_BYTES, image, random_text
from subjects import Cost, Json, Oa

TEAM = "/teams/growth"
MEMORY_CAP = 1 << 30
REQUEST_MEDIA_BYTES = 80 << 20
SIZES = [
    ("--exchanges", 1000, "exchanges in the thread of `thread`"),
    ("--thread-images", 40, "messages with an image for `thread`"),
    ("--attached-runs", 10, "runs at once under the cap for `attachments`"),
    ("--attachments", 20, "files of 4 MiB for each of those runs, at most 20"),
    ("--tool-images", 128, "images of 4 MiB from a tool for `attachments`, 128 to a turn"),
    ("--waiting", 10_000, "runs for `waiting`"),
    ("--idle", 60, "seconds that `waiting` watches for, before the kill and after it"),
    ("--script-calls", 1000, "calls of the longer script for `script`, at most 1000"),
]


async def define(oa: Oa, model: str, servers: dict[str, str] | None = None, **fields: object) -> None:
    """The team, with one agent on a model of growth_peers.py."""
    await oa.call("POST", "/teams", {"name": "growth"})
    settings = {"baseUrl": f"{oa.peers}/models/{model}"}
    provider = {"name": "peer", "kind": "openai-compatible", "settings": settings}
    await oa.call("POST", f"{TEAM}/providers", provider)
    for name, path in (servers or {}).items():
        await oa.call("POST", f"{TEAM}/mcp-servers", {"name": name, "url": oa.peers + path})
    grants = [{"name": name} for name in servers or {}]
    agent = {"name": "agent", "model": f"peer/{model}", "mcp_servers": grants, **fields}
    await oa.call("POST", f"{TEAM}/agents", agent)


async def begin(oa: Oa, text: str, **fields: object) -> Json:
    return await oa.call("POST", f"{TEAM}/runs", {"agent": "agent", "input": text, **fields})


async def output(oa: Oa, run: Json) -> str:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not run["finished_at"]:
            run = await oa.call("GET", f"{TEAM}/runs/{run['id']}?wait=25")
    expect(f"the status of a run (error: {run['error']})", run["status"], "succeeded")
    return str(run["output"])


async def answer(oa: Oa, text: str, **fields: object) -> str:
    return await output(oa, await begin(oa, text, **fields))


async def upload(oa: Oa, content: bytes) -> Json:
    digest = hashlib.sha256(content).hexdigest()
    async with oa.http.put(f"{TEAM}/files/{digest}", data=BytesIO(content)) as reply:
        reply.raise_for_status()
    return {"sha256": digest, "content_type": "image/png"}


def io(*costs: Cost) -> str:
    read, written = statistics.mean(c.read for c in costs), statistics.mean(c.written for c in costs)
    return f"{read / 1e3:,.1f} kB read, {written / 1e3:,.1f} kB written"


async def exchange(oa: Oa, number: int, *files: Json) -> Cost:
    start = f"<message {2 * number}>" + "".join(f"<image {file['sha256']}>" for file in files)
    text, before = random_text(1024, start), oa.cost()
    began = time.perf_counter()
    reply = await answer(oa, text, thread="long", attachments=files)
    seconds = time.perf_counter() - began
    expect("the start of a reply", reply.partition(">")[0], f"<message {2 * number + 1}")
    return replace(oa.cost() - before, seconds=seconds)


async def empty_thread(bench: Bench) -> tuple[Path, int]:
    """A data folder with the agent in it, and its size."""
    async with bench.oa() as oa:
        await define(oa, "talk")
    return oa.folder, oa.stored_bytes()


async def thread(bench: Bench) -> None:
    """One thread under default limits. `oa dev` is stopped at each size, to count what it has stored."""
    total, summaries = bench.options.exchanges, await bench.count("summaries")
    folder, empty = await empty_thread(bench)
    costs: list[Cost] = []
    for size in sorted({size for size in (30, 300, 1000, total) if size <= total}):
        async with bench.oa(folder) as oa:
            costs += [await exchange(oa, number) for number in range(len(costs), size)]
        stored = (oa.stored_bytes() - empty) / MB
        measure = f"MB stored for {size:,} exchanges of 2 KiB in one thread"
        if size < 1000:
            row(measure, f"{stored:.2f}")
        else:
            row(measure, f"{stored:.2f}", target=f"under {0.015 * size:.0f}", met=stored < 0.015 * size)
    row("Summaries made meanwhile", f"{await bench.count('summaries') - summaries}")

    # A message's cost rises until the next summary, so compare spans that hold several.
    span = max(1, total // 5)
    early, late = costs[:span], costs[-span:]
    ms = [1000 * statistics.median(cost.seconds for cost in part) for part in (early, late)]
    moved = [sum(cost.read + cost.written for cost in part) for part in (early, late)]
    row(f"A message among the first {span:,}", f"{ms[0]:.1f} ms, {io(*early)}")
    row(
        f"A message among the last {span:,}",
        f"{ms[1]:.1f} ms, {io(*late)}",
        target=f"under 1.5 times the bytes; it is {moved[1] / moved[0]:.2f}",
        met=moved[1] < 1.5 * moved[0] if total >= 1000 else None,
    )
    async with bench.oa(folder) as oa:
        cold = await exchange(oa, total)
    row("One more, after a restart", f"{1000 * cold.seconds:.1f} ms, {io(cold)}")

    images, size = bench.options.thread_images, 500_000
    folder, empty = await empty_thread(bench)
    async with bench.oa(folder) as oa:
        for number in range(images):
            await exchange(oa, number, await upload(oa, image(number, size)))
    row(
        f"MB stored for {images:,} messages with a 0.5 MB image each",
        f"{(oa.stored_bytes() - empty) / MB:.1f}, with {images * size / MB:.1f} of uploads yet to expire",
    )


async def send_files(oa: Oa, files: list[Json]) -> int:
    """Gives the size of the model's request."""
    seen = json.loads(await answer(oa, "Look.", attachments=files))
    expect("the list of images that arrived", seen["images"], [file["sha256"] for file in files])
    return int(seen["bytes"])


async def attachments(bench: Bench) -> None:
    """Each figure is of a new process, so that neither the uploads nor an earlier run set its peak."""
    count, runs, pictures = bench.options.attachments, bench.options.attached_runs, bench.options.tool_images
    async with bench.oa() as oa:
        await define(oa, "look", {"camera": "/camera"})
        files = [await upload(oa, image(number)) for number in range(count)]

    async with bench.oa(oa.folder) as oa:
        await send_files(oa, [])
        idle = oa.peak_bytes() / MB
        size = await send_files(oa, files)
        added = oa.peak_bytes() / MB - idle
    row(
        f"Peak MB above idle for a run with {count} attachments of 4 MiB",
        f"{added:.0f} above {idle:.0f}, for a request of {size / MB:.0f}",
        target="under 100",
        met=added < 100,
    )

    async with bench.oa(oa.folder) as oa:
        # RLIMIT_DATA counts the heap and every other private writable mapping, and needs no privilege as a
        # cgroup does. RLIMIT_AS would also count address space that an allocator reserves and never uses.
        resource.prlimit(oa.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        began = time.perf_counter()
        await asyncio.gather(*(send_files(oa, files) for _ in range(runs)))
        outcome = f"all in {time.perf_counter() - began:.1f} s, peak {oa.peak_bytes() / MB:.0f} MB"
    row(f"{runs:,} such runs at once under a 1 GiB RLIMIT_DATA", outcome, target="all succeed", met=True)

    async with bench.oa(oa.folder) as oa:
        before = await bench.count("pictures")
        seen = json.loads(await answer(oa, f"<take {pictures}>"))
        peak = oa.peak_bytes() / MB
    expect("the count of tool calls", await bench.count("pictures") - before, pictures)
    sent = len(seen["images"])
    latest = [hashlib.sha256(image(number)).hexdigest() for number in range(pictures)[-max(1, sent) :]]
    expect("the list of images that arrived", seen["images"], latest)
    row(
        f"MB of the request after {pictures:,} tool images of 4 MiB",
        f"{seen['bytes'] / MB:.0f}, with the last {sent}",
        target="at most 80 MiB of media, which is 112 MB encoded",
        met=sent * IMAGE_BYTES <= REQUEST_MEDIA_BYTES,
    )
    row("Peak MB meanwhile", f"{peak:.0f}")


async def pending_waits(oa: Oa, kind: str) -> list[Json]:
    waits: list[Json] = []
    query = {"kind": kind, "limit": "100"}
    while True:
        page = await oa.call("GET", f"{TEAM}/waits?{urlencode(query)}")
        waits += page["items"]
        if not page["next_cursor"]:
            return waits
        query["cursor"] = page["next_cursor"]


async def until_notified(bench: Bench, notices: int) -> None:
    heard, heard_at = 0, time.monotonic()
    while (count := await bench.count("notices")) < notices:
        if count > heard:
            heard, heard_at = count, time.monotonic()
        elif time.monotonic() - heard_at > PATIENCE_SECONDS:
            raise RuntimeError(f"{notices - count:,} runs failed, or their waits were never announced")
        await asyncio.sleep(0.2)


async def watch(seconds: int, *subjects: Oa) -> list[Cost]:
    before = [oa.cost() for oa in subjects]
    await asyncio.sleep(seconds)
    return [oa.cost() - earlier for oa, earlier in zip(subjects, before, strict=True)]


def load(cost: Cost) -> str:
    return f"{1000 * cost.cpu_seconds:,.0f} ms of CPU, {io(cost)}"


async def waiting(bench: Bench) -> None:
    """Half of the runs ask a question, and half sleep for a week. An empty `oa dev` is watched beside it."""
    runs, idle = bench.options.waiting, bench.options.idle
    notices, repeats = await bench.count("notices") + runs, await bench.count("repeats")
    # The notification's URL is on loopback.
    flags = ("--allow-net", "127.0.0.1/32")
    async with bench.oa(None, *flags) as full, bench.oa() as empty:
        await define(full, "wait", ask_user=True, sleep=True)
        await full.define("other", "turns-0")
        secret = "whsec_" + base64.b64encode(os.urandom(32)).decode()
        hook = {"name": "peer", "url": f"{bench.peers}/notices", "secret": secret}
        await full.call("POST", f"{TEAM}/notifications", {**hook, "events": ["oa.wait.started"]})
        for first in range(0, runs, 50):
            starts = ["<sleep 604800>" if number % 2 else "" for number in range(first, runs)[:50]]
            await asyncio.gather(*(begin(full, random_text(200, start)) for start in starts))
        await until_notified(bench, notices)
        # For the record of the last deliveries.
        await asyncio.sleep(5)
        ours, base = await watch(idle, full, empty)
        row(f"{idle} idle seconds with {runs:,} runs that wait or sleep", load(ours))
        row(f"The same {idle} seconds with no runs", load(base))
        expect("the count of notifications repeated before the kill", await bench.count("repeats"), repeats)
        full.process.kill()
        empty.process.kill()

    async with bench.oa(empty.folder) as empty:
        began = time.perf_counter()
        async with bench.oa(full.folder, *flags) as full:
            await full.run("other", "turns-0")
            finished = time.perf_counter() - began
            row("ms from start to ready after kill -9", f"{1000 * full.seconds_to_ready:.0f}")
            row("ms from that start until a new run has finished", f"{1000 * finished:.0f}")
            await asyncio.sleep(idle)
            row(f"That start, that run and {idle} idle seconds", load(full.cost()))
            row(f"A start after kill -9 and {idle} idle seconds with no runs", load(empty.cost()))
            again = await bench.count("repeats") - repeats
            row("Notifications sent again", f"{again:,}", target="none", met=again == 0)

            expect("the count of notifications", await bench.count("notices"), notices)
            for kind, count, body in [
                ("question", (runs + 1) // 2, {"answer": "Yes."}),
                ("timer", runs // 2, {}),
            ]:
                waits = await pending_waits(full, kind)
                expect(f"the count of waits of the kind {kind}", len(waits), count)
                for wait in waits[:1]:
                    await full.call("POST", f"{TEAM}/waits/{wait['id']}", body)
                    await output(full, await full.call("GET", f"{TEAM}/runs/{wait['run']}"))


async def script_cpu(bench: Bench, oa: Oa, calls: int, runs: int) -> float:
    """The mean of the runs, which go one after another."""
    echoes, before = await bench.count("echoes"), oa.cost()
    for _ in range(runs):
        await answer(oa, f"<calls {calls}>")
    cost = oa.cost() - before
    expect("the count of tool calls", await bench.count("echoes") - echoes, calls * runs)
    return cost.cpu_seconds / runs


async def script(bench: Bench) -> None:
    """A pass runs the shorter script ten times, since the kernel counts CPU time in ticks of 10 ms."""
    long = bench.options.script_calls
    short = max(1, long // 10)
    async with bench.oa() as oa:
        await define(oa, "code", {"peer": "/mcp"}, pattern="code")
        await script_cpu(bench, oa, short, 1)
        passes = [
            (await script_cpu(bench, oa, short, 10), await script_cpu(bench, oa, long, 1))
            for _ in range(bench.options.passes)
        ]
    times = list(zip(*passes, strict=True))
    shown = [f"{statistics.median(t):.2f} ({min(t):.2f} to {max(t):.2f})" for t in times]
    ratio = statistics.median(times[1]) / statistics.median(times[0])
    row(f"CPU seconds, with the sandbox's, for a script of {short:,} calls in turn", shown[0])
    row(f"For {long:,} calls", shown[1], target=f"at most 15 times that; it is {ratio:.1f}", met=ratio <= 15)
