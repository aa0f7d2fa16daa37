"""A team's MCP server, set up for the conformance suite to call."""

import json
import socket
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from check import TEAM
from scripted import MODEL, Scripted

# The suite's fixtures, as agents. The suite calls them with no arguments, which oa would refuse before any
# run, so the proxy gives them these.
FIXTURES: dict[str, dict[str, object]] = {
    "test_simple_text": {"input": "{}"},
    "test_error_handling": {"input": "Not a script"},
    # The suite gives these two about half a second.
    "test_logging_tool": {"input": "{}", "wait": 0},
    "test_streaming_elicitation": {"input": json.dumps({"ask_user": {"question": "Go on?"}}), "wait": 0},
}


def with_arguments(body: bytes) -> bytes:
    with suppress(ValueError, LookupError, TypeError):
        message = json.loads(body)
        message["params"]["arguments"] = FIXTURES[message["params"]["name"]]
        return json.dumps(message).encode()
    return body


def serve(team: Scripted) -> str:
    """Gives the URL of a proxy that adds the token, since the suite cannot send one."""
    for name in FIXTURES:
        team.api("agents", {"name": name, "model": MODEL, "ask_user": True})
    address = ("127.0.0.1", urlsplit(team.env["OA_SERVER"]).port)

    class Proxy(StreamRequestHandler):
        """Passes headers on byte for byte, because their case and spacing are under test."""

        def handle(self) -> None:
            head, length = b"", 0
            while (line := self.rfile.readline()).strip():
                name, _, value = line.lower().partition(b":")
                if name == b"content-length":
                    length = int(value)
                elif name != b"connection":
                    head += line
            if not head:
                return
            body = with_arguments(self.rfile.read(length))
            head += f"authorization: Bearer {team.env['OA_TOKEN']}\r\n".encode()
            head += f"content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode()
            with socket.create_connection(address) as upstream, suppress(ConnectionError):
                upstream.sendall(head + body)
                while piece := upstream.recv(65536):
                    self.wfile.write(piece)

    proxy = ThreadingTCPServer(("127.0.0.1", 0), Proxy)
    proxy.daemon_threads = True
    return f"{team.host(proxy)}/teams/{TEAM}/mcp"
