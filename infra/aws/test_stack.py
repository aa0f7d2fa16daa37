"""What only a deployed stack can show. infra/aws/check runs this after the black-box tests."""

import json
import os
import signal
import time
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any
from urllib.error import HTTPError

import boto3
import stack
from peer import Peer
from stack import eventually

# Past 900, it shows a sleep that is longer than SQS can delay a message.
SLEEP_SECONDS = int(os.environ.get("OA_TEST_SLEEP", "15"))


def invoke_trigger(payload: Any) -> None:
    name, body = stack.output("TriggerFunctionArn"), json.dumps(payload)
    reply = boto3.client("lambda").invoke(FunctionName=name, Payload=body)
    assert "FunctionError" not in reply, reply["Payload"].read()


class Stack(unittest.TestCase):
    def setUp(self) -> None:
        self.model = self.enterContext(Peer())
        self.api = stack.Team(self.model.url)
        self.team = self.api.name
        self.api("agents", {"name": "a", "model": "test/scripted"})

    def start(self) -> Any:
        return self.api("runs", {"agent": "a", "input": "go"})

    def start_and_hold(self) -> Any:
        self.model.gate.clear()
        run = self.start()
        eventually(lambda: self.model.calls)
        return run

    def finished(self, run: Any, seconds: int = 150) -> Any:
        eventually(lambda: self.api(f"runs/{run['id']}?wait=5")["finished_at"], seconds)
        return self.api(f"runs/{run['id']}")

    def inputs(self) -> list[str]:
        return sorted(run["input"] for run in self.api("runs")["items"])

    def rule(self, bus: str, pattern: Any, target: dict[str, Any]) -> None:
        events = boto3.client("events")
        rule = events.put_rule(Name=self.team, EventBusName=bus, EventPattern=json.dumps(pattern))["RuleArn"]
        events.put_targets(Rule=self.team, EventBusName=bus, Targets=[{"Id": "target", **target}])
        self.rule_arn = rule

    def test_an_event_starts_one_run_however_often_it_is_delivered(self) -> None:
        self.api("triggers", {"name": "upload", "agent": "a", "input": "{{event.id}} {{event.detail.key}}"})
        function = stack.output("TriggerFunctionArn")
        template = f'{{"team": "{self.team}", "trigger": "upload", "event": <aws.events.event.json>}}'
        target = {"Arn": function, "InputTransformer": {"InputTemplate": template}}
        self.rule("default", {"source": [self.team]}, target)
        permission = {"Action": "lambda:InvokeFunction", "Principal": "events.amazonaws.com"}
        boto3.client("lambda").add_permission(
            FunctionName=function, StatementId=self.team, SourceArn=self.rule_arn, **permission
        )
        entry = {"Source": self.team, "DetailType": "Object Created", "Detail": '{"key": "a.pdf"}'}
        event = boto3.client("events").put_events(Entries=[entry])["Entries"][0]["EventId"]
        self.assertEqual(eventually(self.inputs), [f"{event} a.pdf"])

        # The emulator never repeats a delivery, so this is the payload that EventBridge would repeat.
        invoke_trigger(
            {"team": self.team, "trigger": "upload", "event": {"id": event, "detail": {"key": "x"}}}
        )
        self.assertEqual(self.inputs(), [f"{event} a.pdf"])

    def test_the_schedules_drive_cron_and_the_drain_and_a_repeated_tick_starts_nothing(self) -> None:
        def outbox() -> int:
            values = {":kind": {"S": "OUTBOX#"}}
            scan = {"FilterExpression": "begins_with(pk, :kind)", "ExpressionAttributeValues": values}
            pages = boto3.client("dynamodb").get_paginator("scan").paginate(TableName=table, **scan)
            return sum(page["Count"] for page in pages)

        table = stack.resource("Table")
        cron = {"cron": "* * * * *", "overlap": "allow"}
        self.api("triggers", {"name": "minutely", "agent": "a", "input": "{{event.time}}", **cron})
        eventually(self.inputs)
        with ThreadPoolExecutor() as pool:
            list(pool.map(invoke_trigger, [{"tick": "minute"}] * 2))
        self.api("triggers/minutely", method="DELETE")
        times = self.inputs()
        self.assertEqual(times, sorted(set(times)))

        eventually(
            lambda: self.api("agents", {"name": f"a{uuid.uuid4().hex}", "model": "test/m"}) and outbox()
        )
        eventually(lambda: outbox() == 0)
        self.assertIn("a", [hit["name"] for hit in self.api("graph")["nodes"]])

    def test_a_finished_run_is_announced_on_the_bus(self) -> None:
        sqs = boto3.client("sqs")
        queue = sqs.create_queue(QueueName=self.team)["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        allow = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Resource": arn}
        policy = {"Version": "2012-10-17", "Statement": [{**allow, "Action": "sqs:SendMessage"}]}
        sqs.set_queue_attributes(QueueUrl=queue, Attributes={"Policy": json.dumps(policy)})
        self.rule(
            stack.output("EventBusName"), {"source": ["oa"], "detail": {"team": [self.team]}}, {"Arn": arn}
        )
        run = self.start()
        (message,) = eventually(lambda: sqs.receive_message(QueueUrl=queue).get("Messages"))
        self.assertEqual(json.loads(message["Body"])["detail-type"], "oa.run.finished")
        self.assertIn(run["id"], message["Body"])

    def test_a_provider_killed_in_a_model_call_is_recovered_within_two_minutes(self) -> None:
        run = self.start_and_hold()
        for pid in stack.processes("Provider"):
            os.kill(pid, signal.SIGKILL)
        killed = time.monotonic()
        self.model.gate.set()
        self.assertEqual(self.finished(run, seconds=120)["output"], "done")
        self.assertEqual(self.model.calls, 2)
        print(f"recovered in {time.monotonic() - killed:.0f} s", end=" ", flush=True)

    def test_waits_outlast_the_death_of_the_functions(self) -> None:
        def task(name: str, **arguments: Any) -> str:
            return json.dumps({"name": name, "arguments": arguments})

        agent = {"model": "test/scripted", "ask_user": True}
        self.api("agents", {"name": "child", **agent})
        agent |= {"sleep": True, "client_tools": True, "delegation": "listed", "delegates": ["child"]}
        self.api("agents", {"name": "b", **agent})
        question, tools = task("ask_user", question="Which?"), [{"name": "locate", "description": "Where."}]
        cases = [
            (question, "answer", "blue"),
            (task("delegate", agent="child", task=question), "answer", "green"),
            (task("locate"), "result", "Oslo"),
        ]

        def start(text: str) -> Any:
            return self.api.oa("runs", "start", self.team, "b", text, "--tools", "-", given=json.dumps(tools))

        def waits(run: Any) -> Any:
            return self.api.oa("runs", "get", self.team, run["id"])["pending_waits"]

        runs = [start(text) for text, _, _ in cases]
        sleeper = start(task("sleep", seconds=SLEEP_SECONDS))
        eventually(lambda: self.model.calls == 5)
        eventually(lambda: all(waits(run) for run in [*runs, sleeper]))
        for pid in stack.processes("Worker") + stack.processes("Provider"):
            os.kill(pid, signal.SIGKILL)
        for run, (_, verb, answer) in zip(runs, cases, strict=True):
            (wait,) = waits(run)
            self.api.oa("waits", verb, self.team, wait["id"], answer)
            self.finished(run)
            self.assertIn(answer, self.api.oa("runs", "get", self.team, run["id"])["output"])
        slept = self.finished(sleeper, SLEEP_SECONDS + 150)
        began, ended = (datetime.fromisoformat(slept[time]) for time in ("created_at", "finished_at"))
        self.assertEqual(slept["status"], "succeeded")
        self.assertGreaterEqual((ended - began).total_seconds(), SLEEP_SECONDS)

    def test_a_dead_letter_fails_its_run_with_a_reason(self) -> None:
        functions, sqs, queue = boto3.client("lambda"), boto3.client("sqs"), stack.resource("ModelsQueue")
        mapping = stack.resource("ProviderModels")
        functions.update_event_source_mapping(UUID=mapping, Enabled=False)
        self.addCleanup(functions.update_event_source_mapping, UUID=mapping, Enabled=True)
        run = self.start()

        def fail_every_delivery() -> Any:
            sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, VisibilityTimeout=0)
            return self.api(f"runs/{run['id']}")["error"]

        self.assertEqual(eventually(fail_every_delivery)["code"], "dead_letter")

    def test_an_update_keeps_data_and_live_runs(self) -> None:
        earlier = self.finished(self.start())
        self.model.calls = 0
        live = self.start_and_hold()
        stack.deploy("LogLevel=debug", "ProviderMemory=512")
        provider = boto3.client("lambda").get_function_configuration(FunctionName=stack.resource("Provider"))
        self.assertEqual(provider["MemorySize"], 512)
        self.model.gate.set()
        self.assertEqual(self.finished(live)["status"], "succeeded")
        self.assertEqual(self.finished(earlier), earlier)
        self.assertEqual(self.finished(self.start())["status"], "succeeded")

    def test_the_operators_token_can_be_rotated(self) -> None:
        def accepts(token: str) -> bool:
            try:
                return bool(stack.call(f"{self.api.server}/teams", token))
            except HTTPError as error:
                self.assertEqual(error.code, 401)
                return False

        secret, fresh = stack.output("OperatorTokenSecretArn"), uuid.uuid4().hex
        boto3.client("secretsmanager").put_secret_value(SecretId=secret, SecretString=f"{fresh}\n")
        eventually(lambda: accepts(fresh) and not accepts(self.api.token), seconds=60)
