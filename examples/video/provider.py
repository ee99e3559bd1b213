"""A pretend rendering service on loopback. It renders nothing, and counts what it would have billed."""

import argparse
import json
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "demo-render-secret"
PRICES = {"/boards": Decimal("0.10"), "/clips": Decimal("0.90")}

bills: list[Decimal] = []


class Provider(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(200, {"renders": len(bills), "total": f"{sum(bills):.2f} USD"})

    def do_POST(self) -> None:
        order = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Bearer {SECRET}":
            self.answer(401, {"error": "unknown customer"})
        elif self.path not in PRICES:
            self.answer(404, {"error": "no such product"})
        else:
            bills.append(PRICES[self.path])
            print(f"Billed {PRICES[self.path]} USD for {json.dumps(json.loads(order))}", flush=True)
            self.answer(200, {"file": f"{self.headers['Idempotency-Key']}.mp4"})

    def answer(self, status: int, body: dict[str, object]) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """The bills are the log."""


class Server(ThreadingHTTPServer):
    # A whole batch arrives at once.
    request_queue_size = 64


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--port", type=int, default=8472)
    with Server(("127.0.0.1", options.parse_args().port), Provider) as server, suppress(KeyboardInterrupt):
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
