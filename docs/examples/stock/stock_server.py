"""A stockroom as an MCP server over standard input and output, with no dependency.

    python3 stock_server.py ORDERS_FILE

Each order is a line of that file, so that it outlasts the process and you can see what an agent did.
"""

import json
import sys
from pathlib import Path
from typing import Any

ORDERS = Path(sys.argv[1])
# How many more of each item the stockroom should hold.
MISSING = {"mugs": 40, "boxes": 450}
TOOLS = [
    {
        "name": "low_stock",
        "description": "Lists the items that are running out and not on order, with how many are missing.",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "reorder",
        "description": "Orders more of an item from its supplier.",
        "inputSchema": {
            "type": "object",
            "properties": {"item": {"enum": list(MISSING)}, "quantity": {"type": "integer", "minimum": 1}},
            "required": ["item", "quantity"],
        },
    },
]


def low_stock() -> str:
    ordered = ORDERS.read_text().split() if ORDERS.exists() else []
    return json.dumps([{"item": item, "missing": n} for item, n in MISSING.items() if item not in ordered])


def reorder(item: str, quantity: int) -> str:
    with ORDERS.open("a") as orders:
        print(quantity, item, file=orders)
    return f"Ordered {quantity} {item}."


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"serverInfo": {"name": "stock", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call" and params["name"] in ("low_stock", "reorder"):
        text = reorder(**params["arguments"]) if params["name"] == "reorder" else low_stock()
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "There is no such method or tool."}}


for line in sys.stdin:
    request = json.loads(line)
    # A message without an id is a notification, which takes no answer.
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
