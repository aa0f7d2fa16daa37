"""Runs before each `python3`: python3 -c START SITE_PACKAGES OUTPUT_LIMIT ARGUMENT...

The interpreter starts from a snapshot, which knows neither oa's packages nor PYTHONPATH. This adds them, and
then has bashkit's own driver read the real arguments.
"""

from __future__ import annotations

import builtins
import importlib
import io
import os
import sys

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Stream(io.FileIO):
    """Ends the process once it has printed too much, which the host would only go on discarding."""

    room = int(sys.argv[2])

    def write(self, data: bytes) -> int:  # type: ignore[override]
        Stream.room -= len(data)
        written = super().write(data)
        if Stream.room < 0:
            os._exit(1)
        return written


class Synced:
    """The host keeps what is written to a file until it is closed or synced, where other readers would miss it."""

    def flush(self: Any) -> None:
        super().flush()  # type: ignore[misc]
        if self.fileno() > 2:
            os.fsync(self.fileno())


class Writer(Synced, io.BufferedWriter):
    pass


class Updater(Synced, io.BufferedRandom):
    pass


def synced_open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *rest: Any,
    **named: Any,
) -> Any:
    if buffering == 0 or not set(mode) & set("wax+"):
        return plain_open(file, mode, buffering, encoding, errors, newline, *rest, **named)
    raw = plain_open(file, mode.replace("b", "").replace("t", "") + "b", 0, None, None, None, *rest, **named)
    binary = Updater(raw) if "+" in mode else Writer(raw)
    if "b" in mode:
        return binary
    text = io.TextIOWrapper(binary, encoding, errors, newline, line_buffering=buffering == 1)
    text.mode = mode  # type: ignore[misc]
    return text


plain_open: Any = io.open


def start() -> int:
    _, packages, _, *arguments = sys.argv
    extra = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path]
    sys.path[:] = [*extra, *sys.path[1:], packages]
    for number, name, errors in (1, "stdout", "surrogateescape"), (2, "stderr", "backslashreplace"):
        raw: Any = Stream(number, "w", closefd=False)
        stream = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", errors)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    builtins.open = io.open = synced_open
    importlib.import_module("_bashkit").argv = lambda: ["python3", *arguments]  # type: ignore[attr-defined]
    return int(importlib.import_module("_bashkit_boot").main())


sys.exit(start())
