"""The streaming function's binary, under its own role, against a fake of Lambda's runtime interface.

The emulator passes a reply on only when it is whole, so it cannot show that a piece leaves before the next.
Run as a script, with the settings that `check --keep` prints, this counts a follower's reads.
"""

import base64
import hashlib
import json
import os
import queue
import subprocess
import threading
import time
import unittest
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

import boto3
import stack
from measure import BUILD, requests_during
from peer import Handler, Json, Peer, task
from stack import eventually

PATIENCE = 90
CHAT, RESPONSES = "openai/v1/chat/completions", "openai/v1/responses"
# A PNG of one pixel.
IMAGE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
# Between the JSON that has a reply's status and headers, and its body.
DELIMITER = bytes(8)


class Invocation:
    """An event for the function, and its reply as far as that has been read."""

    def __init__(self, event: object) -> None:
        self.id, self.event, self.received = uuid.uuid4().hex, event, b""
        # An empty one is the last.
        self.chunks: queue.Queue[bytes] = queue.Queue()
        self.mode, self.has_ended = "", False

    def read(self, until: bytes | None = None) -> str:
        """Gives the body so far, once the reply has `until` in it, or else has ended."""
        deadline = time.monotonic() + PATIENCE
        while not (until in self.received if until else self.has_ended):
            assert not self.has_ended, f"it ended without {until!r}: {self.received!r}"
            chunk = self.chunks.get(timeout=max(0, deadline - time.monotonic()))
            self.received, self.has_ended = self.received + chunk, not chunk
        return self.received.partition(DELIMITER)[2].decode()

    def prelude(self) -> Any:
        self.read(DELIMITER)
        return json.loads(self.received.partition(DELIMITER)[0])

    def json(self, status: int = 200) -> Any:
        body = self.read()
        assert self.prelude()["statusCode"] == status, self.received
        return json.loads(body)


class Runtime(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), RuntimeCall)
        self.waiting: queue.Queue[Invocation | None] = queue.Queue()
        self.given: dict[str, Invocation] = {}

    def handle_error(self, *_: Any) -> None:
        """The function is killed when its test ends."""


class RuntimeCall(BaseHTTPRequestHandler):
    server: Runtime
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        invocation = self.server.waiting.get()
        if invocation is None:
            return
        self.server.given[invocation.id] = invocation
        body = json.dumps(invocation.event).encode()
        self.send_response(200)
        self.send_header("Lambda-Runtime-Aws-Request-Id", invocation.id)
        self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + 900) * 1000))
        self.send_header("Lambda-Runtime-Invoked-Function-Arn", stack.FUNCTION_ARN + "stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        """To `.../invocation/ID/response`, or with a length and no chunks to `.../error`."""
        invocation = self.server.given[self.path.split("/")[-2]]
        invocation.mode = self.headers["Lambda-Runtime-Function-Response-Mode"]
        if length := self.headers["Content-Length"]:
            invocation.chunks.put(self.rfile.read(int(length)))
        else:
            while size := int(self.rfile.readline(), 16):
                invocation.chunks.put(self.rfile.read(size))
                self.rfile.readline()
            # Its trailers.
            while self.rfile.readline().strip():
                pass
        invocation.chunks.put(b"")
        self.send_response(202)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def environment() -> dict[str, str]:
    function = boto3.client("lambda").get_function_configuration(FunctionName=stack.resource("Stream"))
    keys = boto3.client("sts").assume_role(RoleArn=function["Role"], RoleSessionName="stream")["Credentials"]
    return {
        **function["Environment"]["Variables"],
        "AWS_ENDPOINT_URL": stack.ENDPOINT,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": os.environ["AWS_DEFAULT_REGION"],
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
        "AWS_SESSION_TOKEN": keys["SessionToken"],
        "AWS_LAMBDA_FUNCTION_NAME": function["FunctionName"],
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function["MemorySize"]),
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
    }


@contextmanager
def instance() -> Iterator[Runtime]:
    with Runtime() as runtime:
        threading.Thread(target=runtime.serve_forever, daemon=True).start()
        env = environment() | {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{runtime.server_port}"}
        with subprocess.Popen(BUILD / "Stream/bootstrap", env=env) as process:
            try:
                yield runtime
            finally:
                process.kill()
                runtime.waiting.put(None)
                runtime.shutdown()


def proxy_event(method: str, path: str, body: object, headers: dict[str, str]) -> object:
    """As a REST API gives it to the `{proxy+}` of its stage `live`."""
    headers = {"Host": urlsplit(stack.output("StreamUrl")).netloc, "X-Forwarded-Proto": "https", **headers}
    route = {"resourcePath": "/{proxy+}", "httpMethod": method, "path": f"/live{path}", "stage": "live"}
    return {
        "resource": "/{proxy+}",
        "path": path,
        "httpMethod": method,
        "headers": headers,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "queryStringParameters": None,
        "multiValueQueryStringParameters": None,
        "pathParameters": {"proxy": path[1:]},
        "requestContext": {**route, "requestTimeEpoch": 0, "identity": {"sourceIp": "127.0.0.1"}},
        "body": None if body is None else json.dumps(body),
        "isBase64Encoded": False,
    }


def user(content: object) -> dict[str, object]:
    return {"role": "user", "content": content}


class Streaming(unittest.TestCase):
    def setUp(self) -> None:
        self.model = self.enterContext(Peer())
        self.api = stack.Team(self.model.url)
        self.api("agents", {"name": "a", "model": "test/m", "client_tools": True, "ask_user": True})
        self.token = self.api("members", {"name": "app", "role": "runner"})["token"]
        self.runtime = self.enterContext(instance())

    def send(self, method: str, path: str, body: object = None, **more: str) -> Invocation:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        headers |= {name.replace("_", "-"): value for name, value in more.items()}
        invocation = Invocation(proxy_event(method, f"/teams/{self.api.name}/{path}", body, headers))
        self.runtime.waiting.put(invocation)
        return invocation

    def respond(self, given: object, **fields: object) -> Any:
        body = {"model": "a", "input": given, **fields}
        return self.send("POST", RESPONSES, body, x_stainless_retry_count="0").json()

    def follow_a_held_run(self) -> tuple[str, Invocation]:
        self.model.stream_gate.clear()
        run = self.api("runs", {"agent": "a", "input": "go", "stream": True})["id"]
        reply = self.send("GET", f"runs/{run}/events", accept="text/event-stream")
        reply.read(b'"text":"done')
        return run, reply

    def test_a_chats_first_piece_leaves_while_the_model_holds_back_its_last(self) -> None:
        self.model.stream_gate.clear()
        reply = self.send("POST", CHAT, {"model": "a", "messages": [user("go")], "stream": True})
        self.assertNotIn("[DONE]", reply.read(b'"content":"done"'))
        headers = reply.prelude()["headers"]
        self.assertEqual((reply.mode, headers["content-type"]), ("streaming", "text/event-stream"))
        self.assertEqual(self.api(f"runs/{headers['oa-run']}")["status"], "running")
        self.model.stream_gate.set()
        self.assertTrue(reply.read().endswith("data: [DONE]\n\n"))
        self.assertEqual(reply.read().count('"content":"done"'), 1)

    def test_an_event_stream_has_live_text_and_nothing_after_its_end(self) -> None:
        run, reply = self.follow_a_held_run()
        self.assertNotIn("event: model_reply", reply.read(DELIMITER))
        self.model.stream_gate.set()
        self.assertIn("event: finished", reply.read())
        last = reply.read().rpartition("\nid: ")[2].split()[0]
        again = self.send("GET", f"runs/{run}/events", accept="text/event-stream", last_event_id=last)
        self.assertEqual((again.prelude()["statusCode"], again.read()), (204, "\n"))

    def test_an_end_user_starts_a_thread_with_an_image_and_goes_on_in_it(self) -> None:
        self.token = self.api("users/customer/tokens", {"agents": ["a"]})["token"]
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{IMAGE}"}
        first = self.respond([user([{"type": "input_text", "text": "look"}, image])])
        second = self.respond("again", previous_response_id=first["id"], credentials={self.model.url: "own"})
        self.assertEqual((second["status"], second["usage"]), ("completed", None))
        self.assertEqual(self.model.inputs, ["look", "look"])
        self.assertEqual(len(self.api("threads?user=customer")["items"]), 1)
        (attachment,) = self.api(f"runs/{first['id'].removeprefix('resp_')}/start")["attachments"]
        self.assertEqual(attachment["sha256"], hashlib.sha256(base64.b64decode(IMAGE)).hexdigest())

    def test_a_client_tools_result_and_a_questions_answer_resume_their_runs(self) -> None:
        tools = [{"type": "function", "name": "lookup"}]
        first = self.respond(task("lookup"), tools=tools)
        result = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "found"}
        second = self.respond([result], tools=tools, previous_response_id=first["id"])
        self.assertEqual(second["output"][0]["content"][0]["text"], "found")
        asked = self.respond(task("ask_user", question="Which?"))
        answered = self.respond("blue", previous_response_id=asked["id"])
        self.assertEqual(answered["output"][0]["content"][0]["text"], "blue")
        self.assertEqual(len(self.api("runs")["items"]), 2)

    def test_a_live_response_and_a_queued_one_are_cancelled_under_a_budget(self) -> None:
        self.api("providers/test/models", {"id": "m", "prices": {"input": 3, "output": 15}})
        self.api("settings", {"monthly_budget_usd": 100}, "PATCH")
        self.model.gate.clear()
        live, queued = (self.respond("go", conversation="c", background=True) for _ in range(2))
        self.assertEqual(queued["status"], "queued")
        eventually(lambda: self.model.calls)
        for response in (queued, live):
            cancelled = self.send("POST", f"{RESPONSES}/{response['id']}/cancel").json()
            self.assertEqual(cancelled["status"], "cancelled")
        self.assertEqual([run["status"] for run in self.api("runs")["items"]], ["cancelled"] * 2)

    def test_ag_ui_and_the_list_of_models_are_served(self) -> None:
        body = {"threadId": "t", "runId": "1", "messages": [user("go")]}
        self.assertIn("RUN_FINISHED", self.send("POST", "agents/a/ag-ui", body).read())
        self.assertEqual([each["id"] for each in self.send("GET", "openai/v1/models").json()["data"]], ["a"])

    def test_only_the_consoles_origin_passes_a_preflight(self) -> None:
        console = f"http://{urlsplit(stack.server()).netloc}"
        for origin, allowed in ((console, console), ("https://elsewhere.example", None)):
            reply = self.send("OPTIONS", CHAT, origin=origin, access_control_request_headers="authorization")
            self.assertEqual(reply.prelude()["headers"].get("access-control-allow-origin"), allowed)

    def test_the_ordinary_api_is_not_there(self) -> None:
        self.send("GET", "agents").json(404)
        self.send("POST", "runs", {"agent": "a", "input": "go"}).json(404)
        self.assertEqual(self.api("runs")["items"], [])


class Talker(Handler):
    def stream(self, completion: Json) -> None:
        """A word every 20 ms, until `stream_gate` is open."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        piece = {"choices": [{"index": 0, "delta": {"content": "done"}}]}
        while not self.server.stream_gate.wait(0.02):
            self.wfile.write(f"data: {json.dumps(piece)}\n\n".encode())
        self.wfile.write(b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n')


def count_reads(run: str, handler: type[Handler]) -> None:
    """Over one event stream, which the function ends."""
    case = Streaming()
    case.setUp()
    try:
        case.model.RequestHandlerClass = handler
        _, reply = case.follow_a_held_run()
        began = time.monotonic()
        counts = requests_during(reply.read)
        keep_alives = reply.read().count("\n:\n")
        print(f"A {run} run: {time.monotonic() - began:.0f} s, {keep_alives} keep-alives, {dict(counts)}")
    finally:
        case.doCleanups()


if __name__ == "__main__":
    # The schedules' own requests would be counted with the follower's.
    for schedule in ("DrainMinute", "TriggerMinute", "HousekeepingMinute"):
        boto3.client("scheduler").delete_schedule(Name=stack.resource(schedule))
    count_reads("quiet", Handler)
    count_reads("busy", Talker)
