"""Starts ministack, and gives its IAM evaluator two condition keys that it leaves out.

Without them a role's `dynamodb:LeadingKeys` would allow every item, and its KMS encryption context
would allow no call. Each denial is printed, because a function may swallow one and carry on. So is
each request, and the units that DynamoDB would bill for it, for measure.py to count.

It also refuses requests as a busy AWS does, while a test asks for that: see `stack.faults`.

In three more ways it is made like AWS: an API's endpoint can be reached, a preflight goes to the
function of an API that has no CORS configuration, and KMS encrypts at most 4 KiB. It cannot
stream a response, so no function is told the stack's StreamUrl, and clients stay on its ApiUrl.
"""

import base64
import json
import math
import os
from collections import Counter
from collections.abc import Callable
from random import Random
from typing import Any

from ministack import app
from ministack.core import iam_actions, iam_evaluator
from ministack.services import apigateway, dynamodb, kms, lambda_svc
from ministack.services.cloudformation import provisioners

LEADING_KEYS = "dynamodb:LeadingKeys"
PLAIN_WRITES = ("PutItem", "DeleteItem", "UpdateItem")
WRITES = (*PLAIN_WRITES, "TransactWriteItems", "BatchWriteItem")
READS = ("GetItem", "Query")
KMS_MOST_BYTES = 4096

Headers = dict[str, str]
Reply = tuple[int, Headers, bytes]

request_context = iam_actions.request_tag_context
transaction_checks = iam_actions.dynamodb_transaction_checks
enforce = iam_evaluator.enforce
concurrency = lambda_svc._sqs_esm_concurrency
admin_request = app._handle_admin_config_request
execute = apigateway._handle_execute_in_scope


class Faults:
    """Each kind has dice of its own, so that the nth request it could strike has the same fate every time."""

    def __init__(self) -> None:
        self.injected: Counter[str] = Counter()
        self.set(0, {})

    def set(self, seed: int, rates: dict[str, float]) -> Counter[str]:
        """Gives how many were injected since the last time."""
        self.rates, self.dice = rates, {kind: Random(f"{seed} {kind}") for kind in rates}
        injected, self.injected = self.injected, Counter()
        return injected

    def strike(self, kind: str) -> bool:
        strikes = kind in self.rates and self.dice[kind].random() < self.rates[kind]
        self.injected[kind] += strikes
        return strikes


faults = Faults()


class ItemAction(str):
    """The action of one item of a transaction, with that item's partition key."""

    partition_key: str


def partition(request: dict[str, Any]) -> str:
    key = request.get("Item") or request.get("Key") or {"pk": request["ExpressionAttributeValues"][":pk"]}
    return str(key["pk"]["S"])


def with_conditions(service: str, action: str, body: bytes, parameters: Any) -> dict[str, Any]:
    # One write, so that no other line of the log lands inside this one.
    print(f"REQUEST {action} {len(body or b'')}\n", end="", flush=True)
    context = dict(request_context(service, action, body, parameters))
    if action in ("kms:Encrypt", "kms:Decrypt"):
        for name, value in json.loads(body).get("EncryptionContext", {}).items():
            context[f"kms:EncryptionContext:{name}"] = value
    elif action == "dynamodb:BatchWriteItem":
        tables = json.loads(body)["RequestItems"].values()
        context[LEADING_KEYS] = [
            partition(each) for table in tables for write in table for each in write.values()
        ]
    elif service == "dynamodb" and action.endswith(("Item", "Query")):
        context[LEADING_KEYS] = [partition(json.loads(body))]
    return context


def with_partitions(action: str, body: bytes, region: str, account: str) -> list[tuple[str, str]]:
    checks = [(ItemAction(name), table) for name, table in transaction_checks(action, body, region, account)]
    for (check, _), item in zip(checks, json.loads(body).get("TransactItems", []), strict=True):
        (request,) = item.values()
        check.partition_key = partition(request)
    return list(checks)


def enforce_aloud(access_key: str, action: str, *rest: Any, **named: Any) -> Any:
    if isinstance(action, ItemAction):
        named["service_context"] = {LEADING_KEYS: [action.partition_key]}
    if action == "sqs:ChangeMessageVisibilityBatch":
        # IAM has no action for a batch; SQS authorizes it as the single call.
        action = "sqs:ChangeMessageVisibility"
    denial = enforce(access_key, action, *rest, **named)
    if denial:
        print("IAM DENIED", getattr(denial, "principal_arn", denial), action, named, flush=True)
    return denial


def refusal(status: int, code: str, **fields: Any) -> Reply:
    body = json.dumps({"__type": code, "message": "injected", **fields}).encode()
    return status, {"Content-Type": "application/json", "x-amzn-ErrorType": code}, body


def print_units(operation: str, reply: dict[str, Any]) -> None:
    if operation in WRITES:
        tables = reply["ConsumedCapacity"]
        units = sum(table["CapacityUnits"] for table in (tables if isinstance(tables, list) else [tables]))
    else:
        # ministack counts one unit for a read of any size.
        size = sum(map(dynamodb._item_size_bytes, reply.get("Items") or [reply.get("Item", {})]))
        units = math.ceil(size / 4096) or 1
    print(f"UNITS {'write' if operation in WRITES else 'read'} {units:.0f}\n", end="", flush=True)


async def busy_dynamodb(method: str, path: str, headers: Headers, body: bytes, query: Any) -> Reply:
    operation, request = headers["x-amz-target"].split(".")[-1], json.loads(body)
    is_billed = operation in WRITES + READS
    if is_billed and faults.strike("throttle"):
        return refusal(400, "ThrottlingException")
    if operation in PLAIN_WRITES and faults.strike("write_conflict"):
        return refusal(400, "TransactionConflictException")
    if operation == "TransactWriteItems" and faults.strike("transaction_conflict"):
        reasons = [{"Code": "None"}] * (len(request["TransactItems"]) - 1) + [{"Code": "TransactionConflict"}]
        return refusal(400, "TransactionCanceledException", CancellationReasons=reasons)
    if operation in WRITES:
        body = json.dumps(request | {"ReturnConsumedCapacity": "TOTAL"}).encode()
    reply: Reply = await dynamodb.handle_request(method, path, headers, body, query)
    if is_billed and reply[0] == 200:
        print_units(operation, json.loads(reply[2]))
    return reply


async def busy_lambda(method: str, path: str, *rest: Any) -> Reply:
    if path.endswith("/invocations") and faults.strike("invoke_throttle"):
        return refusal(429, "TooManyRequestsException", Reason="ConcurrentInvocationLimitExceeded")
    reply: Reply = await lambda_svc.handle_request(method, path, *rest)
    return reply


async def strict_kms(method: str, path: str, headers: Headers, body: bytes, query: Any) -> Reply:
    if len(base64.b64decode(json.loads(body).get("Plaintext", ""))) > KMS_MOST_BYTES:
        return refusal(400, "ValidationException", message="the plaintext is over 4 KiB")
    reply: Reply = await kms.handle_request(method, path, headers, body, query)
    return reply


class RoutedMethod(str):
    """Is not equal to "OPTIONS", which ministack would answer itself."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


async def with_preflights(api: str, stage: str, path: str, method: str, *rest: Any) -> Any:
    if method == "OPTIONS" and not apigateway._apis.get(api, {}).get("corsConfiguration"):
        method = RoutedMethod(method)
    return await execute(api, stage, path, method, *rest)


def with_endpoint(provision: Callable[..., tuple[str, Any]]) -> Callable[..., tuple[str, Any]]:
    """ministack's own endpoint has a host name that not every resolver knows."""

    def provisioned(*arguments: Any, **named: Any) -> tuple[str, Any]:
        api, attributes = provision(*arguments, **named)
        endpoint = f"http://127.0.0.1:{os.environ['GATEWAY_PORT']}/_aws/execute-api/{api}/$default"
        return api, attributes | {"ApiEndpoint": endpoint}

    return provisioned


def without_stream_url(provision: Callable[..., Any]) -> Callable[..., Any]:
    def provisioned(*arguments: Any, **named: Any) -> Any:
        for properties in (each for each in arguments if isinstance(each, dict)):
            properties.get("Environment", {}).get("Variables", {}).pop("OA_STREAM_URL", None)
        return provision(*arguments, **named)

    return provisioned


async def with_faults_route(path: str, method: str, body: bytes) -> Any:
    if path != "/_ministack/faults":
        return await admin_request(path, method, body)
    return 200, {"Content-Type": "application/json"}, json.dumps(faults.set(**json.loads(body))).encode()


if __name__ == "__main__":
    app.SERVICE_HANDLERS.update({"dynamodb": busy_dynamodb, "lambda": busy_lambda, "kms": strict_kms})
    apigateway._handle_execute_in_scope = with_preflights
    http_api = provisioners._RESOURCE_HANDLERS["AWS::ApiGatewayV2::Api"]
    http_api.update({step: with_endpoint(http_api[step]) for step in ("create", "update")})
    function = provisioners._RESOURCE_HANDLERS["AWS::Lambda::Function"]
    function.update({step: without_stream_url(function[step]) for step in ("create", "update")})
    app._handle_admin_config_request = with_faults_route
    iam_actions.request_tag_context = with_conditions
    iam_actions.dynamodb_transaction_checks = with_partitions
    iam_evaluator.enforce = enforce_aloud
    # CloudFormation would have turned the parameter into a number.
    lambda_svc._sqs_esm_concurrency = lambda *mapping: int(concurrency(*mapping))
    app.main()
