"""What is measured. Each subject is a process on a data folder that runs the workload when asked."""

import asyncio
import os
import re
import resource
import sqlite3
import sys
import time
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import aiohttp

Json = dict[str, Any]

# Nothing of the caller's environment goes on: no vendor key, tracing service or proxy.
ENVIRONMENT = {"PATH": os.environ["PATH"], "OA_ADMIN_TOKEN": "benchmark-operator-token-0123456789"}


@dataclass(frozen=True)
class Cost:
    """Bytes are those of read and write calls, so the page cache hides none. They include some sockets'."""

    seconds: float
    cpu_seconds: float
    read: int
    written: int

    def __sub__(self, earlier: "Cost") -> "Cost":
        return Cost(
            self.seconds - earlier.seconds,
            self.cpu_seconds - earlier.cpu_seconds,
            self.read - earlier.read,
            self.written - earlier.written,
        )


class Subject(ABC):
    process: asyncio.subprocess.Process
    seconds_to_ready: float

    def __init__(self, peers: str, folder: Path) -> None:
        self.peers, self.folder = peers, folder

    @abstractmethod
    async def start(self) -> None:
        """Returns once a run could be started."""

    @abstractmethod
    async def time(self, turns: int, at_once: int) -> float:
        """The seconds that these runs take together. Each must succeed."""

    async def __aenter__(self) -> Self:
        began = time.perf_counter()
        await self.start()
        self.seconds_to_ready = time.perf_counter() - began
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.process.terminate()
        await self.process.wait()

    def peak_bytes(self) -> int:
        return self.memory("VmHWM")

    def resident_bytes(self) -> int:
        return self.memory("VmRSS")

    def memory(self, field: str) -> int:
        size = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())
        assert size
        return int(size[1]) * 1024

    def cost(self) -> Cost:
        """So far. The CPU time includes that of its children, live or ended."""
        io = dict(line.split(": ") for line in Path(f"/proc/{self.process.pid}/io").read_text().splitlines())
        return Cost(time.perf_counter(), cpu_seconds(self.process.pid), int(io["rchar"]), int(io["wchar"]))

    def stored_bytes(self) -> int:
        """Once it has stopped. A database counts by its pages in use, with its log folded in."""
        files = [file for file in self.folder.rglob("*") if file.is_file()]
        return sum(size_in_use(file) for file in files if not file.name.endswith(("-wal", "-shm")))


def cpu_seconds(pid: int) -> float:
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = stat.read_text().rpartition(")")[2].split()
            if pid in (int(stat.parent.name), int(fields[1])):
                # utime, stime, cutime and cstime.
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def size_in_use(file: Path) -> int:
    with file.open("rb") as opened:
        if opened.read(6) != b"SQLite":
            return file.stat().st_size
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(database.execute(query).fetchone()[0])


class LangGraph(Subject):
    async def start(self) -> None:
        script, pipe = Path(__file__).with_name("langgraph_agent.py"), asyncio.subprocess.PIPE
        self.process = await asyncio.create_subprocess_exec(
            sys.executable,
            script,
            self.peers,
            self.folder / "checkpoints.db",
            stdin=pipe,
            stdout=pipe,
            env=ENVIRONMENT,
        )
        await self.read()

    async def time(self, turns: int, at_once: int) -> float:
        assert self.process.stdin
        self.process.stdin.write(f"{turns} {at_once}\n".encode())
        return float(await self.read())

    async def read(self) -> bytes:
        assert self.process.stdout
        if line := await self.process.stdout.readline():
            return line
        raise RuntimeError("the LangGraph process ended")


class Oa(Subject):
    # A hard limit. It is set before the start, when oa sizes itself by it.
    open_files: int | None = None

    def __init__(self, peers: str, folder: Path, binary: Path, *flags: str) -> None:
        super().__init__(peers, folder)
        self.binary, self.flags = binary, flags
        self.defined: set[tuple[str, str]] = set()

    async def start(self) -> None:
        self.process = await asyncio.create_subprocess_exec(
            *(self.binary, "dev", "--listen", "127.0.0.1:0", "--data", self.folder),
            *self.flags,
            stderr=asyncio.subprocess.PIPE,
            env=ENVIRONMENT,
            preexec_fn=self.limit_files if self.open_files else None,
        )
        assert self.process.stderr
        said = ""
        while not (listening := re.search(r"listening on (http://\S+)", said)):
            line = await self.process.stderr.readline()
            if not line:
                raise RuntimeError(f"oa dev ended: {said}")
            said += line.decode()
        self.draining = asyncio.create_task(self.process.stderr.read())
        headers = {"authorization": f"Bearer {ENVIRONMENT['OA_ADMIN_TOKEN']}"}
        self.url = listening[1]
        self.http = aiohttp.ClientSession(self.url, headers=headers, connector=aiohttp.TCPConnector(limit=64))
        await self.call("GET", "/healthz")

    def limit_files(self) -> None:
        assert self.open_files
        resource.setrlimit(resource.RLIMIT_NOFILE, (self.open_files, self.open_files))

    async def __aexit__(self, *failure: object) -> None:
        await self.http.close()
        await super().__aexit__(*failure)

    async def call(self, method: str, path: str, body: Json | None = None) -> Json:
        async with self.http.request(method, path, json=body) as reply:
            if not reply.ok:
                raise RuntimeError(f"{method} {path}: {await reply.text()}")
            answer: Json = await reply.json()
            return answer

    async def define(self, team: str, model: str) -> None:
        """An agent named after its model, and its team."""
        if not any(known == team for known, _ in self.defined):
            await self.call("POST", "/teams", {"name": team})
            provider = {
                "name": "peer",
                "kind": "openai-compatible",
                "settings": {"baseUrl": f"{self.peers}/v1"},
            }
            await self.call("POST", f"/teams/{team}/providers", provider)
            await self.call(
                "POST", f"/teams/{team}/mcp-servers", {"name": "peer", "url": f"{self.peers}/mcp"}
            )
        if (team, model) not in self.defined:
            agent = {
                "name": model,
                "model": f"peer/{model}",
                "max_steps": 1000,
                "mcp_servers": [{"name": "peer"}],
            }
            await self.call("POST", f"/teams/{team}/agents", agent)
            self.defined.add((team, model))

    async def begin(self, team: str, model: str) -> Json:
        return await self.call("POST", f"/teams/{team}/runs", {"agent": model, "input": "go"})

    async def finish(self, team: str, run: Json) -> Json:
        while not run["finished_at"]:
            run = await self.call("GET", f"/teams/{team}/runs/{run['id']}?wait=25")
        if run["output"] != "done":
            raise RuntimeError(f"a run did not succeed: {run}")
        return run

    async def run(self, team: str, model: str) -> Json:
        return await self.finish(team, await self.begin(team, model))

    async def time(self, turns: int, at_once: int) -> float:
        await self.define("bench", f"turns-{turns}")
        began = time.perf_counter()
        await asyncio.gather(*(self.run("bench", f"turns-{turns}") for _ in range(at_once)))
        return time.perf_counter() - began


class BudgetedOa(Oa):
    """Its models have prices, and its teams a budget that they never reach."""

    async def define(self, team: str, model: str) -> None:
        if (team, model) not in self.defined:
            await super().define(team, model)
            priced = {"id": model, "prices": {"input": 3, "output": 15}}
            await self.call("POST", f"/teams/{team}/providers/peer/models", priced)
            await self.call("PATCH", f"/teams/{team}/settings", {"monthly_budget_usd": 1_000_000})
