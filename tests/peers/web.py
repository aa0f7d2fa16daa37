"""HTTP for the checks, which stay on loopback: a client that follows no redirect, and a server."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass(frozen=True)
class Reply:
    request: str
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        """Ends the check unless the request succeeded."""
        if self.status >= 300:
            sys.exit(f"FAILED: {self.request} gave {self.status}: {self.body.decode()}")
        return json.loads(self.body or "null")


def send(method: str, url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> Reply:
    address = urlsplit(url)
    if address.hostname not in ("127.0.0.1", "localhost"):
        sys.exit(f"FAILED: {url} is not on loopback")
    with closing(HTTPConnection(address.netloc, timeout=60)) as connection:
        connection.request(method, address._replace(scheme="", netloc="").geturl(), body, dict(headers or {}))
        reply = connection.getresponse()
        return Reply(f"{method} {url}", reply.status, reply.headers, reply.read())


def post_form(url: str, fields: Mapping[str, str], headers: Mapping[str, str] | None = None) -> Reply:
    form = {"content-type": "application/x-www-form-urlencoded"}
    return send("POST", url, urlencode(fields).encode(), {**form, **(headers or {})})


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


class Handler(BaseHTTPRequestHandler):
    def body(self) -> bytes:
        return self.rfile.read(int(self.headers["content-length"] or 0))

    def reply(self, status: int, value: object, headers: Mapping[str, str] | None = None) -> None:
        fields = [("content-type", "application/json"), *(headers or {}).items()]
        self.reply_bytes(status, fields, b"" if value is None else json.dumps(value).encode())

    def reply_bytes(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        # A check may have killed the client.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in [*headers, ("content-length", str(len(body)))]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler: type[Handler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
