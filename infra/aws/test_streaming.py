"""The streaming function's binary, under its own role, against a fake of Lambda's runtime interface.

The emulator passes a reply on only when it is whole, so it cannot show that a piece leaves before the next.
Run as a script, with the settings that `check --keep` prints, this counts a follower's reads.
"""

import base64
import hashlib
import json
import time
import unittest
from typing import Any
from urllib.parse import urlsplit

import boto3
import stack
from measure import requests_during
from peer import Handler, Json, Peer, task
from runtime import DELIMITER, Invocation, instance, proxy_event
from stack import eventually

CHAT, RESPONSES = "openai/v1/chat/completions", "openai/v1/responses"
# A PNG of one pixel.
IMAGE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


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
