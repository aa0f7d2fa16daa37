"""Plays two customers and an approver against the shop's support agent, and checks what the shop saw.

    python3 docs/examples/shop/story.py [OA]

OA is the `oa` program, by default the one on PATH. The story has an `oa dev` and a shop of its own, on free ports.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from shop_api import PORT, Refund, Shop


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"FAILED: {what} is {found!r}, not {wanted!r}")


@dataclass(frozen=True)
class Client:
    address: str
    token: str

    def request(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        with closing(HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, f"/teams/shop/{path}", json.dumps(body) if body else None, headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, reply = self.request(method, path, body)
        expect(f"whether {method} {path} succeeded ({reply})", status < 300, True)
        return reply

    def member(self, name: str, role: str) -> "Client":
        return Client(self.address, self.call("POST", "members", {"name": name, "role": role})["token"])


class Customer:
    """The shop's page in a customer's browser."""

    def __init__(self, backend: Client, name: str, credentials: dict[str, str]) -> None:
        # All that the shop's backend does: it gives the page a token that is good for this customer alone.
        minted = backend.call("POST", f"users/{name}/tokens", {"agents": ["support"]})
        self.oa, self.name, self.credentials = Client(backend.address, minted["token"]), name, credentials

    def say(self, thread: str, text: str) -> Any:
        print(f"\n{self.name}, in the thread {thread}: {text}")
        run = {"agent": "support", "thread": thread, "input": text, "credentials": self.credentials}
        return self.follow(self.oa.call("POST", "runs", run))

    def answer(self, run: Any, text: str) -> Any:
        print(f"{self.name}: {text}")
        self.oa.call("POST", f"waits/{only_wait(run, 'question')}", {"answer": text})
        return self.follow(run)

    def follow(self, run: Any) -> Any:
        """Gives the run once it has ended, or needs someone."""
        while (run := self.oa.call("GET", f"runs/{run['id']}?wait=25"))["status"] in ("queued", "running"):
            pass
        for wait in run["pending_waits"]:
            is_question = wait["kind"] == "question"
            print(
                f"support: {wait['question']} {wait['choices']}" if is_question else "    (it needs approval)"
            )
        if run["finished_at"]:
            expect(f"the run's status (error: {run['error']})", run["status"], "succeeded")
            print(f"support: {run['output']}")
        return run


def only_wait(run: Any, kind: str) -> str:
    expect("what the run waits for", [wait["kind"] for wait in run["pending_waits"]], [kind])
    return str(run["pending_waits"][0]["id"])


def play(admin: Client, shop: Shop) -> None:
    backend, approver = admin.member("backend", "runner"), admin.member("desk", "approver")
    first = Customer(backend, "customer-1", {shop.url: "session-1"})
    second = Customer(backend, "customer-2", {shop.url: "session-2"})

    run = first.say("monday", "My order came broken. Always refund me in store credit, please.")
    first.answer(run, "The teapot")
    expect("the refunds", shop.refunds, [Refund("customer-1", 1041, 24, "store_credit")])

    # A new thread: only the agent's memory says how this customer likes to be refunded.
    run = first.say("friday", "The armchair is broken too.")
    approval = f"waits/{only_wait(run, 'approval')}"
    expect(
        "the status of a customer's own approval",
        first.oa.request("POST", approval, {"approve": True})[0],
        403,
    )
    expect("the status of another's run", second.oa.request("GET", f"runs/{run['id']}")[0], 404)
    expect("the refunds before the approval", shop.refunds[1:], [])
    print(f"desk approves {json.dumps(approver.call('GET', approval)['arguments'])}")
    approver.call("POST", approval, {"approve": True})
    first.follow(run)
    expect("the new refunds", shop.refunds[1:], [Refund("customer-1", 1042, 180, "store_credit")])

    # Another customer has a thread of the same name, but none of the first one's orders or notes.
    run = second.say("monday", "Refund order 1042.")
    second.answer(run, "The lamp")
    expect("the new refunds", shop.refunds[2:], [Refund("customer-2", 1043, 60, "card")])

    print("\ncustomer-1 is erased.")
    admin.call("DELETE", "users/customer-1")
    expect("the status for their token", first.oa.request("GET", "runs")[0], 401)
    expect("the notes that are left", admin.call("GET", "memories")["items"], [])
    expect("whose runs are left", [run["user"] for run in admin.call("GET", "runs")["items"]], ["customer-2"])


def start_shop(stack: ExitStack) -> Shop:
    shop = stack.enter_context(Shop(port=0))
    threading.Thread(target=shop.serve_forever, daemon=True).start()
    stack.callback(shop.shutdown)
    return shop


def start_oa(stack: ExitStack, oa: str, shop: Shop) -> Client:
    """Starts `oa dev`, and applies a copy of the team's folder that has this shop's port."""
    home, token = Path(stack.enter_context(tempfile.TemporaryDirectory())), secrets.token_hex(24)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OA_ADMIN_TOKEN": token, "OA_TOKEN": token}
    command = [oa, "dev", "--listen", "127.0.0.1:0"]
    dev = stack.enter_context(subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True))
    stack.callback(dev.terminate)
    said = (re.search(r"listening on http://(\S+)", line) for line in dev.stderr or [])
    address = next((found[1] for found in said if found), None) or sys.exit("FAILED: oa dev did not start")

    api = shutil.copytree(Path(__file__).with_name("team"), home / "team") / "apis/shop.yaml"
    api.write_text(api.read_text().replace(f"http://127.0.0.1:{PORT}", shop.url))
    subprocess.run(
        [oa, "apply", "shop", "-f", home / "team", "--server", f"http://{address}"], env=env, check=True
    )
    return Client(address, token)


if __name__ == "__main__":
    with ExitStack() as exits:
        started = start_shop(exits)
        play(start_oa(exits, sys.argv[1] if sys.argv[1:] else "oa", started), started)
    print("\nThe shop saw what it should.")
