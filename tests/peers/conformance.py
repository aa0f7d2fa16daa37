"""Runs the conformance suite's scenarios and judges their checks. Start it with tests/peers/conformance."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import conformance_server
from check import HERE
from scripted import Scripted

NEWEST = ["2026-07-28"]
# Told to test an older revision, the suite's SDK still agrees on this one, in either role.
HANDSHAKE = ["2025-11-25"]
# What `client --suite auth` runs. One at a time, since each starts an `oa dev`.
AUTH = [
    "metadata-default",
    "metadata-var1",
    "metadata-var2",
    "metadata-var3",
    "basic-cimd",
    "scope-from-www-authenticate",
    "scope-from-scopes-supported",
    "scope-omitted-when-undefined",
    "scope-step-up",
    "scope-retry-limit",
    "token-endpoint-auth-basic",
    "token-endpoint-auth-post",
    "token-endpoint-auth-none",
    "pre-registration",
]
# The script that the suite starts, in each part where oa is the client.
CLIENTS = {"client": "conformance_client.py", "auth": "conformance_auth.py"}
# The revisions that each scenario is run at, by part.
SCENARIOS = {
    "client": {
        "initialize": HANDSHAKE,
        "tools_call": NEWEST + HANDSHAKE,
        "sse-retry": HANDSHAKE,
        "request-metadata": NEWEST,
        "sep-2322-client-request-state": NEWEST,
        "http-standard-headers": NEWEST,
        "http-custom-headers": NEWEST,
        "http-invalid-tool-headers": NEWEST,
        "json-schema-ref-no-deref": NEWEST,
        "json-schema-2020-12-preservation": NEWEST + HANDSHAKE,
    },
    "auth": {f"auth/{name}": NEWEST + HANDSHAKE for name in AUTH},
    "server": {
        "server-stateless": NEWEST,
        "http-header-validation": NEWEST,
        "caching": NEWEST,
        "server-sse-multiple-streams": NEWEST,
        "input-required-result-unsupported-methods": NEWEST,
        "server-initialize": HANDSHAKE,
        # With no session this checks only that `initialize` is answered, but it does ask for these.
        "server-session-lifecycle": ["2025-06-18", "2025-03-26"],
        "ping": HANDSHAKE,
        "tools-list": NEWEST + HANDSHAKE,
        "tools-call-simple-text": NEWEST + HANDSHAKE,
        "tools-call-error": NEWEST + HANDSHAKE,
    },
}
# Checks of features that oa's server does not have, each with the words in which the suite says so. Failing
# in any other way counts.
NO_SAMPLING = "Not testable: server does not list the diagnostic tool 'test_missing_capability'"
NO_METHOD = "returned JSON-RPC error -32601"
INAPPLICABLE = {
    "sep-2575-server-rejects-undeclared-capability": NO_SAMPLING,
    "sep-2575-missing-capability-http-400": NO_SAMPLING,
    "sep-2549-prompts-list-caching-hints": NO_METHOD,
    "sep-2549-resources-list-caching-hints": NO_METHOD,
    "sep-2549-resources-templates-list-caching-hints": NO_METHOD,
}
# The suite would take a refusal to start the run for either result.
RUN_STATUS = {"tools-call-simple-text": "succeeded", "tools-call-error": "failed"}


def is_fault(check: dict[str, Any]) -> bool:
    words = INAPPLICABLE.get(check["id"])
    inapplicable = words is not None and words in check.get("errorMessage", "")
    return check["status"] in ("FAILURE", "WARNING") and not inapplicable


def faults_of(scenario: str, checks: list[Any]) -> list[str]:
    faults = [
        f"{check['id']} ({check['name']}): {check.get('errorMessage') or check['description']}"
        for check in checks
        if is_fault(check)
    ]
    for check in checks:
        if check["id"] == scenario and scenario in RUN_STATUS and check["status"] == "SUCCESS":
            result = check["details"]["result"]
            if result.get("structuredContent", {}).get("status") != RUN_STATUS[scenario]:
                faults.append(f"the result is not of a run that {RUN_STATUS[scenario]}: {result}")
    return faults


def passes(command: list[str | Path], role: str, scenario: str, revision: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--scenario", scenario, "--spec-version", revision, "--timeout", "120000", "-o", folder]
        done = subprocess.run([*command, *options], cwd=HERE, check=False, capture_output=True, text=True)
        checks = [
            check for file in Path(folder).rglob("checks.json") for check in json.loads(file.read_text())
        ]
    faults = faults_of(scenario, checks)
    if not checks:
        faults.append(f"the suite made no checks\n{done.stdout}{done.stderr}")
    # The suite's exit status would not do: some scenarios let the client fail.
    elif "Client exited with code" in done.stderr or "Client timed out" in done.stderr:
        faults.append(done.stderr.partition("\n\n")[2].partition("Results saved")[0].strip())
    count = sum(check["status"] == "SUCCESS" for check in checks)
    print(f"{'FAILED' if faults else 'ok':6} {role} {scenario} at {revision}: {count} passed", flush=True)
    for fault in faults:
        print(f"         {fault}", flush=True)
    return not faults


def main(stack: ExitStack, tools: Path, only: set[str]) -> None:
    if unknown := only.difference(SCENARIOS, *SCENARIOS.values()):
        sys.exit(f"not a part, or a scenario that is run: {', '.join(sorted(unknown))}")
    suite = tools / "conformance/node_modules/@modelcontextprotocol/conformance/dist/index.js"
    outcomes: list[bool] = []
    for part, scenarios in SCENARIOS.items():
        chosen = [scenario for scenario in scenarios if not only or only & {part, scenario}]
        if not chosen:
            continue
        role = "client" if part in CLIENTS else "server"
        command: list[str | Path] = [tools / "node22/bin/node", "--import", "./loopback.mjs", suite, role]
        if role == "client":
            command += ["--command", f"python3 {CLIENTS[part]}"]
        else:
            command += ["--url", conformance_server.serve(Scripted(os.environ["OA"], stack))]
        outcomes += [passes(command, role, name, revision) for name in chosen for revision in scenarios[name]]
    if not all(outcomes):
        sys.exit(f"\nFAILED: {outcomes.count(False)} of {len(outcomes)} scenarios")
    print(f"\npassed: {len(outcomes)} scenarios")


if __name__ == "__main__":
    with ExitStack() as exits:
        main(exits, Path(sys.argv[1]), set(sys.argv[2:]))
