"""Scripted Chat Completions vendors that keep their own books, so that oa is never its own judge.

They run in the benchmark's process, where a part can read and steer them. Tags in a run's input say what
the model does: `<turns N>` calls `echo` in N turns, `<ask>` asks a question, and `<hold>` keeps the
reply back until the part releases it.
"""

import asyncio
import json
import re
import socket
import time
from collections import defaultdict, deque
from contextlib import suppress
from typing import Self

from aiohttp import web
from growth_peers import BYTES_OF_A_TOKEN, calling, random_text
from subjects import Json

PRICES = {"input": 3, "output": 30}
# Also the agents' `max_tokens`, so that a reservation has little slack to hide a fault in.
OUTPUT_TOKENS = 4000


def event(delta: Json, reason: str | None = None, **fields: object) -> bytes:
    choice = {"index": 0, "finish_reason": reason, "delta": delta}
    return f"data: {json.dumps({'id': 'reply', 'choices': [choice], **fields})}\n\n".encode()


def next_message(body: str) -> Json:
    turn, turns = body.count('"tool_call_id"'), re.search(r"<turns (\d+)>", body)
    if turns and turn < int(turns[1]):
        message = calling("peer__echo", {"text": random_text(16)})
    elif "<ask>" in body and not turn:
        message = calling("ask_user", {"question": "Go on?"})
    else:
        return {"content": "done"}
    message["tool_calls"][0]["index"] = 0
    return message


class Vendor:
    """It bills a request's input when it accepts it, and the output when it has written it."""

    def __init__(self, seconds: float = 0) -> None:
        self.seconds, self.released = seconds, asyncio.Event()
        # The times of all requests, refused ones too, by the `<run N>` of their input.
        self.attempts: defaultdict[int | None, list[float]] = defaultdict(list)
        self.accepted = self.open = self.most_open = self.held = 0
        self.dollars = self.dearest_call = 0.0

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.add_routes([web.post("/chat/completions", self.handle)])
        # A handler ends with its socket, so `open` and `held` count sockets.
        self.runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        await self.runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        await web.SockSite(self.runner, listener, backlog=4096).start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.runner.cleanup()

    def numbered_attempts(self) -> list[list[float]]:
        return [times for run, times in self.attempts.items() if run is not None]

    def refusal(self) -> web.Response | None:
        return None

    async def handle(self, request: web.Request) -> web.StreamResponse:
        began, body = time.monotonic(), await request.text()
        run = re.search(r"<run (\d+)>", body)
        self.attempts[int(run[1]) if run else None].append(began)
        if (refusal := self.refusal()) is not None:
            return refusal
        self.accepted += 1
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            return await self.reply(request, body)
        finally:
            self.open -= 1

    async def reply(self, request: web.Request, body: str) -> web.StreamResponse:
        tokens = len(body) // BYTES_OF_A_TOKEN
        reading, writing = tokens * PRICES["input"] / 1e6, OUTPUT_TOKENS * PRICES["output"] / 1e6
        self.dollars += reading
        if "<hold>" in body:
            await self.hold()
        await asyncio.sleep(self.seconds)
        self.dollars += writing
        self.dearest_call = max(self.dearest_call, reading + writing)
        message = next_message(body)
        usage = {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS}
        reply = event(message, "tool_calls" if "tool_calls" in message else "stop", usage=usage)
        return web.Response(body=reply + b"data: [DONE]\n\n", content_type="text/event-stream")

    async def hold(self) -> None:
        self.held += 1
        try:
            await self.released.wait()
        finally:
            self.held -= 1


def refuse(status: int, retry_after: int) -> web.Response:
    error = {"error": {"message": "Try again later."}}
    return web.json_response(error, status=status, headers={"retry-after": str(retry_after)})


class RateLimited(Vendor):
    def __init__(self, per_second: int) -> None:
        super().__init__()
        self.latest = deque([0.0] * per_second, maxlen=per_second)

    def refusal(self) -> web.Response | None:
        if time.monotonic() - self.latest[0] < 1:
            return refuse(429, retry_after=1)
        self.latest.append(time.monotonic())
        return None


class Failing(Vendor):
    down_until = 0.0

    def refusal(self) -> web.Response | None:
        return refuse(503, retry_after=0) if time.monotonic() < self.down_until else None


class Endless(Vendor):
    """It writes until its client hangs up."""

    written = 0

    async def reply(self, request: web.Request, body: str) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        piece = event({"content": random_text(16_000)})
        with suppress(ConnectionError):
            while True:
                await response.write(piece)
                self.written += len(piece)
                # A write that fits the socket's buffer lets nothing else run.
                await asyncio.sleep(0)
        return response
