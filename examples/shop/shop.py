"""The shop's two services, over one SQLite file. They know nothing of Relaine."""

import json
import re
import socket
import sqlite3
import time
from contextlib import closing
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).absolute().parent
SECRET = "demo-shop-secret"
ORDER = """
    select orders.*, name, email,
        (select coalesce(sum(cents), 0) from refunds where order_id = orders.id) as refunded
    from orders join customers on customers.id = customer where orders.id = ?
"""

Reply = tuple[int, dict[str, object]]


def connect() -> closing[sqlite3.Connection]:
    database = sqlite3.connect(HERE / "shop.db")
    database.row_factory = sqlite3.Row
    return closing(database)


def stock() -> None:
    with connect() as database:
        if not database.execute("select 1 from sqlite_master where name = 'orders'").fetchone():
            database.executescript((HERE / "shop.sql").read_text())


def dollars(cents: int) -> str:
    return f"{cents / 100:.2f} USD"


def describe(order: sqlite3.Row) -> Reply:
    customer = {"id": order["customer"], "name": order["name"], "email": order["email"]}
    sums = {"paid": dollars(order["cents"]), "refunded": dollars(order["refunded"])}
    return 200, {"id": order["id"], "customer": customer, "item": order["item"], **sums}


def refund(database: sqlite3.Connection, order: sqlite3.Row, body: bytes) -> Reply:
    try:
        cents = json.loads(body, parse_float=Decimal, parse_int=Decimal)["amount"].scaleb(2)
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError):
        return 400, {"error": 'Send {"amount": NUMBER}.'}
    left = order["cents"] - order["refunded"]
    if cents > left:
        return 422, {"error": f"Only {dollars(left)} of this order is left to refund."}
    if cents <= 0 or cents != int(cents):
        return 422, {"error": "The amount must be a whole number of cents, above zero."}
    made = database.execute("insert into refunds (order_id, cents) values (?, ?)", (order["id"], int(cents)))
    return 201, {"id": f"R-{made.lastrowid}", "left": dollars(left - int(cents))}


class Api(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(*self.work(r"/orders/([^/]+)"))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.answer(*self.work(r"/orders/([^/]+)/refunds", body))

    def work(self, route: str, body: bytes | None = None) -> Reply:
        if self.headers.get("Authorization") != f"Bearer {SECRET}":
            return 401, {"error": "Unknown caller."}
        path = re.fullmatch(route, self.path)
        with connect() as database, database:
            # So that two refunds at once cannot both take what is left.
            database.execute("begin immediate")
            order = path and database.execute(ORDER, (path[1],)).fetchone()
            if not order:
                return 404, {"error": "There is no such order."}
            return describe(order) if body is None else refund(database, order, body)

    def answer(self, status: int, body: dict[str, object]) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """The mailer tells of each refund."""


def web(listener: socket.socket) -> None:
    server = ThreadingHTTPServer(listener.getsockname(), Api, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()


def mailer() -> None:
    """Prints the mail that it would send."""
    while True:
        with connect() as database, database:
            for due in database.execute("select * from refunds where not mailed").fetchall():
                order = database.execute(ORDER, (due["order_id"],)).fetchone()
                print(
                    f"To {order['email']}: we refunded {dollars(due['cents'])} of {order['id']}.", flush=True
                )
                database.execute("update refunds set mailed = 1 where id = ?", (due["id"],))
        time.sleep(0.5)
