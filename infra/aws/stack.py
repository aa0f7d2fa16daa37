"""The stack on the emulator that infra/aws/check started. As a program: deploys it, and prints how to reach it."""

import json
import os
import subprocess
import sys
import urllib.request
from typing import Any

import boto3

NAME = "oa"
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]


def deploy(*parameters: str) -> None:
    command = ["sam", "deploy", "--stack-name", NAME, "--resolve-s3", "--capabilities", "CAPABILITY_IAM"]
    command += ["--no-confirm-changeset", "--no-progressbar", "--template-file", "template.yaml"]
    # The emulator runs each function as a process on this machine.
    command += [
        "--parameter-overrides",
        "AllowNet=127.0.0.0/8",
        "MaxWorkers=10",
        "MaxProviders=10",
        *parameters,
    ]
    done = subprocess.run(
        command, cwd=os.environ["OA_TEST_BUILD"], capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def resource(name: str) -> str:
    resources = boto3.client("cloudformation").describe_stack_resources(StackName=NAME)["StackResources"]
    return str(next(each["PhysicalResourceId"] for each in resources if each["LogicalResourceId"] == name))


def output(name: str) -> str:
    (stack,) = boto3.client("cloudformation").describe_stacks(StackName=NAME)["Stacks"]
    return str(next(each["OutputValue"] for each in stack["Outputs"] if each["OutputKey"] == name))


def server() -> str:
    """The output ApiUrl names a host that only AWS would serve."""
    return f"{ENDPOINT}/_aws/execute-api/{resource('HttpApi')}/$default"


def token() -> str:
    secret = boto3.client("secretsmanager").get_secret_value(SecretId=output("OperatorTokenSecretArn"))
    return str(secret["SecretString"])


def call(url: str, bearer: str, body: Any = None, method: str | None = None) -> Any:
    headers = {"Authorization": f"Bearer {bearer}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(
        urllib.request.Request(url, data, headers, method=method), timeout=60
    ) as reply:
        return json.loads(reply.read() or "null")


if __name__ == "__main__":
    deploy()
    call(f"{server()}/teams", token())
    print(f"export OA_TEST_SERVER='{server()}' OA_TEST_TOKEN='{token()}'")
