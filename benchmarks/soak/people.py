"""A person in Slack. Each has one cycle at a time, so that an answer can be matched to its click."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress

from benchmarks.soak.installation import Installation
from relaine_bot.workspace import Message

PROPOSAL_ID = re.compile(r"P-[0-9A-Z]{8}")

_OUTAGES = ("lock", "full_disk", "cut", "database_crash", "erasure")
# A replica takes this long to find that its connection is gone, and to make another.
_AFTERMATH_SECONDS = 3


class Person:
    def __init__(self, site: Installation, user: str) -> None:
        self.user = user
        self._site, self._ws, self._watch = site, site.ws, site.watch

    async def decide(self, proposal_id: str, card: Message, label: str) -> None:
        """One click, which must be decided or refused before it is acknowledged."""
        watch, began, actor = self._watch, time.monotonic(), f"person:{self.user}"
        await watch.catch_up()
        refusals, answers = watch.refusals[proposal_id, actor], len(self._ws.private(self.user))
        self._site.stirred.set()
        ack = await self._ws.click(self.user, card, label)
        await watch.catch_up()
        if not ack.acknowledged:
            outcome = "not_acknowledged"
        elif watch.status[proposal_id] != "pending":
            outcome = "decided"
        elif watch.refusals[proposal_id, actor] > refusals:
            outcome = "refused_on_record"
        else:
            # Only a database that cannot be written excuses this, and then the person must hear of it.
            is_excused = self._was_struck(began - _AFTERMATH_SECONDS, *_OUTAGES)
            was_told = await self._soon(lambda: len(self._ws.private(self.user)) > answers)
            is_excused = is_excused and (was_told or self._was_struck(began, "kill"))
            outcome = "told_of_the_outage" if is_excused else "lost"
            if not is_excused:
                self._site.notes.lost_clicks.append(f"{proposal_id}, {'told' if was_told else 'not told'}")
        self._site.notes.count("clicks", outcome)
        await asyncio.sleep(0 if outcome == "decided" else 0.5)

    async def fill_in(self, card: Message, label: str, values: dict[str, str]) -> None:
        """Presses a button and submits its form, if one comes."""
        before = self._ws.modal(self.user)
        await self._ws.click(self.user, card, label)
        form = await self._soon(lambda: (view := self._ws.modal(self.user)) != before and view)
        if form and form.submit_label:
            self._site.stirred.set()
            await self._ws.submit(self.user, form, values)
        await asyncio.sleep(0.5)
        await self._watch.catch_up()

    async def _soon(self, condition: Callable[[], object]) -> object:
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                await self._watch.until(condition)
        return condition()

    def _was_struck(self, since: float, *kinds: str) -> bool:
        return any(self._site.struck_until.get(kind, 0) >= since for kind in kinds)
