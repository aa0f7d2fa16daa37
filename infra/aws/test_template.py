"""What template.yaml must say, once SAM has transformed it, about things that no emulator enforces."""

import json
import re
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).parents[2]
FUNCTIONS = sorted(path.name.title() for path in (ROOT / "functions").iterdir())
RESOURCE_KINDS = set(
    re.findall(r'"([A-Z]+)", \w+Request', (ROOT / "shared/domain/src/resource.rs").read_text())
)

Json = dict[str, Any]


def transformed() -> Json:
    template = yaml_parse((ROOT / "template.yaml").read_text())
    template["Globals"]["Function"]["CodeUri"] = "s3://bucket/code"
    session = boto3.Session(region_name="us-east-1", aws_access_key_id="test", aws_secret_access_key="test")
    return dict(Translator({}, Parser(), boto_session=session).translate(template, {})["Resources"])


RESOURCES = transformed()


def of_type(kind: str) -> Json:
    return {name: each.get("Properties", {}) for name, each in RESOURCES.items() if each["Type"] == kind}


def properties(reference: Json) -> Json:
    return dict(RESOURCES[reference.get("Ref") or reference["Fn::GetAtt"][0]]["Properties"])


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def allowed(role: Json) -> Iterator[Json]:
    for policy in role["Policies"]:
        for statement in policy["PolicyDocument"]["Statement"]:
            yield statement["Fn::If"][1] if "Fn::If" in statement else statement


def granting(function: str, action: str) -> list[Json]:
    role = properties(RESOURCES[function]["Properties"]["Role"])
    return [statement for statement in allowed(role) if action in listed(statement["Action"])]


def kinds(function: str, action: str) -> set[str]:
    conditions = [each["Condition"]["ForAllValues:StringLike"] for each in granting(function, action)]
    return {key.removesuffix("#*") for condition in conditions for key in condition["dynamodb:LeadingKeys"]}


def source(folder: str) -> str:
    return "\n".join(path.read_text() for path in (ROOT / folder).rglob("*.rs"))


class Functions(unittest.TestCase):
    def test_each_function_has_a_role_of_its_own_and_may_recur(self) -> None:
        functions = of_type("AWS::Lambda::Function")
        self.assertEqual(sorted(functions), FUNCTIONS)
        for name, function in functions.items():
            self.assertEqual(function["Role"], {"Fn::GetAtt": [f"{name}Role", "Arn"]})
            self.assertEqual(function["RecursiveLoop"], "Allow")
            self.assertNotIn("ReservedConcurrentExecutions", function)
            self.assertIn("RetentionInDays", properties(function["LoggingConfig"]["LogGroup"]))

    def test_a_queue_hides_a_message_for_six_times_its_receivers_timeout(self) -> None:
        mappings = of_type("AWS::Lambda::EventSourceMapping").values()
        self.assertEqual(len(mappings), 5)
        for mapping in mappings:
            queue, function = properties(mapping["EventSourceArn"]), properties(mapping["FunctionName"])
            self.assertGreaterEqual(queue["VisibilityTimeout"], 6 * function["Timeout"])
            self.assertEqual(mapping["FunctionResponseTypes"], ["ReportBatchItemFailures"])
            self.assertNotIn("MaximumBatchingWindowInSeconds", mapping)
            self.assertLessEqual(mapping["BatchSize"], 10, "one request renews a whole batch's lease")

    def test_a_runs_dead_letters_reach_housekeeping(self) -> None:
        mappings = of_type("AWS::Lambda::EventSourceMapping").values()
        consumed = [
            each["EventSourceArn"] for each in mappings if each["FunctionName"]["Ref"] == "Housekeeping"
        ]
        for queue in ("StepsQueue", "ModelsQueue"):
            redrive = RESOURCES[queue]["Properties"]["RedrivePolicy"]
            self.assertGreaterEqual(redrive["maxReceiveCount"], 5)
            self.assertIn(redrive["deadLetterTargetArn"], consumed)

    def test_a_function_outlasts_the_longest_call_that_it_makes(self) -> None:
        limits = (ROOT / "shared/domain/src/limits.rs").read_text()
        minutes = dict(re.findall(r"(\w+)_CALL: Duration = Duration::from_secs\((\d+) \* 60\)", limits))
        for function, call in (("Provider", "MODEL"), ("Worker", "TOOL"), ("Sandbox", "TOOL")):
            self.assertGreater(RESOURCES[function]["Properties"]["Timeout"], int(minutes[call]) * 60)


class Roles(unittest.TestCase):
    def test_no_role_has_a_wildcard_action_or_every_resource(self) -> None:
        for name, role in of_type("AWS::IAM::Role").items():
            self.assertNotIn("arn:aws:iam::aws:policy", json.dumps(role), name)
            for statement in allowed(role):
                self.assertNotIn("*", "".join(listed(statement["Action"])), name)
                self.assertNotIn("*", listed(statement["Resource"]), name)

    def test_the_sandbox_can_only_write_its_own_log(self) -> None:
        (statement,) = allowed(RESOURCES["SandboxRole"]["Properties"])
        self.assertEqual(statement["Action"], ["logs:CreateLogStream", "logs:PutLogEvents"])
        self.assertEqual(statement["Resource"], {"Fn::GetAtt": ["SandboxLogs", "Arn"]})

    def test_each_secret_opens_only_where_it_is_used(self) -> None:
        openers: dict[str, list[str]] = {}
        for function in FUNCTIONS:
            for statement in granting(function, "kms:Decrypt"):
                for purpose in statement["Condition"]["StringEquals"]["kms:EncryptionContext:purpose"]:
                    openers.setdefault(purpose, []).append(function)
        expected = {"provider": ["Provider"], "tool": ["Api", "Worker"], "webhook": ["Api"]}
        self.assertEqual(openers, expected | {"notification": ["Trigger"]})

    def test_the_function_that_calls_teams_urls_deletes_no_definition_or_blob(self) -> None:
        self.assertEqual(kinds("Trigger", "dynamodb:DeleteItem") & (RESOURCE_KINDS | {"TOKEN"}), set())
        self.assertEqual(granting("Trigger", "s3:DeleteObject"), [])

    def test_only_the_api_writes_definitions_and_tokens(self) -> None:
        guarded = RESOURCE_KINDS | {"TOKEN", "VERSION"}
        for function in FUNCTIONS:
            written = kinds(function, "dynamodb:PutItem") | kinds(function, "dynamodb:UpdateItem")
            self.assertEqual(written & guarded, guarded if function == "Api" else set(), function)

    def test_the_provider_reads_no_run_and_the_worker_no_token(self) -> None:
        for action in ("dynamodb:GetItem", "dynamodb:Query"):
            self.assertEqual(kinds("Provider", action) & {"JOURNAL", "RUN", "TOKEN"}, set())
            self.assertEqual(kinds("Worker", action) & {"TOKEN", "MEMBER", "TRIGGER"}, set())

    def test_the_roles_write_exactly_the_kinds_that_the_store_has(self) -> None:
        pattern = r'Partition::(?:of_team|global)\("([A-Z_]+)"'
        actions = ("dynamodb:PutItem", "dynamodb:UpdateItem")
        written = {kind for function in FUNCTIONS for action in actions for kind in kinds(function, action)}
        self.assertEqual(written, RESOURCE_KINDS | set(re.findall(pattern, source("shared/store/src"))))


class Operations(unittest.TestCase):
    def test_data_outlives_the_stack_and_can_be_restored(self) -> None:
        for name in ("Table", "Bucket", "Key"):
            self.assertEqual(RESOURCES[name]["DeletionPolicy"], "RetainExceptOnCreate")
            self.assertEqual(RESOURCES[name]["UpdateReplacePolicy"], "Retain")
        recovery = RESOURCES["Table"]["Properties"]["PointInTimeRecoverySpecification"]
        self.assertTrue(recovery["PointInTimeRecoveryEnabled"])

    def test_a_spilled_message_outlasts_every_queue(self) -> None:
        rules = RESOURCES["Bucket"]["Properties"]["LifecycleConfiguration"]["Rules"]
        (days,) = (rule["ExpirationInDays"] for rule in rules if rule["Prefix"] == "transit/")
        for queue in of_type("AWS::SQS::Queue").values():
            self.assertGreater(days * 86400, queue.get("MessageRetentionPeriod", 4 * 86400))

    def test_every_metric_is_charted_and_every_alarm_is_explained(self) -> None:
        declared = re.search(r"pub enum Metric \{(.*?)\}", source("shared/aws/src"), re.DOTALL)
        assert declared
        metrics = set(re.findall(r"\w+", declared[1]))
        widgets = json.loads(RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])["widgets"]
        charted = {row[1] for widget in widgets for row in widget["properties"]["metrics"] if row[0] == "oa"}
        self.assertEqual(charted, metrics)
        manual = (ROOT / "docs/operating.md").read_text()
        for name, alarm in of_type("AWS::CloudWatch::Alarm").items():
            self.assertIn(f"`{name}`", manual)
            if alarm["Namespace"] == "oa":
                self.assertIn(alarm["MetricName"], metrics)

    def test_two_stacks_in_one_region_share_no_name(self) -> None:
        for resource, each in RESOURCES.items():
            for key in ("Name", "FunctionName", "DashboardName", "QueueName", "TableName", "RoleName"):
                self.assertNotIsInstance(each.get("Properties", {}).get(key), str, resource)

    def test_a_guided_deploy_can_take_every_default(self) -> None:
        for name, parameter in yaml_parse((ROOT / "template.yaml").read_text())["Parameters"].items():
            self.assertIn("Default", parameter, name)
            self.assertNotIn("NoEcho", parameter, "SAM asks for a hidden value until one is typed")

    def test_the_manual_lists_every_parameter_and_output(self) -> None:
        template, manual = yaml_parse((ROOT / "template.yaml").read_text()), ROOT / "docs/deploying.md"
        for name in [*template["Parameters"], *template["Outputs"]]:
            self.assertIn(f"`{name}`", manual.read_text())
