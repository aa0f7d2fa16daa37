"""The parts of tests/peers/files."""

import json
import re
import statistics
import sys
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from check import TEAM, expect
from scripted import MODEL, Scripted
from web import Handler, Server

SENTENCE = "The quick brown fox jumps over the lazy dog."
FILL = "import os\nfor n in range({}): open(f'f{{n}}', 'wb').write(os.urandom(100_000))"
RUNAWAYS = {
    "An endless loop": "while :; do :; done",
    "A fork bomb": ":(){ :|:& };:",
    "Endless output": "python3 -c \"while True: print('x' * 100_000)\"",
    "A full workspace": "python3 -c \"for n in range(999): open(f'm{n}', 'wb').write(bytes(10_000_000))\"",
}


class Listener(Handler):
    """A model that answers with the message that it was given."""

    def do_POST(self) -> None:
        content = json.loads(self.body())["messages"][-1]["content"]
        choice = {"message": {"role": "assistant", "content": json.dumps(content)}, "finish_reason": "stop"}
        self.reply(200, {"choices": [choice]})


class Files(Scripted):
    def __init__(self, binary: str, stack: ExitStack) -> None:
        super().__init__(binary, stack)
        settings = {"baseUrl": self.host(Server(Listener))}
        self.api("providers", {"name": "listener", "kind": "openai-compatible", "settings": settings})
        self.api("providers/listener/models", {"id": "any", "media": []})
        self.api("agents", {"name": "listener", "model": "listener/any"})
        self.api("agents", {"name": "worker", "model": MODEL, "workspace": True, "speak": True})

    def ended(self, run: Any) -> Any:
        while not run["finished_at"]:
            run = self.api(f"runs/{run['id']}?wait=25")
        expect(f"the status ({run['error']})", run["status"], "succeeded")
        return run

    def told_of(self, file: Path) -> tuple[str, list[str]]:
        """What a model that takes only text gets, and the run's warnings."""
        run = self.ended(self.oa("runs", "start", TEAM, "listener", "Here.", "--attach", str(file)))
        return json.loads(run["output"]), run["warnings"]

    def call(self, tool: str, thread: str, **arguments: str) -> Any:
        task = json.dumps({tool: arguments})
        return self.ended(self.api("runs", {"agent": "worker", "input": task, "thread": thread}))

    def command(self, thread: str, command: str) -> tuple[float, str]:
        """Its milliseconds, from the call's record to the result's, and its result."""
        events = self.api(f"runs/{self.call('bash', thread, command=command)['id']}/events")["items"]
        call, result = (event for event in events if event["type"].startswith("tool_"))
        took = datetime.fromisoformat(result["at"]) - datetime.fromisoformat(call["at"])
        return took.total_seconds() * 1000, result["output"]

    def stored(self) -> int:
        return sum(file.stat().st_size for file in (self.folder / "data/blobs").rglob("*") if file.is_file())

    def speech(self) -> None:
        from voices import Voices

        settings = {"baseUrl": self.host(Server(Voices))}
        self.api("providers", {"name": "voices", "kind": "openai-compatible", "settings": settings})
        self.api("providers/voices/models", {"id": "piper", "type": "speech"})
        self.api("providers/voices/models", {"id": "whisper", "type": "transcription"})
        self.oa("settings", "set", TEAM, "speech_model=voices/piper", "transcription_model=voices/whisper")
        run = self.call("speak", "t", text=SENTENCE)
        self.oa("runs", "download", TEAM, run["id"], "--dir", str(self.folder))
        heard, warnings = self.told_of(self.folder / "speech.wav")
        print(heard)
        expect("the warnings", warnings, [])
        expect("whether the sentence was heard", SENTENCE.lower() in heard.lower(), True)

    def pdfs(self, folder: str) -> None:
        for file in sorted(Path(folder).rglob("*.pdf")):
            began = time.monotonic()
            told, warnings = self.told_of(file)
            words = re.sub(r"</?file[^>]*>|\[.*?\]|Here\.", "", told).split()
            outcome = warnings or f"{len(words)} words: {' '.join(words)[:70]}"
            print(f"{time.monotonic() - began:5.2f} s  {file.name}  {outcome}")
            expect("whether there is text or a warning", bool(words or warnings), True)

    def speed(self) -> None:
        def row(what: str, thread: str, command: str) -> None:
            before = self.stored()
            times = [self.command(thread, command)[0] for _ in range(21)]
            print(f"| {what} | {statistics.median(times):.0f} | {(self.stored() - before) // 21} |")

        print("| Command | Median ms | Bytes of blobs stored |\n|---|---|---|")
        row("`echo hi`", "a", "echo hi")
        row("`python3 -c 'print(1)'`", "b", "python3 -c 'print(1)'")
        row("Importing pypdf and openpyxl", "c", "python3 -c 'import pypdf, openpyxl'")
        for files in 100, 1000:
            self.command(str(files), f'python3 -c "{FILL.format(files)}"')
            row(
                f"Reading one of {files:,} files of 100 kB, and writing another", str(files), "md5sum f7 >> g"
            )
        print("\n| Runaway | Seconds to its error | Peak MB of its process |\n|---|---|---|")
        for what, command in RUNAWAYS.items():
            task = json.dumps({"bash": {"command": command}})
            began, peak = time.monotonic(), 0
            run = self.api("runs", {"agent": "worker", "input": task})
            while not (run := self.api(f"runs/{run['id']}"))["finished_at"]:
                peak = max(peak, self.peak_of_children())
                time.sleep(0.02)
            expect(f"whether it was stopped ({run['output'][:200]})", "was stopped" in run["output"], True)
            print(f"| {what} | {time.monotonic() - began:.1f} | {peak // 1000} |")

    def peak_of_children(self) -> int:
        """In kB."""
        peaks = [0]
        with suppress(OSError):
            for file in Path(f"/proc/{self.processes[self.oa_port].pid}/task").glob("*/children"):
                for child in file.read_text().split():
                    peaks += map(
                        int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())
                    )
        return max(peaks)


if __name__ == "__main__":
    with ExitStack() as exits:
        files = Files(sys.argv[1], exits)
        parts: dict[str, Any] = {"speech": files.speech, "pdfs": files.pdfs, "speed": files.speed}
        parts[sys.argv[2]](*sys.argv[3:])
