"""Runs before each `python3`: python3 -c START SITE_PACKAGES OUTPUT_LIMIT ARGUMENT...

The interpreter starts from a snapshot, which knows neither oa's packages nor PYTHONPATH. This adds them, and
then has bashkit's own driver read the real arguments.
"""

import importlib
import io
import os
import sys


class Stream(io.FileIO):
    """Ends the process once it has printed too much, which the host would only go on discarding."""

    room = int(sys.argv[2])

    def write(self, data: bytes) -> int:  # type: ignore[override]
        Stream.room -= len(data)
        written = super().write(data)
        if Stream.room < 0:
            os._exit(1)
        return written


def start() -> int:
    _, packages, _, *arguments = sys.argv
    extra = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path]
    sys.path[:] = [*extra, *sys.path[1:], packages]
    for number, name, errors in (1, "stdout", "surrogateescape"), (2, "stderr", "backslashreplace"):
        stream = io.TextIOWrapper(io.BufferedWriter(Stream(number, "w", closefd=False)), "utf-8", errors)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    importlib.import_module("_bashkit").argv = lambda: ["python3", *arguments]  # type: ignore[attr-defined]
    return int(importlib.import_module("_bashkit_boot").main())


sys.exit(start())
