"""A small stand-in for systemctl: `up` runs the shop's services; `status` and `restart` talk to it."""

import argparse
import json
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import shop

# Relative, because a socket's whole path may hold only about 100 characters.
CONTROL = "control.sock"


class Service:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work
        self.start()

    def start(self) -> None:
        self.process = multiprocessing.get_context("spawn").Process(
            target=run, args=(self.work,), daemon=True
        )
        self.process.start()
        self.started = time.strftime("%Y-%m-%d %H:%M:%S")

    def restart(self) -> None:
        self.process.terminate()
        self.process.join()
        self.start()

    def status(self) -> dict[str, object]:
        state = "running" if self.process.is_alive() else "stopped"
        return {"state": state, "pid": self.process.pid, "started": self.started}


def run(work: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    work()


def end_with_parent() -> None:
    """So that nothing is left running even if `up` is killed."""
    multiprocessing.parent_process().join()
    os._exit(0)


def up(port: int) -> None:
    try:
        # Held here, so that callers wait through a restart and are not refused.
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        sys.exit(f"Port {port} is taken. Is the shop running?")
    shop.stock()
    Path(CONTROL).unlink(missing_ok=True)
    control = socket.create_server(CONTROL, family=socket.AF_UNIX)
    services = {"web": Service(partial(shop.web, listener)), "mailer": Service(shop.mailer)}
    print(f"The shop is on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    while True:
        with suppress(ConnectionError, ValueError), control.accept()[0] as caller:
            verb, name = caller.recv(100).decode().split()
            if verb == "restart":
                services[name].restart()
            caller.sendall(json.dumps(services[name].status()).encode())


def ask(verb: str, name: str) -> dict[str, object]:
    try:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(CONTROL)
            control.sendall(f"{verb} {name}".encode())
            return json.load(control.makefile())
    except (OSError, ValueError):
        sys.exit("The shop is not running.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("up").add_argument("--port", type=int, default=8473)
    for verb in ("status", "restart"):
        verbs.add_parser(verb).add_argument("service", choices=["web", "mailer"])
    asked = parser.parse_args()
    os.chdir(shop.HERE)
    if asked.verb == "up":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with suppress(KeyboardInterrupt):
            up(asked.port)
    elif asked.verb == "status":
        print(json.dumps(ask("status", asked.service)))
    else:
        print(f"Restarted {asked.service} as process {ask('restart', asked.service)['pid']}.")
