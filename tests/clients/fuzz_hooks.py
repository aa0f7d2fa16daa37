"""Steers Schemathesis to things that exist, and keeps the server's own requests on the scripted peer."""

import os
import zlib
from typing import Any

import schemathesis

TEAM, PEER, RUN = (os.environ[f"FUZZ_{name}"] for name in ("TEAM", "PEER", "RUN"))
ADDRESSES = ("url", "base_url", "issuer")
DOCUMENT = {"openapi": "3.1.0", "servers": [{"url": PEER}], "paths": {"/orders": {"get": {}}}}


def confined(value: Any) -> Any:
    """Puts the peer in place of every URL that the server could connect to."""
    if not isinstance(value, dict):
        return value
    return {key: PEER if key in ADDRESSES and isinstance(v, str) else confined(v) for key, v in value.items()}


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    route, path = case.operation.path, case.path_parameters or {}
    if "team" in path:
        path["team"] = TEAM
    # A random name stops at a 404, so most requests go to the sample. None may end the caller's own token.
    goes_to_sample = case.method != "DELETE" and zlib.crc32(repr((path, case.body)).encode()) % 4 > 0
    if goes_to_sample or str(path.get("name")).lower() == "client":
        known = {"name": "sample", "id": RUN if "/runs/" in route else "sample"}
        path.update({key: name for key, name in known.items() if key in path})
    if not isinstance(case.body, dict):
        return
    body = case.body = confined(case.body)
    if isinstance(body.get("openapi"), str):
        body["openapi"] = DOCUMENT
    if goes_to_sample:
        same = ["agent", "name", "id"] if case.method == "PUT" else ["agent"]
        body.update({key: "sample" for key in same if key in body})
    if route.endswith(("/providers", "/providers/{name}")) and isinstance(body.get("kind"), str):
        # Every other kind has a vendor's address by default.
        body["kind"] = "openai-compatible"
        if isinstance(body.setdefault("settings", {}), dict):
            body["settings"]["baseUrl"] = PEER
