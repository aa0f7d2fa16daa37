"""OpenAI's Python client at the door. openai.mjs does the same with the one for Node."""

import json
import time
import unittest
from typing import Any, ClassVar

import openai
from check import expect
from desk import IMAGE, INSTRUCTIONS, PATIENCE, Desk, text_of

LOOKUP = {"name": "lookup", "parameters": {"type": "object", "properties": {"order": {"type": "string"}}}}


def user(content: object) -> dict[str, Any]:
    return {"role": "user", "content": content}


def calling(tool: str, **arguments: object) -> str:
    return json.dumps([[tool, arguments]])


class PythonClient(unittest.TestCase):
    desk: ClassVar[Desk]

    def setUp(self) -> None:
        self.model = self.desk.model
        self.client = self.enterContext(self.connect(self.desk.openai_url, retries=0))

    def connect(self, url: str, retries: int) -> Any:
        return openai.OpenAI(base_url=url, api_key=self.desk.token, max_retries=retries, timeout=PATIENCE)

    def chat(self, *messages: object, **options: object) -> Any:
        return self.client.chat.completions.create(model="desk", messages=messages, **options)

    def respond(self, given: object, **options: object) -> Any:
        return self.client.responses.create(model="desk", input=given, **options)

    def test_lists_agents(self) -> None:
        self.assertEqual([model.id for model in self.client.models.list()], ["desk"])
        with self.assertRaisesRegex(openai.NotFoundError, "no agent `nobody`"):
            self.client.models.retrieve("nobody")

    def test_chats_and_leaves_the_instructions_in_place(self) -> None:
        earlier = [user("one"), {"role": "assistant", "content": "two"}]
        reply = self.chat({"role": "system", "content": "Be brief."}, *earlier, user("three"))
        self.assertEqual((reply.choices[0].message.content, reply.usage.total_tokens), ("heard three", 15))
        ((system, note, *rest),) = self.model.saw("Be brief.")
        self.assertIn(INSTRUCTIONS, text_of(system))
        self.assertEqual((note["role"], text_of(note).endswith("Be brief.")), ("user", True))
        self.assertEqual([text_of(message) for message in rest], ["one", "two", "three"])

    def test_streams_a_chat_while_the_model_writes(self) -> None:
        with self.client.chat.completions.stream(model="desk", messages=[user("hold chat")]) as stream:
            first = next(event.delta for event in stream if event.type == "content.delta" and event.delta)
            self.assertEqual(first.strip(), "heard")
            self.model.release("hold chat")
            self.assertEqual(stream.get_final_completion().choices[0].message.content, "heard hold chat")

    def test_streams_a_response_while_the_model_writes(self) -> None:
        with self.client.responses.stream(model="desk", input="hold response") as stream:
            first = next(event.delta for event in stream if event.type == "response.output_text.delta")
            self.assertEqual(first.strip(), "heard")
            self.model.release("hold response")
            self.assertEqual(stream.get_final_response().output_text, "heard hold response")

    def test_answers_a_tool_in_a_chat(self) -> None:
        asked, tools = user(calling("lookup", order="A1")), [{"type": "function", "function": LOOKUP}]
        message = self.chat(asked, tools=tools).choices[0].message
        (call,) = message.tool_calls
        self.assertEqual(json.loads(call.function.arguments), {"order": "A1"})
        result = {"role": "tool", "tool_call_id": call.id, "content": "shipped"}
        self.assertEqual(
            self.chat(asked, message, result, tools=tools).choices[0].message.content, "got shipped"
        )
        self.assertEqual((len(self.model.saw("A1")), len(self.desk.runs_of("A1"))), (2, 1))

    def test_answers_a_tool_by_the_responses_id(self) -> None:
        tools = [{"type": "function", **LOOKUP}]
        first = self.respond(calling("lookup", order="B2"), tools=tools)
        result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "lost"}
        second = self.respond([result], tools=tools, previous_response_id=first.id)
        self.assertEqual((second.output_text, len(self.desk.runs_of("B2"))), ("got lost", 1))

    def test_answers_a_tool_by_sending_the_output_back(self) -> None:
        asked, tools = user(calling("lookup", order="C3")), [{"type": "function", **LOOKUP}]
        first = self.respond([asked], tools=tools)
        result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "late"}
        second = self.respond([asked, *first.output, result], tools=tools)
        self.assertEqual((second.output_text, len(self.desk.runs_of("C3"))), ("got late", 1))

    def test_answers_a_question_with_its_next_message(self) -> None:
        asked = user(calling("ask_user", question="Which colour?"))
        question = self.chat(asked).choices[0].message
        self.assertEqual(question.content, "Which colour?")
        self.assertEqual(self.chat(asked, question, user("blue")).choices[0].message.content, "got blue")

    def test_sends_an_image(self) -> None:
        image = {"type": "image_url", "image_url": {"url": IMAGE}}
        self.chat(user([{"type": "text", "text": "picture one"}, image]))
        parts = [{"type": "input_text", "text": "picture two"}, {"type": "input_image", "image_url": IMAGE}]
        self.respond([user(parts)])
        for words in ("picture one", "picture two"):
            self.assertIn(IMAGE, json.dumps(self.model.saw(words)))

    def test_continues_a_response(self) -> None:
        self.respond("and then", previous_response_id=self.respond("at first").id)
        ((_, *rest),) = self.model.saw("and then")
        self.assertEqual([text_of(message) for message in rest], ["at first", "heard at first", "and then"])

    def test_fetches_a_background_response_after_a_crash(self) -> None:
        response = self.respond("hold background", background=True)
        self.assertIn(response.status, ("queued", "in_progress"))
        self.desk.crash_while_holding("hold background")
        deadline = time.monotonic() + PATIENCE
        while response.status in ("queued", "in_progress") and time.monotonic() < deadline:
            time.sleep(0.05)
            response = self.client.responses.retrieve(response.id)
        self.assertEqual((response.status, response.output_text), ("completed", "heard hold background"))

    def test_a_retry_starts_no_second_run_and_a_repeat_does(self) -> None:
        with self.connect(self.desk.lossy_url, retries=1) as self.client:
            self.assertEqual(self.chat(user("lost chat")).choices[0].message.content, "heard lost chat")
            self.assertEqual(self.respond("lost response").output_text, "heard lost response")
            self.assertEqual(self.desk.lossy.lost, 2)
            for words in ("lost chat", "lost response"):
                self.assertEqual((len(self.model.saw(words)), len(self.desk.runs_of(words))), (1, 1))
            self.chat(user("lost chat"))
            self.assertEqual(len(self.model.saw("lost chat")), 2)

    def test_is_told_which_option_is_refused(self) -> None:
        with self.assertRaises(openai.BadRequestError) as caught:
            self.chat(user("twice over"), n=2)
        self.assertEqual((caught.exception.param, self.model.saw("twice over")), ("n", []))


def check(desk: Desk) -> None:
    PythonClient.desk = desk
    outcome = unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(PythonClient))
    expect("whether the Python client passed", outcome.wasSuccessful(), True)
