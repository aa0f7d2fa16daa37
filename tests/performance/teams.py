"""A team with one agent on a vendor of vendors.py, as its members and its webhooks' senders use it."""

import asyncio
import base64
import hmac
import json
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from bench import PATIENCE_SECONDS, expect
from subjects import Json, Oa
from vendors import OUTPUT_TOKENS, PRICES, Vendor

KEY = os.urandom(32)


def signed(body: bytes) -> dict[str, str]:
    """The headers of a Standard Webhook."""
    delivery, now = os.urandom(8).hex(), str(int(time.time()))
    signature = base64.b64encode(hmac.digest(KEY, f"{delivery}.{now}.".encode() + body, "sha256")).decode()
    return {"webhook-id": delivery, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}


class Team:
    def __init__(self, oa: Oa, name: str = "team") -> None:
        self.oa, self.name, self.path = oa, name, f"/teams/{name}"
        self.webhook_path = f"{self.path}/triggers/hook/webhook"

    async def call(self, method: str, path: str, body: Json | None = None) -> Json:
        return await self.oa.call(method, f"{self.path}/{path}", body)

    async def define(self, vendor: Vendor, plugin: str | None = None, **fields: object) -> None:
        """`plugin` is the source of a kind that stands between the agent and the vendor."""
        await self.oa.call("POST", "/teams", {"name": self.name})
        provider: Json = {"name": "peer", "kind": "openai-compatible", "settings": {"baseUrl": vendor.url}}
        if plugin:
            await self.call("POST", "plugins", {"source": plugin})
            provider |= {"kind": "relay", "timeouts": {"complete": 300, "fetch": 300}}
        await self.call("POST", "providers", provider)
        await self.call("POST", "providers/peer/models", {"id": "model", "prices": PRICES})
        await self.call("POST", "mcp-servers", {"name": "peer", "url": f"{self.oa.peers}/mcp"})
        agent = {
            "name": "agent",
            "model": {"name": "peer/model", "max_tokens": OUTPUT_TOKENS},
            "max_steps": 1000,
            "token_budget": 100_000_000,
            "mcp_servers": [{"name": "peer"}],
        }
        await self.call("POST", "agents", agent | fields)
        secret = "whsec_" + base64.b64encode(KEY).decode()
        trigger = {"name": "hook", "agent": "agent", "input": "{{event.text}}", "webhook_secret": secret}
        await self.call("POST", "triggers", trigger)

    async def limit(self, **settings: float) -> None:
        await self.call("PATCH", "settings", settings)

    async def start(self, text: str, **fields: object) -> str:
        return str((await self.call("POST", "runs", {"agent": "agent", "input": text, **fields}))["id"])

    async def start_many(self, count: int, text: str = "", **fields: object) -> list[str]:
        return await asyncio.gather(*(self.start(f"<run {n}>{text}", **fields) for n in range(count)))

    async def webhook(self, text: str) -> str:
        body = json.dumps({"text": text}).encode()
        headers = {"content-type": "application/json", **signed(body)}
        async with self.oa.http.post(self.webhook_path, data=body, headers=headers) as reply:
            expect(f"the status of a webhook ({await reply.text()})", reply.status, 202)
            return str((await reply.json())["run"])

    async def webhooks(self, count: int) -> list[str]:
        return await asyncio.gather(*(self.webhook(f"<run {n}>") for n in range(count)))

    async def cancel(self, run: str) -> None:
        await self.call("POST", f"runs/{run}/cancel", {})

    async def ended(self, run: str) -> Json:
        """It answers the run's questions."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (found := await self.call("GET", f"runs/{run}?wait=25"))["finished_at"]:
                if found["status"] == "waiting":
                    await self.answer_questions()
        return found

    async def answer_questions(self) -> None:
        waits = await self.all("waits", kind="question")
        await asyncio.gather(*(self.call("POST", f"waits/{w['id']}", {"answer": "Yes."}) for w in waits))
        await asyncio.sleep(0.1)

    async def succeed(self, *runs: str) -> None:
        """One at a time, so that following them adds no load."""
        ends = [await self.ended(run) for run in runs]
        if failed := [run for run in ends if run["output"] != "done"]:
            raise RuntimeError(f"{len(failed):,} of {len(runs):,} runs did not succeed: {failed[0]['error']}")

    async def run(self, text: str = "Go.") -> None:
        await self.succeed(await self.start(text))

    async def all(self, path: str, **query: str) -> list[Json]:
        items: list[Json] = []
        while True:
            page = await self.call("GET", f"{path}?{urlencode({'limit': 100, **query})}")
            items += page["items"]
            if not page["next_cursor"]:
                return items
            query["cursor"] = page["next_cursor"]

    async def recorded_dollars(self) -> float:
        return float((await self.call("GET", "usage"))["month_cost_usd"])


@asynccontextmanager
async def team_on(oa: Oa, vendor: Vendor, plugin: str | None = None, **fields: object) -> AsyncIterator[Team]:
    """Starts and stops both the vendor and oa."""
    async with vendor, oa:
        team = Team(oa)
        await team.define(vendor, plugin, **fields)
        yield team
