"""Prism as the judge of requests, behind a relay that keeps its verdicts."""

import http.client
import re
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Verdict:
    request: str
    status: int
    detail: str

    def is_unreadable(self) -> bool:
        """Prism takes a form's list of objects only as JSON, even with `deepObject`. Stripe takes brackets."""
        return self.status == 415 and "Cannot deserialize JSON object array" in self.detail


def excerpt(document: Any, routes: list[tuple[str, str]]) -> Any:
    """Only these operations, each answering 200 to anyone, so that any other status is about the request."""
    paths: dict[str, Any] = {}
    for method, path in routes:
        item = document["paths"][path]
        kept = paths.setdefault(path, {"parameters": item.get("parameters", [])})
        kept[method] = item[method] | {"responses": {"200": {"description": "Accepted"}}, "security": []}
    # Prism takes minutes to load every schema of a large document.
    components: dict[str, Any] = {}
    unseen: list[Any] = [paths]
    while unseen:
        node = unseen.pop()
        if isinstance(node, list):
            unseen.extend(node)
        elif isinstance(node, dict):
            unseen.extend(node.values())
            if reference := re.match("#/components/([^/]+)/([^/]+)", str(node.get("$ref"))):
                kind, name = reference.groups()
                if name not in components.setdefault(kind, {}):
                    components[kind][name] = document["components"][kind][name]
                    unseen.append(components[kind][name])
    return {
        "openapi": document["openapi"],
        "info": document["info"],
        "paths": paths,
        "components": components,
    }


class Relay(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Relayed)
        self.prism_port = 0
        self.verdicts: list[Verdict] = []

    def ask(self, method: str, target: str, body: bytes, headers: dict[str, str]) -> Verdict:
        prism = http.client.HTTPConnection("127.0.0.1", self.prism_port, timeout=60)
        try:
            prism.request(method, target, body or None, headers)
            reply = prism.getresponse()
            return Verdict(f"{method} {target} {body!r}", reply.status, reply.read().decode())
        finally:
            prism.close()


class Relayed(BaseHTTPRequestHandler):
    server: Relay

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        verdict = self.server.ask(self.command, self.path, body, dict(self.headers))
        self.server.verdicts.append(verdict)
        self.send_response(verdict.status)
        self.send_header("content-length", "0")
        self.end_headers()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = relay

    def log_message(self, format: str, *args: object) -> None:
        pass
