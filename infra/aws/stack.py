"""The stack on the emulator that infra/aws/check started. Run, it deploys it and prints how to reach it."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import time
import urllib.request
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import boto3

NAME = "oa"
FUNCTION_ARN = "arn:aws:lambda:us-east-1:000000000000:function:"
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]

T = TypeVar("T")


def eventually(probe: Callable[[], T | None], seconds: int = 150) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"nothing within {seconds} s"
        time.sleep(0.5)
    return found


def deploy(*parameters: str) -> None:
    command = ["sam", "deploy", "--stack-name", NAME, "--resolve-s3", "--capabilities", "CAPABILITY_IAM"]
    command += ["--no-confirm-changeset", "--no-progressbar", "--template-file", "template.yaml"]
    # The emulator runs each function as a process on this machine.
    command += [
        "--parameter-overrides",
        "AllowNet=127.0.0.0/8",
        "MaxWorkers=10",
        "MaxToolWorkers=10",
        "MaxProviders=10",
        # The second is careless on purpose: it covers the stack's own functions.
        f"ToolFunctionArns={FUNCTION_ARN}listed,{FUNCTION_ARN}{NAME}-*",
        *parameters,
    ]
    done = subprocess.run(
        command, cwd=os.environ["OA_TEST_BUILD"], capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


@cache
def resource(name: str) -> str:
    resources = boto3.client("cloudformation").describe_stack_resources(StackName=NAME)["StackResources"]
    return str(next(each["PhysicalResourceId"] for each in resources if each["LogicalResourceId"] == name))


def output(name: str) -> str:
    (stack,) = boto3.client("cloudformation").describe_stacks(StackName=NAME)["Stacks"]
    return str(next(each["OutputValue"] for each in stack["Outputs"] if each["OutputKey"] == name))


def server() -> str:
    return output("ApiUrl")


def token() -> str:
    secret = boto3.client("secretsmanager").get_secret_value(SecretId=output("OperatorTokenSecretArn"))
    return str(secret["SecretString"]).strip()


def call(url: str, bearer: str, body: Any = None, method: str | None = None) -> Any:
    content_type = "application/octet-stream" if isinstance(body, bytes) else "application/json"
    headers = {"Authorization": f"Bearer {bearer}", "Content-Type": content_type}
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with urllib.request.urlopen(
        urllib.request.Request(url, data, headers, method=method), timeout=60
    ) as reply:
        return json.loads(reply.read() or "null")


@contextmanager
def faults(seed: int, **rates: float) -> Iterator[Counter[str]]:
    """Has emulator.py refuse these shares of requests. Afterwards the counter holds how many it did."""
    url, injected = f"{ENDPOINT}/_ministack/faults", Counter[str]()
    call(url, "", {"seed": seed, "rates": rates})
    try:
        yield injected
    finally:
        injected.update(call(url, "", {"seed": seed, "rates": {}}))


def invoke(function: str, payload: Any) -> None:
    reply = boto3.client("lambda").invoke(FunctionName=resource(function), Payload=json.dumps(payload))
    assert "FunctionError" not in reply, reply["Payload"].read()


def items() -> list[dict[str, Any]]:
    pages = boto3.client("dynamodb").get_paginator("scan").paginate(TableName=resource("Table"))
    return [item for page in pages for item in page["Items"]]


def items_of(run: str) -> list[dict[str, Any]]:
    """Those of the table that have the run's id in their key."""
    return [item for item in items() if run in item["pk"]["S"] + item["sk"]["S"]]


def holders(text: str) -> set[str]:
    """The partition key of each item, and the key of each current object, that has `text` anywhere."""
    found = set()
    for item in items():
        if text in str(item) or ("lz4" in item and text in unpack(item["lz4"]["B"])):
            found.add(item["pk"]["S"])
    s3, bucket = boto3.client("s3"), resource("Bucket")
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket):
        for key in (each["Key"] for each in page.get("Contents", [])):
            with suppress(s3.exceptions.NoSuchKey):
                if text in key or text.encode() in s3.get_object(Bucket=bucket, Key=key)["Body"].read():
                    found.add(key)
    return found


def unpack(block: bytes) -> str:
    """An LZ4 block that follows its size."""
    source, text = io.BytesIO(block[4:]), bytearray()

    def length(nibble: int) -> int:
        more = 255 if nibble == 15 else 0
        while more == 255:
            (more,) = source.read(1)
            nibble += more
        return nibble

    while token := source.read(1):
        text += source.read(length(token[0] >> 4))
        if offset := int.from_bytes(source.read(2), "little"):
            for _ in range(length(token[0] & 15) + 4):
                text.append(text[-offset])
    return text.decode()


def age(run: str) -> None:
    """Puts a run that has ended past any retention, since the emulator's clock cannot be moved."""
    eventually(lambda: not any(item["pk"]["S"].startswith("LIVE#") for item in items_of(run)))
    (row,) = (item for item in items_of(run) if item["pk"]["S"].startswith("RUN#"))
    text = unpack(row.pop("lz4")["B"]) if "lz4" in row else row["json"]["S"]
    row["json"] = {"S": re.sub(r'(_at":")\d{4}', r"\g<1>2000", text)}
    boto3.client("dynamodb").put_item(TableName=resource("Table"), Item=row)


def finish_erasures() -> None:
    """Has housekeeping make now the passes that erasures have left for it to make in some minutes."""

    def due() -> list[dict[str, Any]]:
        reminders = (item for item in items() if item["pk"]["S"].startswith("DUE#") and "json" in item)
        return [item for item in reminders if re.search(r'"(erasure|stragglers)":', item["json"]["S"])]

    dynamodb, table, reminders = boto3.client("dynamodb"), resource("Table"), due()
    assert reminders, "no erasure is unfinished"
    for item in reminders:
        dynamodb.delete_item(TableName=table, Key={key: item[key] for key in ("pk", "sk")})
        item["sk"] = {"S": "0" * 15 + item["sk"]["S"][15:]}
        item["json"] = {"S": re.sub(r'("at":")\d{4}', r"\g<1>2000", item["json"]["S"])}
        dynamodb.put_item(TableName=table, Item=item)
    invoke("Housekeeping", {})
    assert not any(item["sk"]["S"].startswith("0" * 15) for item in due())


def children(pid: int) -> list[int]:
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def processes(function: str) -> list[int]:
    """Those of the emulator's own children that run this function."""
    mark = f"AWS_LAMBDA_FUNCTION_NAME={resource(function)}\0".encode()
    candidates = children(int(os.environ["OA_TEST_EMULATOR"]))
    return [pid for pid in candidates if mark in environment(pid)]


def client_of(port: int, candidates: list[int]) -> int | None:
    """Which of these processes has a connection open from this port."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}")}
    for pid in candidates:
        for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
            with suppress(FileNotFoundError):
                if str(descriptor.readlink()) in sockets:
                    return pid
    return None


def environment(pid: int) -> bytes:
    """Empty for a process that has ended, which its parent lists until it has waited for it."""
    try:
        return Path(f"/proc/{pid}/environ").read_bytes()
    except (ProcessLookupError, FileNotFoundError):
        return b""


class Team:
    """A new team whose provider `test` is at `model`. Calling it makes a request under its path."""

    def __init__(self, model: str) -> None:
        self.server, self.token, self.name = server(), token(), f"t{uuid.uuid4().hex}"
        call(f"{self.server}/teams", self.token, {"name": self.name})
        settings = {"baseUrl": f"{model}/v1", "apiKey": "scripted"}
        self("providers", {"name": "test", "kind": "openai-compatible", "settings": settings})

    def __call__(self, path: str, body: Any = None, method: str | None = None) -> Any:
        return call(f"{self.server}/teams/{self.name}/{path}", self.token, body, method)

    def oa(self, *arguments: str, given: str = "") -> Any:
        """Runs the `oa` command against the stack, with `given` as its input."""
        command = [os.environ["OA_TEST_COMMAND"], *arguments, "-o", "json"]
        env = {"OA_SERVER": self.server, "OA_TOKEN": self.token, "HOME": os.environ["OA_TEST_BUILD"]}
        return json.loads(subprocess.check_output(command, input=given, env=env, text=True))


if __name__ == "__main__":
    deploy()
    call(f"{server()}/teams", token())
    # The emulator puts punctuation in a generated secret, whatever the template says.
    print(f"export OA_TEST_SERVER={shlex.quote(server())} OA_TEST_TOKEN={shlex.quote(token())}")
