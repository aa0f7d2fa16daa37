"""Runs docs/examples/invoices with a kill -9 inside a command, and opens its workbook with openpyxl.

    python3 tests/examples/invoices.py OA

That uses an `oa dev` of its own. infra/aws/test_stack.py plays the same on the emulator.
"""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import openpyxl

EXAMPLE = Path(__file__).parents[2] / "docs/examples/invoices"
ROWS = [
    ("Invoice", "Supplier", "Total", "Paid", "Owed"),
    ("A-101", "Example Paper Co.", 240, 240, 0),
    ("B-202", "Example Freight Ltd.", 1180.5, 1000, 180.5),
    ("C-303", "Example Cleaning", 95, 0, 95),
]

T = TypeVar("T")


def eventually(probe: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + 150
    while not (found := probe()):
        assert time.monotonic() < deadline, "nothing within 150 s"
        time.sleep(0.01)
    return found


def commands_of(hosts: list[int]) -> list[int]:
    """The children of these processes that run a command."""
    found = []
    with suppress(OSError):
        for file in (file for pid in hosts for file in Path(f"/proc/{pid}/task").glob("*/children")):
            for child in file.read_text().split():
                if Path(f"/proc/{child}/cmdline").read_bytes().endswith(b"\0workspace\0"):
                    found.append(int(child))
    return found


def play(
    oa: Callable[..., Any], team: str, hosts: Callable[[], list[int]], crash: Callable[[], None]
) -> None:
    """`hosts` gives the processes that start commands, and `crash` kills them."""
    oa("apply", team, "-f", str(EXAMPLE))
    attached = [f"--attach={file}" for file in sorted((EXAMPLE / "march").iterdir())]
    run = oa("runs", "start", team, "invoices", "Reconcile March.", *attached)["id"]

    (approval,) = eventually(lambda: oa("runs", "get", team, run)["pending_approvals"])
    assert approval["arguments"]["command"].endswith("workbook.py"), approval
    oa("approvals", "approve", team, approval["id"])
    # Stopped first, so that it is surely unfinished when its host dies.
    command = eventually(lambda: commands_of(hosts()))[0]
    os.kill(command, signal.SIGSTOP)
    assert oa("runs", "get", team, run)["files"] == []
    crash()
    with suppress(ProcessLookupError):
        os.kill(command, signal.SIGKILL)

    ended = eventually(lambda: (it := oa("runs", "get", team, run))["finished_at"] and it)
    owed = "B-202: $180.50 is owed to Example Freight Ltd.\nC-303: $95.00 is owed to Example Cleaning"
    assert (ended["status"], ended["output"]) == ("succeeded", owed), ended
    with tempfile.TemporaryDirectory() as folder:
        oa("runs", "download", team, run, "--dir", folder)
        assert os.listdir(folder) == ["reconciliation.xlsx"]
        rows = list(openpyxl.load_workbook(Path(folder, "reconciliation.xlsx")).active.values)
    assert rows == ROWS, rows


class Dev:
    def __init__(self, program: str, home: str) -> None:
        token = secrets.token_hex(24)
        self.program, self.env = program, {"HOME": home, "OA_ADMIN_TOKEN": token, "OA_TOKEN": token}
        self.start()

    def start(self) -> None:
        command = [self.program, "dev", "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        said = (re.search(r"listening on (\S+)", line) for line in self.process.stderr or [])
        self.env["OA_SERVER"] = next(found[1] for found in said if found)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __call__(self, *arguments: str) -> Any:
        return json.loads(subprocess.check_output([self.program, *arguments, "-o", "json"], env=self.env))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data:
        dev = Dev(sys.argv[1], data)
        try:
            play(dev, "books", lambda: [dev.process.pid], dev.restart)
        finally:
            dev.stop()
    print("The workbook has what it should.")
