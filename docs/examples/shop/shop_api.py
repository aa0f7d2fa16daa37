"""A shop's own API, which knows nothing of oa. `python3 shop_api.py` serves it on 127.0.0.1:8788."""

import json
import re
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PORT = 8788
DOCUMENT = Path(__file__).parent / "team/apis/shop.openapi.json"
# A real shop gives these out as customers sign in.
SESSIONS = {"session-1": "customer-1", "session-2": "customer-2"}


@dataclass
class Order:
    id: int
    customer: str
    item: str
    total: float
    refunded: float = 0


@dataclass(frozen=True)
class Refund:
    customer: str
    order: int
    amount: float
    to: str


class Shop(HTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Routes)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.orders = [
            Order(1041, "customer-1", "teapot", 24),
            Order(1042, "customer-1", "armchair", 180),
            Order(1043, "customer-2", "lamp", 60),
        ]
        self.refunds: list[Refund] = []


class Routes(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        if self.path == "/openapi.json":
            self.reply(200, json.loads(DOCUMENT.read_text()))
        elif not self.customer():
            self.reply(401, {"error": "Sign in first."})
        elif self.path == "/orders":
            self.reply(200, {"orders": [asdict(order) for order in self.own_orders()]})
        else:
            self.reply(404, {"error": "There is no such page."})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        route = re.fullmatch(r"/orders/(\d+)/refunds", self.path)
        order = next((order for order in self.own_orders() if route and order.id == int(route[1])), None)
        if not self.customer():
            self.reply(401, {"error": "Sign in first."})
        elif not order:
            self.reply(404, {"error": "You have no such order."})
        elif order.refunded or not 0 < body["amount"] <= order.total:
            self.reply(409, {"error": "That cannot be refunded."})
        else:
            order.refunded = body["amount"]
            self.server.refunds.append(Refund(order.customer, order.id, body["amount"], body["to"]))
            self.reply(200, asdict(order))

    def customer(self) -> str | None:
        return SESSIONS.get(self.headers.get("authorization", "").removeprefix("Bearer "))

    def own_orders(self) -> list[Order]:
        return [order for order in self.server.orders if order.customer == self.customer()]

    def reply(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        print(f"    (shop, for {self.customer() or 'anyone'}: {self.command} {self.path})", flush=True)


if __name__ == "__main__":
    Shop(PORT).serve_forever()
