"""Points outside clients at the front doors of an `oa dev`."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import python_client
from check import expect
from desk import IMAGE, INSTRUCTIONS, Desk
from web import Handler, Server

HERE = Path(__file__).resolve().parent
TOOLS = Path(os.environ["OA_TOOLS"])
# It tries reasoning only on a model that has the name of one of OpenAI's.
SKIPPED = {"reasoning-summary": "skipped", "chat-reasoning-summary": "skipped"}


def remote_control(desk: Desk) -> str:
    """Lets a Node script ask what the peers saw, and do what is no client's part."""
    actions: dict[str, Callable[[Any], object]] = {
        "saw": desk.model.saw,
        "release": desk.model.release,
        "crash": desk.crash_while_holding,
        "runs": desk.runs_of,
        "lost": lambda _: desk.lossy.lost,
        "refunds": lambda _: desk.shop.calls,
        "approve": lambda wait: desk.api(f"waits/{wait}", {"approve": True}),
        "user": lambda user: desk.api(f"users/{user}/tokens", {"agents": ["desk"]})["token"],
        "member": lambda role: desk.api("members", {"name": role, "role": role})["token"],
    }

    class Control(Handler):
        def do_POST(self) -> None:
            self.reply(200, {"value": actions[self.path[1:]](self.body().decode())})

    return desk.host(Server(Control))


def in_node(script: str, desk: Desk) -> None:
    given = {
        "control": remote_control(desk),
        "teamUrl": desk.team_url,
        "lossyUrl": desk.lossy_url,
        "token": desk.token,
        "image": IMAGE,
        "instructions": INSTRUCTIONS,
    }
    env = {"PATH": os.environ["PATH"], "DESK": json.dumps(given)}
    done = subprocess.run(["node", "--test-reporter=spec", HERE / script], env=env, timeout=300, check=False)
    expect(f"the exit status of {script}", done.returncode, 0)


def comply(desk: Desk) -> None:
    results = []
    for name in ("open-responses", "openai-chat"):
        command = ["llm-comply", "--json", "--format", name, "-u", desk.openai_url, "-k", desk.token]
        env = {"PATH": os.environ["PATH"]}
        done = subprocess.run([*command, "-m", "desk"], env=env, capture_output=True, text=True, check=False)
        assert done.stdout, done.stderr
        results += json.loads(done.stdout)["results"]
    for result in results:
        print(result["status"], result["id"], *result.get("errors", []), *result.get("warnings", []))
    others = {each["id"]: each["status"] for each in results if each["status"] != "passed"}
    expect("what did not pass", others, SKIPPED)


def promptfoo(desk: Desk) -> None:
    """One case should pass and one should fail, so the agent's own words are shown to be what is judged."""
    settings = {"apiBaseUrl": desk.openai_url, "apiKey": desk.token}
    cases = [
        {"vars": {"word": word}, "assert": [{"type": "equals", "value": "heard Say apple"}]}
        for word in ("apple", "pear")
    ]
    providers = [{"id": f"openai:{kind}:desk", "config": settings} for kind in ("chat", "responses")]
    config, report = desk.folder / "promptfooconfig.json", desk.folder / "report.json"
    config.write_text(json.dumps({"prompts": ["Say {{word}}"], "providers": providers, "tests": cases}))
    switches = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    env = {"PATH": os.environ["PATH"], "HOME": str(desk.folder)}
    env |= {f"PROMPTFOO_DISABLE_{switch}": "1" for switch in switches}
    program = TOOLS / "promptfoo/node_modules/.bin/promptfoo"
    command = [str(program), "eval", "--no-cache", "--no-write", "-c", str(config), "-o", str(report)]
    subprocess.run(command, cwd=desk.folder, env=env, check=False)
    results = json.loads(report.read_text())["results"]["results"]
    verdicts = sorted((each["response"].get("output", ""), each["success"]) for each in results)
    expect("the verdicts", verdicts, 2 * [("heard Say apple", True)] + 2 * [("heard Say pear", False)])
    expect("the model's requests", len(desk.model.requests), 4)


def main() -> None:
    checks: dict[str, Callable[[Desk], None]] = {
        "python": python_client.check,
        "node": partial(in_node, "openai.mjs"),
        "ag-ui": partial(in_node, "ag-ui.mjs"),
        "comply": comply,
    }
    parser = argparse.ArgumentParser(prog="tests/doors/run", description=__doc__)
    parser.add_argument("--oa", type=Path, required=True)
    parser.add_argument("--promptfoo", action="store_true")
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; all when left out")
    arguments = parser.parse_args()
    if arguments.promptfoo:
        checks["promptfoo"] = promptfoo
        arguments.checks.append("promptfoo")
    for name in arguments.checks or checks:
        began = time.monotonic()
        with ExitStack() as stack:
            checks[name](Desk(str(arguments.oa.resolve()), stack))
        print(f"ok: {name}, in {time.monotonic() - began:.1f} s", flush=True)


if __name__ == "__main__":
    main()
