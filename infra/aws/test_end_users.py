"""End users, their tools and their erasure, with each function under its own role."""

import hashlib
import io
import json
import math
import os
import time
import unittest
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote, urlsplit

import boto3
import stack
from peer import Peer, task
from shop import Shop
from stack import eventually

APP = "https://app.example.com"
PNG = b"\x89PNG\r\n\x1a\n"
PARALLEL_CALLS = 20
TOOL_FUNCTION = """
def handler(event, context):
    if event["tool"] == "fail":
        raise ValueError("no such order")
    return list(event.items())
"""


def fetch(url: str, method: str = "GET", **headers: str) -> HTTPResponse:
    """As a browser asks, but it follows no redirect."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}", headers=headers)
        reply = connection.getresponse()
        reply.read()
        return reply


def kinds(holders: set[str]) -> set[str]:
    return {holder.replace("/", "#").split("#")[0] for holder in holders}


class OnStack(unittest.TestCase):
    def setUp(self) -> None:
        self.model = self.enterContext(Peer())
        self.api = stack.Team(self.model.url)
        self.user = f"user-{uuid.uuid4().hex}"

    def finished(self, run: Any) -> Any:
        eventually(lambda: self.api(f"runs/{run['id']}?wait=5")["finished_at"])
        run = self.api(f"runs/{run['id']}")
        self.assertEqual(run["status"], "succeeded", run["error"])
        return run

    @contextmanager
    def refused(self, status: int) -> Iterator[None]:
        with self.assertRaises(HTTPError) as caught:
            yield
        with caught.exception as error:
            self.assertEqual(error.code, status, error.read())


class Customers(OnStack):
    def setUp(self) -> None:
        super().setUp()
        self.shop = self.enterContext(Shop())
        source = {"openapi": self.shop.document(), "user_header": "X-Customer"}
        self.api("apis", {"name": "shop", "auth": "caller", **source})
        self.api("apis", {"name": "account", "auth": "oauth_user", "issuer": self.shop.url, **source})
        grants = [{"name": name, "allow": ["*"]} for name in ("shop", "account")]
        self.api("agents", {"name": "a", "model": "test/scripted", "memory": "user", "apis": grants})
        self.api("settings", {"end_users": {"origins": [APP], "return_url": f"{APP}/back"}}, "PATCH")
        self.token = self.api(f"users/{self.user}/tokens", {"agents": ["a"]})["token"]

    def as_user(self, path: str, body: Any = None, method: str | None = None) -> Any:
        return stack.call(f"{self.api.server}/teams/{self.api.name}/{path}", self.token, body, method)

    def start(self, text: str, **more: Any) -> Any:
        return self.as_user("runs", {"agent": "a", "input": text, **more})

    def sign_in(self) -> Any:
        run = self.start(task("account__getOrder", id="first"))
        (wait,) = eventually(lambda: self.as_user(f"runs/{run['id']}?wait=5")["pending_waits"])
        callback = fetch(wait["url"]).headers["Location"]
        self.assertTrue(callback.startswith(f"{self.api.server}/oauth/callback?"), callback)
        back, query = fetch(callback).headers["Location"].split("?")
        self.assertEqual((back, self.shop.served), (f"{APP}/back", []))
        self.as_user(f"waits/{wait['id']}", {"code": dict(parse_qsl(query))["code"]})
        return self.finished(run)

    def test_a_preflight_is_answered_for_the_teams_origins_alone(self) -> None:
        def allowed(origin: str) -> str | None:
            headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
            reply = fetch(f"{self.api.server}/teams/{self.api.name}/runs", "OPTIONS", **headers)
            return reply.getheader("Access-Control-Allow-Origin")

        self.assertEqual([allowed(APP), allowed("https://other.example.com")], [APP, None])

    def test_a_run_calls_with_the_longest_credential_which_is_sealed_and_then_dropped(self) -> None:
        credential = os.urandom(8 * 1024).hex()
        self.shop.valid[credential] = math.inf
        self.model.gate.clear()
        run = self.start(task("shop__getOrder", id="7"), credentials={self.shop.url: credential})

        def is_kept() -> bool:
            return "CREDENTIAL" in kinds({item["pk"]["S"] for item in stack.items_of(run["id"])})

        self.assertTrue(is_kept())
        self.assertEqual(stack.holders(credential[:64]), set())
        self.model.gate.set()
        self.assertIn("shipped", self.finished(run)["output"])
        (call,) = self.shop.served
        self.assertEqual((call.order, call.token, call.customer), ("7", credential, self.user))
        self.assertIn(run["id"], call.key or "")
        self.assertFalse(is_kept())

    def test_an_id_in_a_path_names_no_other_user(self) -> None:
        for user in ("%61", "a#b", "b/../a", "https://id.example.com/a", "a b\\c"):
            token = self.api(f"users/{quote(user, safe='')}/tokens", {"agents": ["a"]})["token"]
            run = stack.call(
                f"{self.api.server}/teams/{self.api.name}/runs", token, {"agent": "a", "input": "go"}
            )
            self.assertEqual(self.finished(run)["user"], user)

    def test_a_note_reaches_the_users_next_run_and_nobody_elses(self) -> None:
        self.finished(self.start(task("remember", text="Lives in Oslo")))
        self.assertIn("Oslo", self.finished(self.start(task("recall", query="lives")))["output"])
        self.assertIn("Oslo", self.model.system)
        self.finished(self.api("runs", {"agent": "a", "input": "go", "user": "another"}))
        self.assertNotIn("Oslo", self.model.system)
        (note,) = self.api(f"memories?user={self.user}")["items"]
        self.finished(self.start(task("forget", id=note["id"])))
        self.assertEqual(self.api(f"memories?user={self.user}")["items"], [])

    def test_an_event_starts_a_run_for_a_new_user(self) -> None:
        self.api("triggers", {"name": "in", "agent": "a", "input": "go", "user": "{{event.who}}"})
        stack.invoke("Trigger", {"team": self.api.name, "trigger": "in", "event": {"id": "1", "who": "new"}})
        (run,) = self.api("runs?user=new")["items"]
        self.finished(run)

    def test_a_sign_in_serves_later_runs_and_its_tokens_are_sealed(self) -> None:
        self.assertIn("shipped", self.sign_in()["output"])
        self.finished(self.start(task("account__getOrder", id="second")))
        (token,) = self.shop.valid
        self.assertEqual(
            [(c.order, c.token) for c in self.shop.served], [("first", token), ("second", token)]
        )
        self.assertEqual(stack.holders(token[:64]) | stack.holders(str(self.shop.refresh_token)[:64]), set())
        self.api(f"users/{self.user}/sign-ins/account", method="DELETE")
        self.assertEqual(self.api(f"users/{self.user}")["sign_ins"], [])

    def test_a_worker_refreshes_the_teams_own_sign_in(self) -> None:
        source = {"openapi": self.shop.document(), "issuer": self.shop.url}
        self.api("apis", {"name": "ours", "auth": "oauth", **source})
        self.api(
            "agents", {"name": "b", "model": "test/scripted", "apis": [{"name": "ours", "allow": ["*"]}]}
        )
        callback = fetch(self.api("apis/ours/login", {})["url"]).headers["Location"]
        console, query = fetch(callback).headers["Location"].split("?")
        self.assertEqual(console, f"{self.api.server}/#/sign-in")
        self.api("apis/ours/login/complete", {"code": dict(parse_qsl(query))["code"]})
        self.shop.valid.clear()
        self.finished(self.api("runs", {"agent": "b", "input": task("ours__getOrder", id="7")}))
        self.assertEqual(([call.order for call in self.shop.served], self.shop.refreshes), (["7"], 1))

    def test_parallel_calls_across_workers_refresh_a_rotating_token_once(self) -> None:
        def burst(name: str) -> None:
            orders, workers = [f"{name}-{n}" for n in range(PARALLEL_CALLS)], set()
            self.shop.on_call = lambda port: workers.add(stack.client_of(port, stack.processes("Worker")))
            self.shop.served, self.shop.refreshes, self.model.calls = [], 0, 0
            self.model.gate.clear()
            starts = [{"agent": "a", "input": task("account__getOrder", id=order)} for order in orders]
            runs = [self.api("runs", start | {"user": self.user}) for start in starts]
            # The stack has 10 provider functions, and each may have taken only one request.
            eventually(lambda: self.model.calls >= 10)
            self.model.gate.set()
            for run in runs:
                self.finished(run)
            self.assertEqual(self.shop.refreshes, 1, name)
            self.assertCountEqual([call.order for call in self.shop.served], orders)
            self.assertGreater(len(workers - {None}), 1)

        self.shop.lifetime = 5
        self.sign_in()
        # A slow refresh leaves the other workers time to want one too.
        self.shop.lifetime, self.shop.seconds_a_refresh = 3600, 3
        eventually(lambda: max(self.shop.valid.values()) < time.time())
        burst("expired")
        self.shop.valid.clear()
        burst("revoked")

    def test_an_erased_user_is_in_no_item_or_current_object(self) -> None:
        marker, bystander = uuid.uuid4().hex, uuid.uuid4().hex
        self.sign_in()
        self.finished(self.api("runs", {"agent": "a", "input": bystander, "user": "another"}))
        self.finished(self.start(task("remember", text=marker), thread=marker, metadata={"ticket": marker}))
        self.finished(self.start(marker + os.urandom(120_000).hex()))
        attached, unused = (PNG + marker.encode() + end for end in (b"1", b"2"))
        for image in (attached, unused):
            self.as_user(f"files/{hashlib.sha256(image).hexdigest()}", image, "PUT")
        attachment = {"sha256": hashlib.sha256(attached).hexdigest(), "content_type": "image/png"}
        self.finished(self.start("Look.", attachments=[attachment]))
        # This one is erased while its answer is still arriving.
        self.model.stream_gate.clear()
        live = self.start(task("account__getOrder", id=marker), stream=True)
        eventually(lambda: "FEED" in kinds(stack.holders(marker)))
        expected = {"RUN", "JOURNAL", "THREAD", "MEMORY", "FEED", "uploads", "teams"}
        self.assertLessEqual(expected, kinds(stack.holders(marker)))
        self.assertIn("USER", kinds(stack.holders(self.user)))

        self.api(f"users/{self.user}", method="DELETE")
        with self.refused(404):
            self.api(f"runs/{live['id']}")
        with self.refused(401):
            self.as_user("runs")
        self.assertEqual(stack.holders(marker), set())
        self.model.stream_gate.set()
        stack.finish_erasures()
        self.assertEqual(stack.holders(marker) | stack.holders(self.user), set())
        self.assertIn("RUN", kinds(stack.holders(bystander)))

    def test_an_erased_run_or_thread_takes_its_notes(self) -> None:
        marker = uuid.uuid4().hex
        run = self.finished(self.start(task("remember", text=f"{marker} alone")))
        turn = self.finished(self.start(task("remember", text=f"{marker} in a thread"), thread="t"))
        self.assertIn("MEMORY", kinds(stack.holders(marker)))
        self.api(f"runs/{run['id']}", method="DELETE")
        self.as_user(f"threads/{turn['thread_id']}", method="DELETE")
        stack.finish_erasures()
        self.assertEqual(stack.holders(marker), set())

    def test_a_deleted_team_leaves_nothing_of_its_users(self) -> None:
        marker = uuid.uuid4().hex
        self.sign_in()
        self.finished(self.start(task("remember", text=marker), thread="t"))
        self.as_user(f"files/{hashlib.sha256(marker.encode()).hexdigest()}", marker.encode(), "PUT")
        (account,) = (holder for holder in stack.holders(self.user) if holder.startswith("USER#"))
        team = account.split("#")[1]
        self.assertLessEqual({"USER", "SIGNIN", "MEMORY", "AUDIT", "uploads"}, kinds(stack.holders(team)))
        stack.call(f"{self.api.server}/teams/{self.api.name}", self.api.token, method="DELETE")

        def is_purged() -> bool:
            stack.invoke("Housekeeping", {})
            return not kinds(stack.holders(team)) & {"USER", "SIGNIN", "MEMORY", "AUDIT", "uploads"}

        eventually(is_purged)
        self.assertEqual(stack.holders(marker) | stack.holders(self.user), set())


class ToolFunctions(OnStack):
    def create(self, name: str) -> str:
        code = io.BytesIO()
        with zipfile.ZipFile(code, "w") as archive:
            archive.writestr("index.py", TOOL_FUNCTION)
        role = boto3.client("iam").get_role(RoleName=stack.resource("SandboxRole"))["Role"]["Arn"]
        functions = boto3.client("lambda")
        function = {"Runtime": "python3.12", "Handler": "index.handler", "Role": role, "Timeout": 30}
        functions.create_function(FunctionName=name, Code={"ZipFile": code.getvalue()}, **function)
        self.addCleanup(functions.delete_function, FunctionName=name)
        functions.get_waiter("function_active_v2").wait(FunctionName=name)
        return name

    def definition(self, function: str) -> dict[str, Any]:
        tools = [{"name": name, "parameters": {"type": "object"}} for name in ("find", "fail")]
        return {"name": "orders", "lambda": stack.FUNCTION_ARN + function, "tools": tools}

    def result(self, text: str) -> tuple[Any, Any]:
        run = self.finished(self.api("runs", {"agent": "a", "input": text, "user": self.user}))
        events = self.api(f"runs/{run['id']}/events")["items"]
        (result,) = (event for event in events if event["type"] == "tool_result")
        return run, result

    def test_a_function_is_told_of_the_call_and_its_error_is_the_tools(self) -> None:
        self.api("apis", self.definition(self.create(f"{stack.NAME}-api-tool")))
        grant = {"name": "orders", "allow": ["*"]}
        self.api("agents", {"name": "a", "model": "test/scripted", "apis": [grant]})
        run, result = self.result(task("orders__find", order=7))
        expected = {"tool": "find", "arguments": {"order": 7}, "run": run["id"], "user": self.user}
        self.assertEqual(dict(json.loads(run["output"])), expected | {"call": result["call"]})
        self.assertFalse(result["is_error"])
        run, result = self.result(task("orders__fail"))
        self.assertIn("no such order", run["output"])
        self.assertTrue(result["is_error"])

    def test_only_the_operator_adds_one_or_points_it_elsewhere(self) -> None:
        admin = self.api("members", {"name": "admin", "role": "admin"})["token"]
        url = f"{self.api.server}/teams/{self.api.name}/apis"
        with self.refused(403):
            stack.call(url, admin, self.definition("listed"))
        self.api("apis", self.definition("listed"))
        with self.refused(403):
            stack.call(f"{url}/orders", admin, self.definition(f"{stack.NAME}-other"), "PUT")

    def test_it_must_be_within_the_parameter_and_none_of_the_stacks_own(self) -> None:
        functions = ("Api", "Worker", "Provider", "Sandbox", "Workspace", "Drain", "Trigger", "Housekeeping")
        own = [
            stack.resource(function) + qualifier for function in functions for qualifier in ("", ":$LATEST")
        ]
        for function in ["unlisted", "listed-too", *own]:
            with self.subTest(function), self.refused(422):
                self.api("apis", self.definition(function))
