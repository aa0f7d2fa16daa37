"""A fake of Lambda's runtime interface, on which the streaming function's binary runs under its own role."""

import json
import os
import queue
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
import stack

BUILD = Path(os.environ["OA_TEST_BUILD"])
PATIENCE = 90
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
        self.pid = 0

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
            runtime.pid = process.pid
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
