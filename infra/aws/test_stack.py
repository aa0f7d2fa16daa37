"""What only a deployed stack can show. infra/aws/check runs this after the black-box tests."""

import base64
import hmac
import json
import os
import signal
import time
import unittest
import urllib.request
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any
from urllib.error import HTTPError

import boto3
import invoices
import stack
from peer import OUTPUT_TOKENS, Peer, task
from stack import eventually

# Past 900, it shows a sleep that is longer than SQS can delay a message.
SLEEP_SECONDS = int(os.environ.get("OA_TEST_SLEEP", "15"))
# 200 take about three minutes. Fewer than 20 would spend the budget before they filled the limit.
BURST = int(os.environ.get("OA_TEST_BURST", "40"))
CALL_USD = 0.1
SECRET = "a-secret-of-some-length"


def invoke_trigger(payload: Any) -> None:
    stack.invoke("Trigger", payload)


def script(*texts: str) -> str:
    """A task whose script echoes each text in turn."""
    echoes = ", ".join(f"await tools.tools__echo({json.dumps({'text': text})})" for text in texts)
    return task("run_code", code=f"return [{echoes}].join(' ')")


def patiently(request: Callable[..., Any], *arguments: Any) -> Any:
    """As any client does, it asks again after a server's error, and after nothing else."""
    for _ in range(5):
        try:
            return request(*arguments)
        except HTTPError as error:
            if error.code < 500:
                raise
    return request(*arguments)


def send_webhook(url: str, delivery: str, event: Any) -> Any:
    body, now = json.dumps(event), str(int(time.time()))
    signature = hmac.digest(SECRET.encode(), f"{delivery}.{now}.{body}".encode(), "sha256")
    headers = {"Content-Type": "application/json", "webhook-id": delivery, "webhook-timestamp": now}
    headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers), timeout=60) as reply:
        return json.load(reply)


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

    def statuses(self) -> Counter[str]:
        found, after = Counter[str](), ""
        while True:
            page = patiently(self.api, f"runs?limit=200{after}")
            found.update(run["status"] for run in page["items"])
            if not page["next_cursor"]:
                return found
            after = f"&cursor={page['next_cursor']}"

    def add_coder(self) -> None:
        """Its calls cost CALL_USD, and each reserves twice that."""
        prices = {"input": 0, "output": CALL_USD / OUTPUT_TOKENS * 1e6}
        self.api("providers/test/models", {"id": "scripted", "prices": prices})
        self.api("mcp-servers", {"name": "tools", "url": f"{self.model.url}/mcp"})
        model = {"name": "test/scripted", "max_tokens": 2 * OUTPUT_TOKENS}
        self.api(
            "agents", {"name": "coder", "model": model, "pattern": "code", "mcp_servers": [{"name": "tools"}]}
        )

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

    def test_the_invoice_example_outlasts_a_workspace_killed_in_a_command(self) -> None:
        def crash() -> None:
            for pid in stack.processes("Workspace"):
                os.kill(pid, signal.SIGKILL)

        invoices.play(self.api.oa, f"{self.team}-books", lambda: stack.processes("Workspace"), crash)

    def test_waits_outlast_the_death_of_the_functions(self) -> None:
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

    def test_a_burst_under_a_budget_and_a_limit_loses_nothing_to_throttles_and_conflicts(self) -> None:
        limit, affordable = 5, BURST // 2
        # Every tenth run has a script, so it invokes the sandbox and calls the model twice.
        scripts = {number: f"echo {number}" for number in range(0, BURST, 10)}
        inputs = [script(scripts[n]) if n in scripts else f"invoice {n}" for n in range(BURST)]
        self.add_coder()
        self.api(
            "triggers", {"name": "in", "agent": "coder", "input": "{{event.text}}", "webhook_secret": SECRET}
        )
        budget = (affordable - 0.5) * CALL_USD
        self.api("settings", {"max_live_runs": limit, "monthly_budget_usd": budget}, "PATCH")
        url = f"{self.api.server}/teams/{self.team}/triggers/in/webhook"

        def send(numbers: range) -> list[str]:
            def one(number: int) -> str:
                return str(patiently(send_webhook, url, f"d{number}", {"text": inputs[number]})["run"])

            with ThreadPoolExecutor(8) as pool:
                return list(pool.map(one, numbers))

        def is_at_rest() -> bool:
            time.sleep(1)
            return "running" not in self.statuses()

        def assert_usage_is_what_was_served() -> None:
            usage = patiently(self.api, "usage")
            self.assertAlmostEqual(usage["month_cost_usd"], self.model.calls * CALL_USD)
            self.assertEqual(usage["total"]["output_tokens"], self.model.calls * OUTPUT_TOKENS)

        rates = {"throttle": 0.03, "transaction_conflict": 0.1, "write_conflict": 0.1, "invoke_throttle": 0.3}
        began, self.model.seconds_a_call = time.monotonic(), 0.1
        with stack.faults(seed=1, **rates) as injected:
            # Held calls fill every place, so one run too many would show. Later starts race with ends.
            self.model.gate.clear()
            runs = send(range(3 * limit))
            eventually(lambda: self.model.calls >= limit)
            self.model.gate.set()
            runs += send(range(3 * limit, BURST))
            eventually(lambda: self.model.calls >= affordable and is_at_rest(), seconds=300)
            self.assertEqual(self.model.calls, affordable, "only the last call may pass the budget")
            self.assertEqual(self.model.most_at_once, limit)
            assert_usage_is_what_was_served()

            patiently(self.api, "settings", {"monthly_budget_usd": 10 * budget}, "PATCH")
            eventually(
                lambda: is_at_rest() and not self.statuses().keys() & {"queued", "waiting"}, seconds=300
            )
        self.assertEqual((len(set(runs)), self.statuses()), (BURST, {"succeeded": BURST}))
        self.assertCountEqual(self.model.inputs, inputs + [inputs[number] for number in scripts])
        self.assertCountEqual(self.model.echoed, scripts.values())
        assert_usage_is_what_was_served()
        self.assertCountEqual(+injected, rates)
        print(f"{BURST} in {time.monotonic() - began:.0f} s, with {dict(injected)}", end=" ", flush=True)

    def test_a_script_outlasts_throttled_invokes_and_makes_each_call_once(self) -> None:
        self.add_coder()
        with stack.faults(seed=1, invoke_throttle=0.6) as injected:
            run = self.finished(self.api("runs", {"agent": "coder", "input": script("a", "b", "c")}))
        self.assertIn("a b c", run["output"])
        self.assertEqual((self.model.echoed, self.model.calls), (["a", "b", "c"], 2))
        self.assertGreaterEqual(injected["invoke_throttle"], 3)

    def test_a_request_too_large_for_a_message_can_be_held_back_by_a_budget(self) -> None:
        def spilled() -> set[str]:
            versions = boto3.client("s3").list_object_versions(Bucket=bucket, Prefix="transit/models/")
            return {version["Key"] for version in versions.get("Versions", [])}

        bucket = stack.resource("Bucket")
        self.add_coder()
        self.api("settings", {"monthly_budget_usd": 1.5 * CALL_USD}, "PATCH")
        self.model.gate.clear()
        self.api("runs", {"agent": "coder", "input": "go"})
        eventually(lambda: self.model.calls)
        before = spilled()
        large = self.api("runs", {"agent": "coder", "input": os.urandom(120_000).hex()})
        eventually(lambda: len(spilled() - before) > 1, seconds=30)
        self.assertEqual(self.model.calls, 1)
        self.model.gate.set()
        self.assertEqual(self.finished(large)["output"], "done")

    def test_retention_leaves_nothing_of_a_run(self) -> None:
        if len(stack.call(f"{self.api.server}/teams", self.api.token)["items"]) > 50:
            self.skipTest("past 50 teams they take turns by the minute; use --stack")
        run = self.finished(self.start())["id"]
        stack.age(run)
        stack.invoke("Housekeeping", {})
        self.assertEqual([item["pk"] for item in stack.items_of(run)], [])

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
