"""`oidc-provider` behind a proxy that records token requests, and a ledger that takes its tokens."""

import base64
import hashlib
import json
import secrets
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from browser import RETURN_URL, Browser
from check import HERE
from scripted import Scripted
from web import Handler, Server, post_form, send

HOUR = 3600
SECRET = secrets.token_hex(16)
ENTRY = {"type": "object", "properties": {"entry": {"type": "string"}}, "required": ["entry"]}


class Gate:
    """A place where requests can be held, so that oa is killed just there."""

    def __init__(self) -> None:
        self.reached, self.opened = threading.Event(), threading.Event()
        self.opened.set()

    def close(self) -> None:
        self.reached.clear()
        self.opened.clear()

    def holds(self) -> bool:
        """Returns once it is open, with whether it was closed."""
        if self.opened.is_set():
            return False
        self.reached.set()
        return self.opened.wait()


@dataclass(frozen=True)
class TokenRequest:
    grant: str
    status: int


class Issuer(Server):
    def __init__(self, team: Scripted, tools: Path) -> None:
        super().__init__(Proxy)
        self.requests: list[TokenRequest] = []
        self.token_seconds, self.tells_expiry, self.last_issued = HOUR, True, 0.0
        self.before_refresh, self.after_refresh = Gate(), Gate()
        public = {"token_endpoint_auth_method": "none", "redirect_uris": [RETURN_URL]}
        machine = {"client_secret": SECRET, "grant_types": ["client_credentials"], "response_types": []}
        clients = [
            {"client_id": "app", **public},
            {"client_id": "other-app", **public},
            {"client_id": "machine", **machine},
        ]
        module = tools / "oidc/node_modules/oidc-provider/lib/index.js"
        node = (tools / "node22/bin/node", HERE / "oidc_provider.mjs")
        self.provider = team.serve(*node, module, "{port}", self.url, json.dumps(clients))
        team.host(self)

    def statuses(self, grant: str) -> list[int]:
        return [request.status for request in self.requests if request.grant == grant]

    def outlast_tokens(self) -> None:
        """Returns when those issued so far have expired. Later ones last an hour."""
        time.sleep(max(0, self.last_issued + self.token_seconds + 1 - time.monotonic()))
        self.token_seconds = HOUR
        self.requests.clear()

    def sign_in(self, client: str, account: str, resource: str) -> Any:
        """As a team's own app does it. Gives the tokens."""
        verifier = secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        common = {"client_id": client, "redirect_uri": RETURN_URL, "resource": resource}
        query = {"response_type": "code", "scope": "openid ledger", "code_challenge_method": "S256"}
        url = f"{self.url}/auth?{urlencode({**common, **query, 'code_challenge': challenge})}"
        grant = {"grant_type": "authorization_code", "code": Browser(account).code_from(url)}
        return post_form(f"{self.url}/token", {**common, **grant, "code_verifier": verifier}).json()

    def introspect(self, token: str) -> Any:
        basic = {"authorization": f"Basic {base64.b64encode(f'machine:{SECRET}'.encode()).decode()}"}
        return post_form(f"{self.provider}/token/introspection", {"token": token}, basic).json()


class Proxy(Handler):
    server: Issuer

    def do_GET(self) -> None:
        issuer, body = self.server, self.body()
        grant = dict(parse_qsl(body.decode())).get("grant_type") if self.path == "/token" else None
        if grant == "refresh_token" and issuer.before_refresh.holds():
            return
        headers = {name: value for name, value in self.headers.items() if name.lower() != "accept-encoding"}
        headers["x-token-seconds"] = str(issuer.token_seconds)
        reply = send(self.command, issuer.provider + self.path, body, headers)
        content = reply.body
        if grant:
            issuer.requests.append(TokenRequest(grant, reply.status))
            issuer.last_issued = time.monotonic()
        if grant and not issuer.tells_expiry:
            content = json.dumps({k: v for k, v in json.loads(content).items() if k != "expires_in"}).encode()
        if grant == "refresh_token" and issuer.after_refresh.holds():
            return
        passed = ("content-type", "location", "set-cookie", "www-authenticate")
        self.reply_bytes(
            reply.status, [it for it in reply.headers.items() if it[0].lower() in passed], content
        )

    do_POST = do_GET


@dataclass(frozen=True)
class Entry:
    text: str
    # An account, or a client that acts for itself.
    by: str


class Ledger(Server):
    """One tool, `add`, which is not safe to repeat: over MCP at /mcp, and as an API at /api."""

    def __init__(self, team: Scripted, issuer: Issuer) -> None:
        super().__init__(LedgerHandler)
        self.issuer, self.before_reply = issuer, Gate()
        self.entries: list[Entry] = []
        self.refusals: list[str] = []
        team.host(self)

    def document(self) -> object:
        body = {"required": True, "content": {"application/json": {"schema": ENTRY}}}
        add = {"operationId": "add", "requestBody": body, "responses": {"200": {"description": "Added"}}}
        return {
            "openapi": "3.1.0",
            "info": {"title": "Ledger", "version": "1"},
            "servers": [{"url": f"{self.url}/api"}],
            "paths": {"/entries": {"post": add}},
        }

    def authors(self, text: str) -> list[str]:
        return [entry.by for entry in self.entries if entry.text == text]


class LedgerHandler(Handler):
    server: Ledger

    def do_GET(self) -> None:
        if self.path == "/.well-known/oauth-protected-resource/mcp":
            issuers = {"authorization_servers": [self.server.issuer.url], "scopes_supported": ["ledger"]}
            self.reply(200, {"resource": f"{self.server.url}/mcp", **issuers})
        else:
            self.reply(405 if self.path == "/mcp" else 404, None)

    def do_POST(self) -> None:
        message, account = json.loads(self.body() or "{}"), self.account()
        if not account:
            self.server.refusals.append(self.path)
            metadata = f'resource_metadata="{self.server.url}/.well-known/oauth-protected-resource/mcp", '
            challenge = f'Bearer {metadata if self.path == "/mcp" else ""}error="invalid_token"'
            self.reply(401, {"error": "invalid_token"}, {"www-authenticate": challenge})
        elif self.path != "/mcp":
            self.reply(200, self.add(message, account))
        elif "id" not in message:
            self.reply(202, None)
        else:
            self.reply(200, {"jsonrpc": "2.0", "id": message["id"], **self.answer(message, account)})

    def account(self) -> str | None:
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        claims = self.server.issuer.introspect(token) if token else {}
        is_ours = claims.get("aud") == f"{self.server.url}/{self.path.split('/')[1]}"
        if not (claims.get("active") and is_ours and "ledger" in claims.get("scope", "").split()):
            return None
        return str(claims.get("sub", claims["client_id"]))

    def answer(self, message: Any, account: str) -> dict[str, object]:
        match message["method"]:
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "ledger", "version": "1"}}
                return {"result": {"protocolVersion": "2025-11-25", **about}}
            case "tools/list":
                return {"result": {"tools": [{"name": "add", "inputSchema": ENTRY}]}}
            case "tools/call":
                text = self.add(message["params"]["arguments"], account)
                return {"result": {"content": [{"type": "text", "text": text}]}}
            case _:
                return {"error": {"code": -32601, "message": "Method not found"}}

    def add(self, arguments: Any, account: str) -> str:
        self.server.entries.append(Entry(arguments["entry"], account))
        self.server.before_reply.holds()
        return f"added {arguments['entry']}"
