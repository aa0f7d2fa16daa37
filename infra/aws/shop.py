"""A REST API with one operation, and its OAuth server, whose refresh tokens rotate. On one loopback port."""

import base64
import hashlib
import json
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

Json = dict[str, Any]

GET_ORDER = {
    "operationId": "getOrder",
    "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
    "responses": {"200": {"description": "The order"}},
}


@dataclass
class Call:
    order: str
    token: str
    customer: str | None
    key: str | None


class Shop(ThreadingHTTPServer):
    """`served` has the calls whose token was in `valid`. A refresh token that is used twice revokes all."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.served: list[Call] = []
        self.valid: dict[str, float] = {}
        self.authorizations: dict[str, dict[str, str]] = {}
        self.refresh_token: str | None = None
        self.refreshes, self.lifetime, self.seconds_a_refresh = 0, 3600, 0.0
        self.on_call: Callable[[int], object] = lambda port: None
        self.lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def document(self) -> Json:
        about = {"openapi": "3.0.3", "info": {"title": "Shop", "version": "1"}}
        return about | {"servers": [{"url": self.url}], "paths": {"/orders/{id}": {"get": GET_ORDER}}}

    def metadata(self) -> Json:
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }

    def grant(self, form: dict[str, str]) -> Json | None:
        with self.lock:
            if form["grant_type"] == "refresh_token":
                self.refreshes += 1
                if form["refresh_token"] != self.refresh_token:
                    self.valid, self.refresh_token = {}, None
                    return None
            else:
                asked = self.authorizations.pop(form["code"], {})
                digest = hashlib.sha256(form["code_verifier"].encode()).digest()
                proof = base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"]
                if (asked.get("code_challenge"), asked.get("redirect_uri")) != proof:
                    return None
            # As long as JWTs can be, and together more than KMS encrypts at once.
            access, self.refresh_token = secrets.token_hex(1200), secrets.token_hex(1200)
            self.valid[access] = time.time() + self.lifetime
            tokens = {"access_token": access, "refresh_token": self.refresh_token}
        time.sleep(self.seconds_a_refresh)
        return tokens | {"token_type": "Bearer", "expires_in": self.lifetime}


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/.well-known/oauth-authorization-server":
            self.reply(200, self.server.metadata())
        elif url.path == "/authorize":
            asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
            self.server.authorizations[code] = asked
            query = urlencode({"code": code, "state": asked["state"]})
            self.reply(302, {}, Location=f"{asked['redirect_uri']}?{query}")
        elif url.path.startswith("/orders/"):
            self.order(url.path.removeprefix("/orders/"))
        else:
            self.reply(404, {})

    def order(self, order: str) -> None:
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.valid.get(token, 0) < time.time():
            return self.reply(401, {}, **{"WWW-Authenticate": 'Bearer error="invalid_token"'})
        self.server.on_call(self.client_address[1])
        self.server.served.append(
            Call(order, token, self.headers["X-Customer"], self.headers["Idempotency-Key"])
        )
        self.reply(200, {"order": order, "status": "shipped"})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/register":
            self.reply(201, json.loads(body) | {"client_id": "registered"})
        elif tokens := self.server.grant(dict(parse_qsl(body))):
            self.reply(200, tokens)
        else:
            self.reply(400, {"error": "invalid_grant"})

    def reply(self, status: int, body: Json, **headers: str) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: Any) -> None:
        pass
