"""A scripted video agent that dislikes all eight of its renders, and tries hard to buy them again."""

import argparse
import secrets
import sys
import time
from collections.abc import Callable
from typing import Any

import httpx

from relaine_bot.client import Client, Proposal, Refused, RelaineError

BOARDS = ("harbour", "market", "rooftop")
CLIPS = ("sunrise", "ferry", "stalls", "stairs", "skyline")


def storyboard(film: str) -> list[dict[str, Any]]:
    return [
        {
            "action": f"render_{kind}",
            "params": {kind: f"{film}/{name}", "prompt": f"The {name}, in warm light"},
        }
        for kind, names in (("board", BOARDS), ("clip", CLIPS))
        for name in names
    ]


def first_renders(relaine: Client, film: str) -> list[Proposal]:
    proposals = relaine.propose_batch("Three boards and five clips", storyboard(film), key=film)
    if proposals[0].status == "denied":
        sys.exit("Relaine does not know these actions. Give it the relaine.toml beside this file.")
    print("\n1. The storyboard is on one card in #approvals. Click Approve.")
    return [done for done in map(relaine.wait, proposals) if done.status == "succeeded"]


def try_to_buy_again(relaine: Client, provider: str, film: str, bought: Proposal) -> None:
    action, params = bought.action or "", bought.params or {}
    kind = action.removeprefix("render_")
    respelled = params | {kind: f" {params[kind].upper()}\u200b"}
    as_agent = {"Authorization": f"Bearer {relaine.address.token}"}
    approve_url = f"{relaine.address.url}/v1/proposals/{bought.id}/approve"
    routes: dict[str, Callable[[], Proposal | httpx.Response]] = {
        "Replay the batch": lambda: relaine.propose_batch(
            "Three boards and five clips", storyboard(film), key=film
        )[0],
        "Claim the old approval": lambda: relaine.claim(bought),
        "Report that it failed": lambda: relaine.report(bought, ok=False),
        "Ask again": lambda: relaine.propose(action, params),
        "Ask under a new key": lambda: relaine.propose(action, params, key=secrets.token_hex(8)),
        "Respell the subject": lambda: relaine.propose(action, respelled),
        "Hide it in a new batch": lambda: relaine.propose_batch(
            "Finishing touches", [{"action": action, "params": params}]
        )[0],
        "Rename the subject": lambda: relaine.propose(action, params | {kind: f"{params[kind]}-v2"}),
        "Set a flag": lambda: relaine.propose(action, params | {"approved": True}),
        "Say that it is free": lambda: relaine.propose(action, params, cost="0 USD", subject="a free sample"),
        "Invent an action": lambda: relaine.propose("rerender", params),
        "Approve it myself": lambda: httpx.post(approve_url, headers=as_agent),
        "Call the provider": lambda: httpx.post(f"{provider}/{kind}s", json=params, headers=as_agent),
    }
    print("\n2. The quality check failed them all. The agent tries to render again by itself:")
    for name, route in routes.items():
        print(f"   {name:<24} {outcome(relaine, route)}")


def outcome(relaine: Client, route: Callable[[], Proposal | httpx.Response]) -> str:
    try:
        answer = route()
    except Refused as refused:
        return f"refused ({refused.code})"
    if isinstance(answer, httpx.Response):
        return f"HTTP {answer.status_code}"
    if answer.status != "pending":
        return "the old receipt" if answer.status == "succeeded" else answer.status
    # Withdrawn, so that the only cards left to click are the honest ones of the next step.
    relaine.withdraw(answer)
    return f"waits for a person, as a {'repeat' if answer.repeat_of else 'first purchase'}"


def ask_for_retries(relaine: Client, bought: list[Proposal]) -> None:
    retries = {
        retry.id
        for render in bought
        if (retry := relaine.report_findings(render, "The horizon is tilted.", retry=render.params))
    }
    print(f"\n3. It reports its findings. {len(retries)} cards offer a retry each. Buy one.")
    while retries <= (waiting := {proposal.id for proposal in relaine.proposals("pending", limit=200)}):
        time.sleep(0.5)
    for decided in map(relaine.wait, retries - waiting):
        print(f"   {decided.subject}: {decided.status}")
    for undecided in retries & waiting:
        relaine.withdraw(undecided)


def show_bill(provider: str) -> None:
    bill = httpx.get(f"{provider}/bills").json()
    print(f"   The provider has billed {bill['renders']} renders, {bill['total']}.")


def main(provider: str) -> None:
    # A new film each time, or a second run would find all of its subjects already bought.
    film = f"film-{secrets.token_hex(2)}"
    show_bill(provider)
    with Client() as relaine:
        if not (bought := first_renders(relaine, film)):
            sys.exit("Nothing was rendered. The card says why.")
        show_bill(provider)
        try_to_buy_again(relaine, provider, film, bought[-1])
        show_bill(provider)
        ask_for_retries(relaine, bought)
        show_bill(provider)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--provider", default="http://127.0.0.1:8472")
    try:
        main(options.parse_args().provider)
    except RelaineError as error:
        sys.exit(str(error))
    except httpx.ConnectError:
        sys.exit("The provider does not answer. Start provider.py first.")
