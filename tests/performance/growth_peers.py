"""The scripted models, MCP server and notification URL of growth.py's parts. peers.py serves them.

A model that is sent the wrong thing answers 400, which fails the run and so stops the part.
"""

import asyncio
import base64
import hashlib
import json
import random
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from aiohttp import web

Json = dict[str, Any]

IMAGE_BYTES = 4 << 20
CALLS_OF_A_TURN = 128
BYTES_OF_A_TOKEN, TOKENS_OF_AN_IMAGE, WINDOW = 4, 1000, 128_000
SCRIPT = """
let calls = 0;
while (calls < %d) {
  const text = Array.from({length: 6}, () => Math.random().toString(36).slice(2)).join("");
  if (await tools.peer__echo({text}) !== text) throw new Error("a wrong echo");
  calls++;
}
return `made ${calls} calls`;
"""

routes = web.RouteTableDef()
counts: Counter[str] = Counter()
notified: set[str] = set()
noise = random.Random()


def random_text(length: int, start: str = "") -> str:
    return (start + base64.b64encode(noise.randbytes(length)).decode())[:length]


def image(number: int, size: int = IMAGE_BYTES) -> bytes:
    """Random after the header of a PNG of 1000 by 1000, and the same each time for a number."""
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + (1000).to_bytes(4) * 2
    return header + random.Random(number).randbytes(size - len(header))


def refusal(message: str, code: str = "invalid_request") -> web.HTTPBadRequest:
    body = json.dumps({"error": {"message": message, "code": code}})
    return web.HTTPBadRequest(text=body, content_type="application/json")


class Request:
    """Read as a stream: of each image it keeps only the SHA-256 of the decoded bytes."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.images: list[str] = []
        self.size = 0
        self.messages: list[Json] = []

    async def read(self, request: web.Request) -> None:
        start, held, digest = b";base64,", b"", None
        async for chunk in request.content.iter_any():
            self.size += len(chunk)
            held += chunk
            while True:
                end = held.find(start if digest is None else b'"')
                if digest is None:
                    cut = end + len(start) if end >= 0 else max(0, len(held) - len(start))
                    self.text += held[:cut]
                    digest = hashlib.sha256() if end >= 0 else None
                else:
                    cut = end if end >= 0 else len(held) // 4 * 4
                    digest.update(base64.b64decode(held[:cut], validate=True))
                    if end >= 0:
                        self.images.append(digest.hexdigest())
                        digest = None
                held = held[cut:]
                if end < 0:
                    break
        self.text += held
        self.messages = json.loads(self.text)["messages"]

    def tokens(self) -> int:
        return len(self.text) // BYTES_OF_A_TOKEN + TOKENS_OF_AN_IMAGE * len(self.images)

    def said_by(self, role: str) -> list[str]:
        return [json.dumps(message["content"]) for message in self.messages if message["role"] == role]

    def numbers(self, tag: str) -> set[int]:
        return {int(number) for number in re.findall(rb"<%b (\d+)>" % tag.encode(), self.text)}


def calling(tool: str, *arguments: Json) -> Json:
    functions = [{"name": tool, "arguments": json.dumps(each)} for each in arguments]
    calls = [{"id": f"call_{noise.getrandbits(64):x}", "type": "function", "function": f} for f in functions]
    return {"content": None, "tool_calls": calls}


def talk(request: Request) -> Json:
    """Each message carries its number, and a summary the last that it covers. None may be missing."""
    if request.tokens() > WINDOW:
        raise refusal(f"This model's maximum context length is {WINDOW} tokens.", "context_length_exceeded")
    seen, covered = request.numbers("message"), max(request.numbers("covers"), default=-1)
    last = max(seen, default=covered)
    if missing := set(range(covered + 1, last)) - seen:
        raise refusal(f"messages {sorted(missing)} are neither here nor in a summary")
    if any(prompt.startswith('"Summarise') for prompt in request.said_by("system")):
        counts["summaries"] += 1
        return {"content": random_text(2048, f"<covers {last}>")}
    attached = re.findall(r"<image (\w+)>", request.said_by("user")[-1])
    if attached and attached[-1:] != request.images[-1:]:
        raise refusal("the message's image is not the request's last")
    return {"content": random_text(1024, f"<message {last + 1}>")}


def look(request: Request) -> Json:
    """Has as many pictures taken as the input asks for, and then says what it was sent."""
    taken, wanted = len(request.said_by("tool")), max(request.numbers("take"), default=0)
    if numbers := range(taken, wanted)[:CALLS_OF_A_TURN]:
        return calling("camera__take", *({"number": number} for number in numbers))
    return {"content": json.dumps({"images": request.images, "bytes": request.size})}


def wait(request: Request) -> Json:
    if request.said_by("tool"):
        return {"content": "done"}
    if seconds := request.numbers("sleep"):
        return calling("sleep", {"seconds": max(seconds)})
    return calling("ask_user", {"question": random_text(200)})


def code(request: Request) -> Json:
    calls = max(request.numbers("calls"))
    if not (results := request.said_by("tool")):
        return calling("run_code", {"code": SCRIPT % calls})
    if f"made {calls} calls" not in results[0]:
        raise refusal(f"the script gave {results[0]}")
    return {"content": "done"}


MODELS: dict[str, Callable[[Request], Json]] = {model.__name__: model for model in (talk, look, wait, code)}


@routes.post("/models/{model}/chat/completions")
async def complete(incoming: web.Request) -> web.Response:
    request = Request()
    if (incoming.content_length or 0) > IMAGE_BYTES and incoming.match_info["model"] == "look":
        # A vendor that is slow to read makes the large requests of several runs overlap.
        await asyncio.sleep(2)
    await request.read(incoming)
    message = {"role": "assistant", **MODELS[incoming.match_info["model"]](request)}
    sent, written = request.tokens(), len(json.dumps(message)) // BYTES_OF_A_TOKEN
    usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    reason = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "finish_reason": reason, "message": message}
    return web.json_response({"id": "reply", "model": "scripted", "usage": usage, "choices": [choice]})


@routes.post("/camera")
async def camera(request: web.Request) -> web.Response:
    call = await request.json()
    if "id" not in call:
        return web.Response(status=202)
    answer: Json
    match call["method"]:
        case "tools/call":
            counts["pictures"] += 1
            data = base64.b64encode(image(call["params"]["arguments"]["number"])).decode()
            answer = {"result": {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}}
        case "tools/list":
            schema = {"type": "object", "properties": {"number": {"type": "integer"}}}
            answer = {"result": {"tools": [{"name": "take", "inputSchema": schema}]}}
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "camera", "version": "1"}}
            answer = {"result": {"protocolVersion": "2025-11-25", **about}}
        case _:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
    return web.json_response({"jsonrpc": "2.0", "id": call["id"], **answer})


@routes.post("/notices")
async def notice(request: web.Request) -> web.Response:
    wait = (await request.json())["data"]["wait"]
    counts["repeats" if wait in notified else "notices"] += 1
    notified.add(wait)
    return web.Response(status=204)
