"""Starts ministack, and gives its IAM evaluator two condition keys that it leaves out.

Without them a role's `dynamodb:LeadingKeys` would allow every item, and its KMS encryption context
would allow no call. Each denial is printed, because a function may swallow one and carry on. So is
each request, for measure.py to count.
"""

import json
from typing import Any

from ministack import app
from ministack.core import iam_actions, iam_evaluator
from ministack.services import lambda_svc

LEADING_KEYS = "dynamodb:LeadingKeys"

request_context = iam_actions.request_tag_context
transaction_checks = iam_actions.dynamodb_transaction_checks
enforce = iam_evaluator.enforce
concurrency = lambda_svc._sqs_esm_concurrency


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


if __name__ == "__main__":
    iam_actions.request_tag_context = with_conditions
    iam_actions.dynamodb_transaction_checks = with_partitions
    iam_evaluator.enforce = enforce_aloud
    # CloudFormation would have turned the parameter into a number.
    lambda_svc._sqs_esm_concurrency = lambda *mapping: int(concurrency(*mapping))
    app.main()
