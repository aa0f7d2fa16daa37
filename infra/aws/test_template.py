"""What template.yaml must say, once SAM has transformed it, about things that no emulator enforces."""

import json
import re
import tomllib
import unittest
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import architecture
import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).parents[2]
MANIFESTS = [tomllib.loads(path.read_text()) for path in ROOT.glob("functions/*/Cargo.toml")]
FUNCTIONS = sorted(binary["name"].title() for manifest in MANIFESTS for binary in manifest["bin"])
RESOURCE_KINDS = set(
    re.findall(r'"([A-Z]+)", \w+Request', (ROOT / "shared/domain/src/resource.rs").read_text())
)
WRITES = ("dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:BatchWriteItem")

Json = dict[str, Any]


def transformed() -> Json:
    template = yaml_parse((ROOT / "template.yaml").read_text())
    template["Globals"]["Function"]["CodeUri"] = "s3://bucket/code"
    session = boto3.Session(region_name="us-east-1", aws_access_key_id="test", aws_secret_access_key="test")
    return dict(Translator({}, Parser(), boto_session=session).translate(template, {})["Resources"])


RESOURCES = transformed()
PARAMETERS = yaml_parse((ROOT / "template.yaml").read_text())["Parameters"]


def of_type(kind: str) -> Json:
    return {name: each.get("Properties", {}) for name, each in RESOURCES.items() if each["Type"] == kind}


def properties(reference: Json) -> Json:
    return dict(RESOURCES[reference.get("Ref") or reference["Fn::GetAtt"][0]]["Properties"])


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def statements(role: Json) -> Iterator[Json]:
    """One that depends on a condition of the template names it under `If`."""
    for policy in role["Policies"]:
        for statement in policy["PolicyDocument"]["Statement"]:
            condition, statement, _ = statement.get("Fn::If", [None, statement, None])
            yield statement | {"If": condition}


def allowed(role: Json) -> Iterator[Json]:
    return (statement for statement in statements(role) if statement["Effect"] == "Allow")


def granting(function: str, action: str) -> list[Json]:
    role = properties(RESOURCES[function]["Properties"]["Role"])
    return [statement for statement in allowed(role) if action in listed(statement["Action"])]


def reaches(function: str, action: str, resource: Json) -> bool:
    return any(resource in listed(statement["Resource"]) for statement in granting(function, action))


def may_send(function: str, queue: str) -> bool:
    return reaches(function, "sqs:SendMessage", {"Fn::GetAtt": [queue, "Arn"]})


def kinds(function: str, *actions: str) -> set[str]:
    grants = [statement for action in actions for statement in granting(function, action)]
    conditions = [statement["Condition"]["ForAllValues:StringLike"] for statement in grants]
    return {key.removesuffix("#*") for condition in conditions for key in condition["dynamodb:LeadingKeys"]}


def by_purpose(action: str) -> dict[str, list[str]]:
    functions: dict[str, list[str]] = {}
    for function in FUNCTIONS:
        for statement in granting(function, action):
            for purpose in statement["Condition"]["StringEquals"]["kms:EncryptionContext:purpose"]:
                functions.setdefault(purpose, []).append(function)
    return functions


def having(variable: str) -> Json:
    functions = of_type("AWS::Lambda::Function").items()
    variables = {name: function["Environment"]["Variables"] for name, function in functions}
    return {name: each[variable] for name, each in variables.items() if variable in each}


def accepts(parameter: str, value: str) -> bool:
    return bool(re.fullmatch(PARAMETERS[parameter]["AllowedPattern"], value))


def source(folder: str) -> str:
    return "\n".join(path.read_text() for path in (ROOT / folder).rglob("*.rs"))


class Architecture(unittest.TestCase):
    def test_it_is_one_literal_and_the_build_never_falls_back_to_the_hosts(self) -> None:
        (only,) = {json.dumps(each["Architectures"]) for each in of_type("AWS::Lambda::Function").values()}
        self.assertIn(json.loads(only), (["x86_64"], ["arm64"]))
        build = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["metadata"]["lambda"]["build"]
        self.assertTrue(build["x86_64"])
        self.assertEqual(build.keys() & {"arm64", "target"}, set())

    def test_a_binary_for_another_machine_stops_the_check(self) -> None:
        def mismatches(wanted: str, **binaries: bytes) -> list[str]:
            template: Json = {"Globals": {"Function": {"Architectures": [wanted]}}, "Resources": {}}
            with TemporaryDirectory() as build:
                for name, binary in binaries.items():
                    function = {"Type": "AWS::Serverless::Function", "Properties": {"CodeUri": name}}
                    template["Resources"][name] = function
                    Path(build, name).mkdir()
                    Path(build, name, "bootstrap").write_bytes(binary)
                Path(build, "template.yaml").write_text(json.dumps(template))
                return architecture.mismatches(Path(build))

        elf = b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x03\x00"
        x86, arm = elf + b"\x3e\x00", elf + b"\xb7\x00"
        self.assertEqual(mismatches("x86_64", Api=x86) + mismatches("arm64", Api=arm), [])
        self.assertEqual(
            mismatches("x86_64", Api=x86, Worker=arm),
            ["Worker: the template says x86_64, and its bootstrap is arm64"],
        )
        self.assertEqual(len(mismatches("arm64", Api=x86, Worker=b"#!/bin/sh")), 2)


class Functions(unittest.TestCase):
    def test_each_function_has_a_role_of_its_own_and_may_recur(self) -> None:
        functions = of_type("AWS::Lambda::Function")
        self.assertEqual(sorted(functions), FUNCTIONS)
        for name, function in functions.items():
            self.assertEqual(function["Role"], {"Fn::GetAtt": [f"{name}Role", "Arn"]})
            self.assertEqual(function["RecursiveLoop"], "Allow")
            self.assertEqual("ReservedConcurrentExecutions" in function, name == "Stream")
            self.assertIn("RetentionInDays", properties(function["LoggingConfig"]["LogGroup"]))

    def test_a_queue_hides_a_message_for_just_longer_than_its_receivers_timeout(self) -> None:
        mappings = of_type("AWS::Lambda::EventSourceMapping").values()
        self.assertEqual(len(mappings), 6)
        for mapping in mappings:
            queue, function = properties(mapping["EventSourceArn"]), properties(mapping["FunctionName"])
            self.assertIn(queue["VisibilityTimeout"] - function["Timeout"], range(1, 61))
            self.assertEqual(mapping["FunctionResponseTypes"], ["ReportBatchItemFailures"])
            self.assertNotIn("MaximumBatchingWindowInSeconds", mapping)
            self.assertLessEqual(mapping["BatchSize"], 10, "one request renews a whole batch's lease")

    def test_no_queue_can_take_all_of_the_accounts_concurrency(self) -> None:
        total = 0
        for mapping in of_type("AWS::Lambda::EventSourceMapping").values():
            cap = mapping["ScalingConfig"]["MaximumConcurrency"]
            total += cap if isinstance(cap, int) else PARAMETERS[cap["Ref"]]["Default"]
        self.assertLessEqual(total, 500, "half of the usual 1,000 is for the API and for direct invokes")

    def test_tool_calls_and_other_steps_have_workers_of_their_own(self) -> None:
        caps = {
            each["EventSourceArn"]["Fn::GetAtt"][0]: each["ScalingConfig"]["MaximumConcurrency"]["Ref"]
            for each in of_type("AWS::Lambda::EventSourceMapping").values()
            if each["FunctionName"]["Ref"] == "Worker"
        }
        self.assertEqual(caps, {"StepsQueue": "MaxWorkers", "CallsQueue": "MaxToolWorkers"})

    def test_a_runs_dead_letters_reach_housekeeping(self) -> None:
        mappings = of_type("AWS::Lambda::EventSourceMapping").values()
        consumed = [
            each["EventSourceArn"] for each in mappings if each["FunctionName"]["Ref"] == "Housekeeping"
        ]
        for queue in ("StepsQueue", "CallsQueue", "ModelsQueue"):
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

    def test_whoever_sends_steps_may_send_those_that_call_tools(self) -> None:
        for function in FUNCTIONS:
            self.assertEqual(may_send(function, "CallsQueue"), may_send(function, "StepsQueue"), function)

    def test_whoever_sends_a_message_may_spill_a_large_one(self) -> None:
        for queue, folder in (("StepsQueue", "steps"), ("ModelsQueue", "models")):
            objects = {"Fn::Sub": f"${{Bucket.Arn}}/transit/{folder}/*"}
            for function in FUNCTIONS:
                self.assertEqual(
                    reaches(function, "s3:PutObject", objects), may_send(function, queue), function
                )

    def test_a_receiver_may_renew_and_delete_its_messages(self) -> None:
        for mapping in of_type("AWS::Lambda::EventSourceMapping").values():
            for action in ("sqs:ChangeMessageVisibility", "sqs:DeleteMessage"):
                self.assertTrue(reaches(mapping["FunctionName"]["Ref"], action, mapping["EventSourceArn"]))

    def test_only_those_who_delete_runs_write_in_batches(self) -> None:
        bulky = {"JOURNAL", "TREE", "SESSION", "FEED", "MEMORY"}
        for function in FUNCTIONS:
            expected = bulky if function in ("Api", "Housekeeping") else set()
            self.assertEqual(kinds(function, "dynamodb:BatchWriteItem"), expected, function)

    def test_the_provider_keeps_the_books_and_changes_no_run(self) -> None:
        self.assertLessEqual({"LIVE", "SPEND", "BUDGET"}, kinds("Provider", "dynamodb:GetItem"))
        written = kinds("Provider", *WRITES, "dynamodb:DeleteItem")
        self.assertEqual(written, {"ALERT", "FEED", "BUDGET", "USAGE", "SPEND"})
        self.assertEqual(kinds("Drain", *WRITES), {"GRAPH", "OUTBOX"})

    def test_bedrock_can_be_called_in_every_way_and_nothing_can_be_subscribed_to(self) -> None:
        (statement,) = granting("Provider", "bedrock:InvokeModelWithResponseStream")
        self.assertCountEqual(
            re.findall(r":([a-z-]+)/\*", json.dumps(statement["Resource"])),
            ["foundation-model", "inference-profile", "application-inference-profile", "provisioned-model"],
        )
        self.assertNotIn("aws-marketplace", json.dumps(RESOURCES))

    def test_what_runs_untrusted_code_can_only_write_its_own_log(self) -> None:
        for function in ("Sandbox", "Workspace"):
            role = RESOURCES[function]["Properties"]["Role"]["Fn::GetAtt"][0]
            (statement,) = allowed(RESOURCES[role]["Properties"])
            self.assertEqual(statement["Action"], ["logs:CreateLogStream", "logs:PutLogEvents"])
            self.assertEqual(statement["Resource"], {"Fn::GetAtt": ["SandboxLogs", "Arn"]})

    def test_each_secret_opens_only_where_it_is_used(self) -> None:
        expected = {"provider": ["Provider"], "tool": ["Api", "Worker"], "webhook": ["Api"]}
        expected |= {"notification": ["Trigger"], "user": ["Worker"]}
        self.assertEqual(by_purpose("kms:Decrypt"), expected)

    def test_only_the_api_seals_secrets_and_others_just_the_tokens_that_they_are_given(self) -> None:
        expected = {purpose: ["Api"] for purpose in by_purpose("kms:Decrypt")}
        expected |= {"tool": ["Api", "Worker"], "user": ["Api", "Stream", "Worker"]}
        self.assertEqual(by_purpose("kms:Encrypt"), expected)

    def test_the_function_that_calls_teams_urls_deletes_no_definition_or_blob(self) -> None:
        deleted = kinds("Trigger", "dynamodb:DeleteItem", "dynamodb:BatchWriteItem")
        self.assertEqual(deleted & (RESOURCE_KINDS | {"TOKEN"}), set())
        self.assertEqual(granting("Trigger", "s3:DeleteObject"), [])

    def test_only_the_api_writes_definitions_and_tokens(self) -> None:
        guarded = RESOURCE_KINDS | {"TOKEN", "VERSION"}
        for function in FUNCTIONS:
            written = kinds(function, *WRITES)
            self.assertEqual(written & guarded, guarded if function == "Api" else set(), function)

    def test_the_provider_reads_no_run_and_the_worker_no_token(self) -> None:
        for action in ("dynamodb:GetItem", "dynamodb:Query"):
            self.assertEqual(kinds("Provider", action) & {"JOURNAL", "RUN", "TOKEN"}, set())
            self.assertEqual(kinds("Worker", action) & {"TOKEN", "MEMBER", "TRIGGER"}, set())

    def test_the_roles_write_exactly_the_kinds_that_the_store_has(self) -> None:
        pattern = r'Partition::(?:of_team|global)\("([A-Z_]+)"'
        written = {kind for function in FUNCTIONS for kind in kinds(function, *WRITES)}
        self.assertEqual(written, RESOURCE_KINDS | set(re.findall(pattern, source("shared/store/src"))))


class EndUsers(unittest.TestCase):
    def test_each_kind_of_a_users_data_has_only_its_own_readers_and_writers(self) -> None:
        expected = {
            "USER": (["Api", "Stream", "Trigger"], ["Api", "Stream", "Trigger"]),
            "CREDENTIAL": (["Api", "Stream", "Worker"], ["Api", "Stream"]),
            "SIGNIN": (["Api", "Worker"], ["Api", "Worker"]),
            "MEMORY": (["Api", "Worker"], ["Api", "Housekeeping", "Worker"]),
            "AUDIT": (["Api"], ["Api"]),
            "ERASING": (["Api", "Stream", "Worker"], ["Api", "Housekeeping"]),
        }
        # Housekeeping reads every kind, to delete it.
        others = [function for function in FUNCTIONS if function != "Housekeeping"]
        for kind, (readers, writers) in expected.items():
            reads, writes = (
                ("dynamodb:GetItem", "dynamodb:Query"),
                ("dynamodb:PutItem", "dynamodb:UpdateItem"),
            )
            self.assertEqual([each for each in others if kind in kinds(each, *reads)], readers, kind)
            self.assertEqual([each for each in FUNCTIONS if kind in kinds(each, *writes)], writers, kind)

    def test_the_worker_can_make_a_write_depend_on_no_erasure(self) -> None:
        self.assertLessEqual({"USER", "ERASING"}, kinds("Worker", "dynamodb:ConditionCheckItem"))

    def test_whoever_can_end_a_run_can_drop_its_credentials(self) -> None:
        for function in ("Api", "Stream", "Worker", "Trigger"):
            self.assertIn("CREDENTIAL", kinds(function, "dynamodb:DeleteItem"), function)

    def test_callbacks_and_preflights_reach_the_api(self) -> None:
        route = RESOURCES["HttpRoute"]["Properties"]
        self.assertEqual((route["RouteKey"], route.get("AuthorizationType", "NONE")), ("$default", "NONE"))
        self.assertNotIn("CorsConfiguration", RESOURCES["HttpApi"]["Properties"])

    def test_the_api_and_the_worker_have_one_public_url_which_depends_on_no_function(self) -> None:
        url = {"Fn::If": ["HasPublicUrl", {"Ref": "PublicUrl"}, {"Fn::GetAtt": ["HttpApi", "ApiEndpoint"]}]}
        self.assertEqual(having("OA_PUBLIC_URL"), {"Api": url, "Stream": url, "Worker": url})
        self.assertEqual(RESOURCES["HttpApi"]["Properties"].keys(), {"Name", "ProtocolType"})
        for good in ("", "https://agents.example.com", "https://example.com:8443/oa/v1"):
            self.assertTrue(accepts("PublicUrl", good), good)
        for bad in ("example.com", "http://example.com", "https://example.com/", "https://example.com?a"):
            self.assertFalse(accepts("PublicUrl", bad), bad)

    def test_only_the_worker_calls_tool_functions_and_by_default_none(self) -> None:
        arns = {"Ref": "ToolFunctionArns"}
        self.assertEqual(PARAMETERS["ToolFunctionArns"]["Default"], "")
        callers = [
            (function, statement["If"])
            for function in FUNCTIONS
            for statement in granting(function, "lambda:InvokeFunction")
            if statement["Resource"] == arns
        ]
        self.assertEqual(callers, [("Worker", "HasToolFunctions")])
        self.assertEqual(having("OA_TOOL_FUNCTIONS")["Api"], {"Fn::Join": [",", arns]})

    def test_a_tool_function_is_named_with_its_account(self) -> None:
        prefix = "arn:aws:lambda:eu-west-1:123456789012:function:"
        for good in ("", f"{prefix}orders", f"{prefix}tool-*", f"{prefix}orders:live"):
            self.assertTrue(accepts("ToolFunctionArns", good), good)
        for bad in ("*", "orders", "arn:aws:lambda:*", "arn:aws:lambda:eu-west-1:*:function:orders", prefix):
            self.assertFalse(accepts("ToolFunctionArns", bad), bad)

    def test_no_wildcard_lets_the_worker_call_more_of_the_stack(self) -> None:
        role = RESOURCES["WorkerRole"]["Properties"]
        (denial,) = (statement for statement in statements(role) if statement["Effect"] == "Deny")
        self.assertEqual((denial["Action"], denial["If"]), (["lambda:InvokeFunction"], "HasToolFunctions"))
        prefix = "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:"
        expected: list[str] = []
        for name, function in of_type("AWS::Lambda::Function").items():
            arn = prefix + function["FunctionName"]["Fn::Sub"]
            expected += [f"{arn}:*"] if name in ("Provider", "Sandbox", "Workspace") else [arn, f"{arn}:*"]
        self.assertCountEqual([each["Fn::Sub"] for each in denial["Resource"]], expected)


class Streaming(unittest.TestCase):
    def test_every_path_streams_for_as_long_as_its_function_may_run(self) -> None:
        (method,) = of_type("AWS::ApiGateway::Method").values()
        integration, function = method["Integration"], RESOURCES["Stream"]["Properties"]
        self.assertEqual(
            (method["HttpMethod"], properties(method["ResourceId"])["PathPart"]), ("ANY", "{proxy+}")
        )
        self.assertEqual(integration["ResponseTransferMode"], "STREAM")
        self.assertRegex(
            integration["Uri"]["Fn::Sub"], r"/2021-11-15/.*Stream.Arn}/response-streaming-invocations$"
        )
        self.assertEqual(integration["TimeoutInMillis"], function["Timeout"] * 1000)
        self.assertEqual(function["VpcConfig"], RESOURCES["Api"]["Properties"]["VpcConfig"])

    def test_it_reserves_no_concurrency_unless_it_is_given_a_cap(self) -> None:
        cap = {"Fn::If": ["CapsStreams", {"Ref": "MaxStreams"}, {"Ref": "AWS::NoValue"}]}
        self.assertEqual(RESOURCES["Stream"]["Properties"]["ReservedConcurrentExecutions"], cap)
        self.assertEqual(PARAMETERS["MaxStreams"]["Default"], 0)

    def test_whoami_names_the_stage(self) -> None:
        (url,) = having("OA_STREAM_URL").values()
        self.assertEqual(
            url, yaml_parse((ROOT / "template.yaml").read_text())["Outputs"]["StreamUrl"]["Value"]
        )
        self.assertEqual(
            url["Fn::Sub"].rpartition("/")[2], RESOURCES["StreamStage"]["Properties"]["StageName"]
        )

    def test_polls_and_streams_each_have_a_throttle_of_their_own(self) -> None:
        routes = {route["RouteKey"] for route in of_type("AWS::ApiGatewayV2::Route").values()} - {"$default"}
        self.assertEqual(routes, {"GET /teams/{team}/runs/{id}", "GET /teams/{team}/runs/{id}/events"})
        self.assertEqual(RESOURCES["HttpStage"]["Properties"]["RouteSettings"].keys(), routes)
        (settings,) = RESOURCES["StreamStage"]["Properties"]["MethodSettings"]
        self.assertEqual(settings["ThrottlingRateLimit"], {"Ref": "StreamRateLimit"})


class Operations(unittest.TestCase):
    def test_data_outlives_the_stack_and_can_be_restored(self) -> None:
        for name in ("Table", "Bucket", "Key"):
            # A rollback that tried to delete a protected table would fail.
            policy = "Retain" if name == "Table" else "RetainExceptOnCreate"
            self.assertEqual(RESOURCES[name]["DeletionPolicy"], policy)
            self.assertEqual(RESOURCES[name]["UpdateReplacePolicy"], "Retain")
        self.assertTrue(RESOURCES["Table"]["Properties"]["DeletionProtectionEnabled"])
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

    def test_throttling_and_a_backlog_of_any_runs_queue_raise_an_alarm(self) -> None:
        alarms = of_type("AWS::CloudWatch::Alarm").values()
        self.assertIn("Throttles", [alarm["MetricName"] for alarm in alarms])
        ages = [alarm for alarm in alarms if alarm["MetricName"] == "ApproximateAgeOfOldestMessage"]
        watched = [alarm["Dimensions"][0]["Value"]["Fn::GetAtt"][0] for alarm in ages]
        self.assertCountEqual(watched, ["StepsQueue", "CallsQueue", "ModelsQueue"])

    def test_two_stacks_in_one_region_share_no_name(self) -> None:
        for resource, each in RESOURCES.items():
            for key in ("Name", "FunctionName", "DashboardName", "QueueName", "TableName", "RoleName"):
                self.assertNotIsInstance(each.get("Properties", {}).get(key), str, resource)

    def test_a_guided_deploy_can_take_every_default(self) -> None:
        for name, parameter in PARAMETERS.items():
            self.assertIn("Default", parameter, name)
            self.assertNotIn("NoEcho", parameter, "SAM asks for a hidden value until one is typed")

    def test_the_manual_lists_every_parameter_and_output(self) -> None:
        template, manual = yaml_parse((ROOT / "template.yaml").read_text()), ROOT / "docs/deploying.md"
        for name in [*template["Parameters"], *template["Outputs"]]:
            self.assertIn(f"`{name}`", manual.read_text())
        rows = re.findall(r"^\| `([A-Z]\w+)` \|", manual.read_text(), re.MULTILINE)
        self.assertLessEqual(set(rows), {*template["Parameters"], *template["Outputs"]})
