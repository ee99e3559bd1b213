"""One method for each thing that an agent can ask of Relaine, written once for both clients."""

import json
import math
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from relaine_bot.client.envelope import Answered, check_envelope, signed_answer
from relaine_bot.client.errors import no_result
from relaine_bot.client.lines import Line, as_sent
from relaine_bot.client.parcels import Parcel
from relaine_bot.client.reviews import reviewed
from relaine_bot.client.setting_files import named_trust
from relaine_bot.client.wire import (
    PAGE_MAX_SIZE,
    Claimed,
    Inspected,
    Proposal,
    ProposalPage,
    Proposals,
    Reported,
    Signed,
)
from relaine_bot.domain import Refusal, Status, parse_proposal_id
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import CustodyFault, JsonObject
from relaine_bot.evidence.parcels import BrokenParcel

# Shorter than the idle limit of common proxies.
_POLL_SECONDS = 25.0
_SHORTEST_POLL_SECONDS = 0.5
# How long Relaine may be away, as for a restart, before a wait or a report gives up.
_WAIT_PATIENCE_SECONDS = 300.0
_REPORT_PATIENCE_SECONDS = 30.0


class Routes:
    def __init__(self, line: Line) -> None:
        self.address = line.address
        self._line = line

    async def propose(
        self,
        action: str,
        params: Mapping[str, Any] | Parcel | None = None,
        *,
        rationale: str = "",
        key: str | None = None,
        cost: str | None = None,
        subject: str | None = None,
        timeout_seconds: float | None = None,
        note: str | None = None,
        runner: Literal["agent"] | None = None,
        on_behalf_of: str | None = None,
    ) -> Proposal:
        """Ask for a call, and return at once. The same `key` always leads to the same proposal.

        `cost`, `subject` and `timeout_seconds` (from the claim to the report) are for undeclared actions.
        `runner="agent"` has it refused if Relaine itself runs an action of that name.
        `on_behalf_of` is the Slack id of the person whom it is for, who then counts as a requester.
        With a `Parcel`, its payload is the parameters. One that does not verify raises `CustodyFault`.
        """
        terms = {"cost": cost, "subject": subject, "timeout_seconds": timeout_seconds, "note": note}
        call = _sent({"action": action, "params": params or {}, "rationale": rationale, "runner": runner})
        return await self._line.ask(Proposal, "proposals", call | terms | self._for(on_behalf_of), key=key)

    async def propose_text(
        self, text: str, *, key: str | None = None, on_behalf_of: str | None = None
    ) -> Proposal:
        """Ask in words, which are read as a person's would be."""
        return await self._line.ask(Proposal, "proposals", {"text": text} | self._for(on_behalf_of), key=key)

    async def propose_batch(
        self,
        title: str,
        calls: Iterable[Mapping[str, Any]],
        *,
        key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> list[Proposal]:
        """Put calls, each `{"action": ..., "params": ...}`, on one card."""
        body = {"title": title, "calls": [_sent(call) for call in calls]} | self._for(on_behalf_of)
        return (await self._line.ask(Proposals, "batches", body, key=key)).proposals

    async def ask(
        self,
        question: str,
        choices: Sequence[str] | None = None,
        *,
        key: str | None = None,
        timeout: float | None = None,
        on_behalf_of: str | None = None,
    ) -> Answered:
        """Put a question to a person, wait, and check their signed answer. It authorises nothing.

        Raises `Rejected` if they decline or a rule refuses it, `Expired`, `StillWaiting` or `NoResult`.
        Asking again joins it while it waits. With the same `key`, that also gets an answer already given.
        """
        # A lone string is left for the server to refuse, rather than taken letter by letter.
        listed = choices if choices is None or isinstance(choices, str) else list(choices)
        body = {"question": question, "choices": listed} | self._for(on_behalf_of)
        asked = await self._line.ask(Proposal, "questions", body, key=key)
        if (ended := await self.wait(asked, timeout=timeout)).status is not Status.SUCCEEDED:
            raise no_result(ended)
        told = await self._line.ask(Signed, f"questions/{asked.id}", patience=_REPORT_PATIENCE_SECONDS)
        return signed_answer(asked.id, body, key and as_sent(key), told, self.address.trust)

    async def review(
        self,
        action: str,
        parcel: Parcel,
        *,
        rationale: str = "",
        timeout: float | None = None,
        on_behalf_of: str | None = None,
    ) -> Parcel:
        """Have a person review a parcel under the rules for `action`, which is not run, and wait.

        Returns it with a link for each who approved, and with their correction as its payload. Raises
        `Rejected`, `Expired`, `StillWaiting`, `NoResult` or `CustodyFault`. The same parcel joins it again.
        """
        if not isinstance(parcel, Parcel):
            raise InvalidInput("review takes a parcel: what a step returned, or Parcel.from_json(text).")
        trust = self.address.trust or named_trust()
        try:
            sent = parcel.verified(trust)
            body = {"action": action, "parcel": json.loads(parcel.to_json()), "rationale": rationale}
            asked = await self._line.ask(Proposal, "reviews", body | self._for(on_behalf_of))
            ended = await self.wait(asked, timeout=timeout)
            if ended.status is not Status.SUCCEEDED or ended.erased_at:
                raise no_result(ended)
            return reviewed(sent, action, ended.result, trust)
        except BrokenParcel as fault:
            with suppress(RelaineError):
                await self.report_fault(fault)
            raise

    async def get(self, proposal: Proposal | str) -> Proposal:
        """As it stands now."""
        return await self._line.ask(Proposal, _path(proposal))

    async def proposals(self, status: str | None = None, *, limit: int = 50) -> list[Proposal]:
        """This agent's newest proposals."""
        found: list[Proposal] = []
        before = None
        while len(found) < limit:
            query = {"status": status, "before": before, "limit": min(limit - len(found), PAGE_MAX_SIZE)}
            page = await self._line.ask(ProposalPage, "proposals", query=query)
            found += page.proposals
            if (before := page.older) is None:
                break
        return found

    async def wait(self, proposal: Proposal | str, *, timeout: float | None = None) -> Proposal:
        """Until it is yours to claim, is in doubt or has ended, or else for `timeout` seconds.

        It follows a person's edit, so the proposal returned may have another id and other parameters.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        if isinstance(proposal, str) or proposal.status is Status.IN_DOUBT:
            proposal = await self.get(proposal)
        current = proposal
        while current.superseded_by or _is_in_others_hands(current):
            began = time.monotonic()
            left = max(deadline - began, 0)
            current = await self._line.ask(
                Proposal,
                _path(current.superseded_by or current),
                query={"wait": round(min(left, _POLL_SECONDS), 3), "until": "report"},
                patience=min(left, _WAIT_PATIENCE_SECONDS),
            )
            if _is_in_others_hands(current):
                if time.monotonic() >= deadline:
                    break
                # A server that is stopping answers at once, and must not be hammered.
                pause = min(began + _SHORTEST_POLL_SECONDS, deadline) - time.monotonic()
                await self._line.sleep(max(pause, 0))
        return current

    async def claim(self, proposal: Proposal | str) -> Proposal:
        """Use the approval up and check its envelope. Run the `params` returned, then `report`.

        Only one claim ever succeeds. Any other raises `Refused`, with the code `not_approved`.
        While an operator has paused it the code is `paused`, and the approval is kept.
        """
        if isinstance(proposal, str):
            proposal = await self.get(proposal)
        nonce = secrets.token_hex(16)
        # A proposal whose words have yet to be read has no fingerprint, and the server will say so.
        body = {"fingerprint": proposal.fingerprint or "0" * 64, "action": proposal.action, "nonce": nonce}
        claimed = await self._line.ask(Claimed, f"{_path(proposal)}/claim", body)
        return await self._checked(proposal, claimed, nonce)

    async def propose_and_claim(
        self,
        action: str,
        params: Mapping[str, Any],
        *,
        note: str,
        timeout_seconds: float,
        ask_nobody: bool = False,
        on_behalf_of: str | None = None,
    ) -> tuple[Proposal, bool]:
        """Saves the gateway a round trip. The flag says that a rule allowed it, and that it is claimed."""
        nonce = secrets.token_hex(16)
        call = {"action": action, "params": dict(params), "note": note, "timeout_seconds": timeout_seconds}
        terms = {"nonce": nonce, "ask_nobody": True} if ask_nobody else {"nonce": nonce}
        told = await self._line.ask(Claimed, "claims", call | terms | self._for(on_behalf_of))
        return (await self._checked(told, told, nonce), True) if told.envelope else (told, False)

    def _for(self, person: str | None) -> JsonObject:
        """Left out where there is nobody, since an older server would refuse the field."""
        person = self.address.on_behalf_of if person is None else person
        return {} if person is None else {"on_behalf_of": person}

    async def _checked(self, proposal: Proposal, claimed: Claimed, nonce: str) -> Claimed:
        try:
            check_envelope(proposal, claimed, nonce, self.address.trust)
        except CustodyFault as fault:
            with suppress(RelaineError):
                await self.report(proposal, ok=False, output={"error": str(fault)}, patience=0)
            raise
        return claimed

    async def report(
        self,
        proposal: Proposal | str,
        *,
        ok: bool | None,
        output: object = None,
        patience: float = _REPORT_PATIENCE_SECONDS,
    ) -> Proposal:
        """Say what came of a claim; `ok=None` puts it in doubt. Sits out `patience` seconds of an outage."""
        body = {"ok": ok, "output": output}
        return await self._line.ask(Proposal, f"{_path(proposal)}/result", body, patience=patience)

    async def report_findings(
        self,
        proposal: Proposal | str,
        summary: str,
        *,
        retry: Mapping[str, Any] | None = None,
        cost: str | None = None,
        subject: str | None = None,
    ) -> Proposal | None:
        """Record what is wrong with a result. With `retry`, its parameters, returns the new proposal.

        To retry an undeclared purchase with other parameters, state their `cost` and `subject`.
        """
        terms = {"cost": cost, "subject": subject} if cost or subject else {}
        body = {"summary": summary, "retry": None if retry is None else {"params": dict(retry), **terms}}
        return (await self._line.ask(Inspected, f"{_path(proposal)}/findings", body)).retry

    async def report_fault(self, fault: BrokenParcel) -> bool:
        """Tell the audit channel of a broken parcel, in codes and ids. False if there have been too many."""
        last = fault.verified[-1].hash if fault.verified else None
        body = {"flaw": fault.flaw.value, "link": fault.position, "link_by": fault.by, "last_verified": last}
        return (await self._line.ask(Reported, "faults", body)).recorded

    async def withdraw(self, proposal: Proposal | str) -> Proposal:
        """End a proposal that has not been claimed."""
        return await self._line.ask(Proposal, f"{_path(proposal)}/withdraw", {})


def _sent(call: Mapping[str, Any]) -> JsonObject:
    """A parcel goes as it is, unread, so that the server finds and records any fault in it."""
    sent = dict(call)
    if isinstance(params := sent.get("params"), Parcel):
        return sent | {"params": {}, "parcel": json.loads(params.to_json())}
    return sent | {"params": dict(params)} if isinstance(params, Mapping) else sent


def is_yours_to_claim(proposal: Proposal) -> bool:
    return proposal.status is Status.APPROVED and proposal.runner == "agent" and not is_paused(proposal)


def is_paused(proposal: Proposal) -> bool:
    return proposal.reason_code == Refusal.PAUSED


def _is_in_others_hands(proposal: Proposal) -> bool:
    under_way = (Status.RECEIVED, Status.PENDING, Status.APPROVED, Status.EXECUTING)
    return proposal.status in under_way and not is_yours_to_claim(proposal)


def _path(proposal: Proposal | str) -> str:
    typed = proposal if isinstance(proposal, str) else proposal.id
    if (proposal_id := parse_proposal_id(typed)) is None:
        raise InvalidInput(f"{typed} is not a proposal id. One looks like P-7K3QX9AB.")
    return f"proposals/{proposal_id}"
