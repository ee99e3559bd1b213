"""Gives each agent a key, and carries a parcel from one to the next. It runs beside `relaine demo`."""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from relaine_bot.client import Client, Unreachable

HERE = Path(__file__).parent
# Inside the demo's data, which holds their public halves.
KEYS = Path(os.environ.get("RELAINE_DATA_DIR", "data")) / "demo" / "tax_return"


def relaine(*arguments: str) -> str:
    command = [sys.executable, "-m", "relaine_bot", *arguments, "--demo"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def set_up() -> None:
    """What an operator does once. Only the filer talks to Relaine, so only it has a token."""
    KEYS.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (token := KEYS / "filer.token").exists():
        token.write_text(relaine("agent", "add", "filer", "--actions", "check_return,file_return"))
    for name in ("extractor", "calculator", "filer"):
        if not (key := KEYS / f"{name}.key").exists():
            relaine("agent", "key", name, "--output", str(key))
    (KEYS / "trust.json").write_text(relaine("keys", "show"))


def wait_for_relaine(token: str) -> None:
    with Client(token=token) as client:
        while True:
            with suppress(Unreachable):
                client.proposals(limit=1)
                return
            time.sleep(0.2)


def hand_to(name: str, text: str, token: str = "") -> str:
    own = {"RELAINE_KEY": str(KEYS / f"{name}.key"), "RELAINE_TOKEN": token}
    environment = os.environ | own | {"RELAINE_TRUST": str(KEYS / "trust.json")}
    command = [sys.executable, str(HERE / "agents.py"), name]
    return subprocess.check_output(command, input=text, text=True, env=environment)


def main(*, tamper: bool) -> bool:
    set_up()
    wait_for_relaine(token := (KEYS / "filer.token").read_text())
    try:
        wire = hand_to("extractor", (HERE / "payslip.txt").read_text())
        wire = hand_to("calculator", wire)
        if tamper:
            print("On its way to the filer, the tax changes from 8000 to 80.", flush=True)
            wire = wire.replace('tax\\":8000', 'tax\\":80')
        else:
            print("The return is on its way to #approvals. Act as Ben to review it.", flush=True)
        print(hand_to("filer", wire, token), end="", flush=True)
    except subprocess.CalledProcessError:
        print("Nothing was filed.", flush=True)
        return False
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tamper", action="store_true", help="change a figure between two agents")
    parser.add_argument("--stay", action="store_true", help="wait for Ctrl-C, as the demo ends with this")
    asked = parser.parse_args()
    # When the demo stops it, the agent that is under way stops too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        is_filed = main(tamper=asked.tamper)
        if asked.stay:
            signal.pause()
        sys.exit(0 if is_filed else 1)
