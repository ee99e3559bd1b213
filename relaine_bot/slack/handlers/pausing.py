"""`/relaine pause` and `resume`. Words that could be a request, or an action's `usage`, remain one."""

import re
from typing import NamedTuple

from relaine_bot.domain import Refusal, Refused
from relaine_bot.domain.pauses import GLOB, Pause
from relaine_bot.domain.people import people_in
from relaine_bot.evidence import Actor
from relaine_bot.gate import pausing
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.ledger import EventKind
from relaine_bot.slack.views import pauses as views
from relaine_bot.slack.views.blocks import Block, Message
from relaine_bot.store.outbox import Letter, Topic
from relaine_bot.wording.typed import in_english

# Slack's apps turn two hyphens into a dash.
_ORDER = re.compile(
    rf"(?P<verb>\w+)(?: (?P<glob>(?!-){GLOB.pattern}))?"
    rf"(?: (?:--|[—–])agent[ =](?P<agent>\S+)(?(glob)|(?: (?P<last>{GLOB.pattern}))?))?"
)


class Order(NamedTuple):
    lifts: bool
    # None where it has no arguments.
    named: Pause | None


class Pausing:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._ledger, self._writer = gate.ledger, gate.ledger.writer
        self.topics = {Topic.PAUSE_TOLD: self._tell, Topic.PAUSE_REDRAWN: self._redraw}

    async def parse(self, typed: str) -> Order | None:
        """`typed` keeps its asterisks, which are a glob's here and not Slack's bold."""
        if not (found := _ORDER.fullmatch(" ".join(typed.replace("`", "").lower().split()))):
            return None
        verb, glob, agent = found["verb"], found["glob"] or found["last"], found["agent"]
        if (meant := _in_english(verb)) not in ("pause", "resume"):
            return None
        if not (agent or "*" in (glob or "") or await self._is_ours(verb, glob)):
            return None
        return Order(meant == "resume", Pause.typed(glob, agent) if glob or agent else None)

    async def answer(self, actor: Actor, order: Order) -> Message:
        async with self._gate.clicks.recorded(Click(actor)):
            await self._gate.access.member(actor)
            if not await self._is_operator(actor):
                raise Refused(Refusal.NOT_AN_OPERATOR)
        if order.lifts:
            return views.resumed(await pausing.resume(self._writer, order.named, actor))
        wanted = order.named or Pause()
        try:
            return views.paused(
                wanted, await pausing.pause(self._writer, wanted, actor, self._ledger.rulebook.specs)
            )
        except pausing.UnknownAgent as unknown:
            return views.unknown_agent(wanted.agent, unknown.known)
        except pausing.AgentForAction:
            return views.agent_for_action(wanted.glob)

    async def may_have_been_meant(self, actor: Actor, request: str) -> bool:
        """An operator who mistypes a pause must not go away believing that it holds."""
        return _in_english(request.lower().split()[0]) == "pause" and await self._is_operator(actor)

    async def on_home(self, user: str) -> list[Block]:
        pauses = pausing.in_force(self._writer)
        return views.on_home(pauses) if pauses and await self._gate.access.is_member(user) else []

    async def _is_operator(self, actor: Actor) -> bool:
        operators = self._ledger.rulebook.config.workspace.operators or ()
        return actor.id in await people_in(operators, self._gate.access.directory)

    async def _is_ours(self, verb: str, word: str | None) -> bool:
        rulebook = self._ledger.rulebook
        heads = {usage.head for spec in rulebook.specs.values() for usage in spec.usages}
        if verb in rulebook.specs or heads & {(verb,), (verb, word)}:
            return False
        if word is None:
            return True
        # A number is a task's, as in `resume 12`.
        return (
            bool(rulebook.config.workspace.operators)
            and not word.isdecimal()
            and (
                Pause(word) in pausing.in_force(self._writer)
                or pausing.names_an_agent(self._writer, word)
                or await pausing.names_an_action(self._writer, word, rulebook.specs)
            )
        )

    async def _tell(self, letter: Letter) -> Message | None:
        _, kind, actor, under_way, setting = letter.about.split(" ", 4)
        return views.told(
            Pause.of_setting(setting), actor, int(under_way), is_lifted=kind == EventKind.RESUME
        )

    async def _redraw(self, letter: Letter) -> Message | None:
        await pausing.redraw_cards(self._writer, Pause.of_setting(letter.about))
        return None


def _in_english(verb: str) -> str:
    return " ".join(in_english([verb], "commands")[0]) or verb
