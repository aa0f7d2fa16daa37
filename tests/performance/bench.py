"""What every part of the benchmark has: its options, the scripted peers, folders and the table."""

import argparse
import tempfile
from pathlib import Path

import aiohttp
from subjects import Oa

MB = 1e6
PATIENCE_SECONDS = 600


def add_sizes(parser: argparse.ArgumentParser, sizes: list[tuple[str, int, str]]) -> None:
    for option, default, meaning in sizes:
        parser.add_argument(option, type=positive, default=default, help=f"{meaning} (default {default})")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what} is {found!r}, not {wanted!r}")


def row(measure: str, ours: str, theirs: str = "", target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {measure} | {ours} | {theirs} | {target} | {verdict} |", flush=True)


class Bench:
    def __init__(self, options: argparse.Namespace, peers: str, scratch: Path) -> None:
        self.options, self.peers, self.scratch = options, peers, scratch

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def oa(self, folder: Path | None = None, *flags: str) -> Oa:
        return Oa(self.peers, folder or self.folder(), self.options.oa, *flags)

    async def count(self, name: str) -> int:
        async with aiohttp.request("GET", f"{self.peers}/counts") as reply:
            return int((await reply.json()).get(name, 0))
